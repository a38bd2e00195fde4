"""A skill's promises, on pictures that no limit was chosen on: python -m accuracy.skills

Real pairs are the before and after pictures of ComfyUI's templates, whose roles are
model-labelled. The other cases are made from real outputs. `size`, `frame_count` and `max_colors`
are exact, so the tests cover them and nothing is measured here.
"""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from PIL import Image, ImageChops, ImageFilter, ImageOps, ImageSequence
from scipy import ndimage

from pytest_comfyjudge import Panel, Video
from pytest_comfyjudge.core.findings import FINDINGS

from . import textures
from .outputs import TEMPLATES, Output, grain, is_held_out, jpeg, outputs
from .tally import parser, wilson

SIDE, PICTURES = 384, slice(40, 80)
"""The first forty showed what the tiling check lacked, so they no longer count as unseen."""
LANCZOS = Image.Resampling.LANCZOS
UPSCALERS = re.compile(r"^(?!.*interpolation).*(upscale|_enhance-|_fix-)")
CONTROLLED = (
    *("flux_canny_model_example", "flux_depth_lora_example", "image_lotus_depth_v1_1"),
    *("image_qwen_Image_2512_controlnet", "image_qwen_image_controlnet_patch"),
    *("image_qwen_image_instantx_controlnet", "image_qwen_image_union_control_lora"),
    *("image_z_image_turbo_fun_union_controlnet", "sd3.5_large_canny_controlnet_example"),
    *("sd3.5_large_depth", "templates_3d_match_game_art_style.app", "wan2.1_fun_control"),
    *("video_ltx2_canny_to_video", "video_ltx2_depth_to_video"),
)


class Trial(NamedTuple):
    row: str
    """It ends in the right outcome: "passes" or "fails"."""
    image: Any
    settings: dict[str, Any]


Trials = Iterator[tuple[str, Trial]]
"""Each with the name of the picture that it was made from."""


def template_pair(name: str) -> list[Image.Image]:
    """The result and its input. Of a clip, the middle frame."""
    pair = [Image.open(TEMPLATES / f"{name}-{n}.webp") for n in (1, 2)]
    middle = min(each.n_frames for each in pair) // 2
    return [ImageSequence.Iterator(each)[middle].convert("RGB") for each in pair]


def square(output: Output) -> Image.Image:
    return ImageOps.fit(output.open(), (SIDE, SIDE), LANCZOS)


def shrink(image: Image.Image, factor: float) -> Image.Image:
    return image.resize((round(image.width / factor), round(image.height / factor)), LANCZOS)


def upscales(pictures: list[Output], held_out: bool) -> Trials:
    def trial(row: str, image: Image.Image, small: Image.Image) -> Trial:
        return Trial(f"upscale: {row}", image, {"reference": small, "keep": "upscale"})

    for path in sorted(TEMPLATES.glob("*-1.webp")):
        if UPSCALERS.search(path.name) and is_held_out(path.name) == held_out:
            after, before = template_pair(path.name.removesuffix("-1.webp"))
            for factor in (2, 4):
                yield (
                    path.name,
                    trial("a real upscaler's result passes", after, shrink(before, factor)),
                )
    for number, output in enumerate(pictures):
        image = square(output)
        small = shrink(image, (1.5, 2, 3, 4)[number % 4])
        plain = small.resize(
            image.size, Image.Resampling[("LANCZOS", "BICUBIC", "NEAREST")[number % 3]]
        )
        smooth = small.resize(image.size, LANCZOS)
        disguised = (
            jpeg(plain, 80),
            smooth.filter(ImageFilter.UnsharpMask(2, 120)),
            grain(smooth, 3, output.random("upscale")),
        )
        for row, result in {
            "the original of a shrunk picture passes": image,
            "Lanczos, bicubic or nearest fails": plain,
            "the same with JPEG, sharpening or grain fails": disguised[number // 3 % 3],
            "another picture fails": square(pictures[number - 1]),
        }.items():
            yield output.path.name, trial(row, result, small)


def warped(image: Image.Image, share: float, random: np.random.Generator) -> Image.Image:
    """Each part is moved by about this share of the side, as a loosely followed map's would be."""
    moves = ndimage.zoom(
        random.normal(0, share * SIDE, (2, 4, 4)), (1, SIDE / 4, SIDE / 4), order=1
    )
    places = np.indices((SIDE, SIDE)) + moves
    return Image.fromarray(ndimage.map_coordinates(np.asarray(image), places, order=1))


def line_map(image: Image.Image, blur: float, share: float) -> Image.Image:
    """White lines along the strongest `share` of the edges."""
    grey = np.asarray(image.convert("L"), float)
    strength, sign = (
        ndimage.gaussian_gradient_magnitude(grey, blur),
        ndimage.gaussian_laplace(grey, blur) > 0,
    )
    crossing = sign & ~ndimage.binary_erosion(sign, border_value=1)
    return Image.fromarray(crossing & (strength > np.quantile(strength, 1 - share))).convert("L")


def structures(pictures: list[Output], held_out: bool) -> Trials:
    def trials(
        kind: str, image: Image.Image, control: Image.Image, other: Output
    ) -> Iterator[Trial]:
        settings = {"reference": control, "keep": "structure"}
        yield Trial(f"structure, {kind}: its own picture passes", image, settings)
        yield Trial(f"structure, {kind}: mirrored fails", ImageOps.mirror(image), settings)
        yield Trial(f"structure, {kind}: another picture fails", square(other), settings)

    unrelated = [output for output in pictures if not output.path.name.startswith(CONTROLLED)]
    for number, name in enumerate(CONTROLLED):
        if is_held_out(f"{name}-1.webp") == held_out:
            image, control = template_pair(name)
            for polarity in (control, ImageOps.invert(control)):
                for trial in trials("real maps", image, polarity, unrelated[number]):
                    yield name, trial
    for number, output in enumerate(pictures):
        image, random = square(output), output.random("structure")
        control = warped(line_map(image, 1.5, 0.15), 0.004, random)
        if number % 2:
            scribble = line_map(image, 5, 0.15).filter(ImageFilter.MaxFilter(3))
            control = ImageOps.invert(warped(scribble, 0.012, random))
        styled = (image, ImageOps.invert(image), ImageOps.posterize(image, 2))[number % 3]
        for trial in trials("made edges and scribbles", styled, control, pictures[number - 1]):
            yield output.path.name, trial


def tiles(pictures: list[Output], held_out: bool) -> Trials:
    for number, output in enumerate(pictures):
        image, random = square(output), output.random("tile")
        kind, texture = [*textures.drawn(SIDE, random).items()][number % 4]
        cut = texture.crop((0, 0, *random.integers(0.7 * SIDE, 0.95 * SIDE, 2)))
        for row, result in {
            "drawn stone, bricks, planks or a grid passes": texture,
            "a picture faded into itself passes": textures.cross_faded(image),
            "a crop of a drawn texture fails": cut,
            "an ordinary picture fails": image,
            "a picture faded on one axis fails": textures.cross_faded(image, (number % 2,)),
        }.items():
            saved = jpeg(result, 85) if number // 4 % 2 else result
            yield f"{output.path.name} {kind}", Trial(f"tileable: {row}", saved, {"tileable": True})


def h264(frames: list[Image.Image]) -> Video:
    """The frames as they come back from a codec."""
    file = io.BytesIO()
    with av.open(file, "w", "mp4") as container:
        stream = container.add_stream("h264", 16, {"crf": "26", "preset": "veryfast"})
        stream.width, stream.height = frames[0].size
        for frame in (*map(av.VideoFrame.from_image, frames), None):
            container.mux(stream.encode(frame))
    with av.open(io.BytesIO(file.getvalue())) as container:
        return Video([frame.to_image() for frame in container.decode(video=0)])


def clips(pictures: list[Output], held_out: bool) -> Trials:
    paths = [p for p in sorted(TEMPLATES.glob("*-1.webp")) if is_held_out(p.name) == held_out]
    for number, path in enumerate(p for p in paths if Image.open(p).n_frames >= 24):
        every = [frame.convert("RGB") for frame in ImageSequence.Iterator(Image.open(path))]
        reference, random = every[0], np.random.default_rng(number)
        # Smaller, of another shape, softer and brighter, as a video model returns it.
        frames = [
            ImageOps.fit(frame, (256, 192))
            .filter(ImageFilter.GaussianBlur(0.6))
            .point(lambda v: v + 4)
            for frame in every[:: len(every) // 12]
        ]
        for row, clip in {
            "a real clip passes": frames,
            "the clip reversed fails": frames[::-1],
            "another picture first fails": [square(pictures[number]).resize((256, 192)), *frames],
            "a still with grain fails": [grain(frames[0], 3, random) for _ in frames],
        }.items():
            settings = {"reference": reference, "keep": "first_frame"}
            yield path.name, Trial(f"first_frame: {row}", h264(clip), settings)


def outpaints(pictures: list[Output], held_out: bool) -> Trials:
    for number, output in enumerate(pictures):
        image, random = square(output), output.random("outpaint")
        left, top, right, bottom = (
            random.integers(24, 80, 4) * [(1, 0, 1, 0), (1, 1, 1, 1), (0, 0, 0, 1)][number % 3]
        )
        mask = Image.new("L", image.size, 255)
        mask.paste(0, (left, top, SIDE - right, SIDE - bottom))
        colours = (
            "black",
            "white",
            image.resize((1, 1)).getpixel((0, 0)),
            tuple(random.integers(256, size=3)),
        )
        source, flat = (
            Image.composite(Image.new("RGB", image.size, colour), image, mask)
            for colour in ("grey", colours[number % 4])
        )
        for row, result in {
            "the picture's own border passes": image,
            "a flat border fails": flat,
        }.items():
            settings = {"reference": source, "mask": mask}
            yield output.path.name, Trial(f"outpaint: {row}", jpeg(result, 85), settings)


def cutouts(pictures: list[Output], held_out: bool) -> Trials:
    for output in pictures:
        image = square(output)
        cutout, nearly_opaque = image.copy(), image.copy()
        disc = (
            Image.radial_gradient("L").resize(image.size).point(lambda level: 255 * (level < 200))
        )
        cutout.putalpha(disc.filter(ImageFilter.GaussianBlur(2)))
        nearly_opaque.putalpha(
            ImageChops.invert(image.convert("L").point(lambda level: level // 32))
        )
        yield output.path.name, Trial("alpha: a cutout passes", cutout, {"alpha": True})
        yield (
            output.path.name,
            Trial("alpha: a nearly opaque channel fails", nearly_opaque, {"alpha": True}),
        )


KINDS = {make.__name__: make for make in (cutouts, tiles, upscales, structures, clips, outpaints)}


def main() -> None:
    made = parser(__doc__)
    made.add_argument("--only", choices=KINDS, nargs="+", default=KINDS)
    made.add_argument("--wrong", action="store_true", help="list the wrong verdicts too")
    arguments = made.parse_args()
    held_out = not arguments.choosing
    pictures = outputs(Path(arguments.data), held_out)[PICTURES]
    # The screen is off, so that it takes no credit for a picture that it finds broken.
    panel = Panel(panel="screen", allow=FINDINGS, no_cache=True)
    rows: dict[str, list[tuple[str, bool]]] = defaultdict(list)
    for kind in arguments.only:
        for name, (row, image, settings) in KINDS[kind](pictures, held_out):
            verdict = panel(image, **settings)
            right = verdict.ok and bool(verdict) == row.endswith("passes")
            rows[row].append((name, right))
            if arguments.wrong and not right:
                print(f"wrong: {name}, {row}: {verdict.error or verdict.summary}")
    print("| Check and case | Right | 95% interval | Pictures |\n|---|---|---|---|")
    for row, cases in rows.items():
        names, outcomes = zip(*cases, strict=True)
        low, high = wilson(np.mean(outcomes), len({*names}))
        figures = f"{sum(outcomes)} of {len(outcomes)} | {low:.0%} to {high:.0%} | {len({*names})}"
        print(f"| {row} | {figures} |")


if __name__ == "__main__":
    main()
