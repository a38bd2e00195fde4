"""mask= on made-up inpaints of real outputs that no limit was chosen on: python -m accuracy.mask

The part with a real VAE needs diffusers, and downloads stabilityai/sd-vae-ft-mse.
"""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from .changes import Box, faded, patched, square
from .outputs import Output, grain, jpeg, outputs
from .tally import Tally, checks_alone, parser

THROUGH_THE_VAE, VAE_SIDE = 8, 256


@cache
def _vae() -> Any:
    from diffusers import AutoencoderKL

    return AutoencoderKL.from_pretrained("stabilityai/sd-vae-ft-mse").requires_grad_(False)


def round_trip(image: Image.Image, stored: Path) -> Image.Image:
    if not stored.exists():
        import torch

        pixels = torch.from_numpy(np.asarray(image) / np.float32(127.5) - 1).permute(2, 0, 1)[None]
        decoded = _vae().decode(_vae().encode(pixels).latent_dist.mode()).sample[0]
        levels = ((decoded.permute(1, 2, 0).numpy() + 1) * 127.5).round().clip(0, 255)
        stored.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(levels.astype(np.uint8)).save(stored)
    return Image.open(stored)


def imitated_round_trip(image: Image.Image, output: Output) -> Image.Image:
    softened = image.filter(ImageFilter.GaussianBlur(0.7)).point(lambda level: level + 2)
    return jpeg(grain(softened, 2, output.random("vae")), 80)


def inpaints(
    returned: Image.Image, other: Image.Image, output: Output
) -> tuple[Image.Image, dict[str, Image.Image]]:
    """A mask, and five results. `returned` is the source as it comes back unedited."""
    size, random = returned.size, output.random("mask")
    box = square(size, random.uniform(0.03, 0.15), random)
    mask = Image.new("L", size)
    ImageDraw.Draw(mask).ellipse(box, 255)
    feathered = mask.filter(ImageFilter.GaussianBlur(random.uniform(0, 0.012) * max(size)))
    edited = Image.composite(other.resize(size), returned, feathered)
    while _gap(leak := square(size, 0.02, random), box) < 0.08 * max(size):
        pass
    smeared = edited.copy()
    smeared.paste(edited.filter(ImageFilter.GaussianBlur(4)).crop(leak), leak)
    return mask, {
        "an edit inside passes": edited,
        "the source returned fails": returned,
        "a 2% patch outside fails": patched(edited, other, leak),
        "2% blurred outside fails": smeared,
        "colour faded outside fails": faded(edited, random),
    }


def _gap(a: Box, b: Box) -> int:
    return max(a[0] - b[2], b[0] - a[2], a[1] - b[3], b[1] - a[3])


def main() -> None:
    arguments = parser(__doc__).parse_args()
    panel, tally = checks_alone(arguments.cache), Tally()
    pictures = outputs(arguments.data, held_out=not arguments.choosing)
    for number, output in enumerate(pictures):
        image, other = output.open(), pictures[number - 1].open()
        trips = {"imitated": (image, imitated_round_trip(image, output))}
        if number < THROUGH_THE_VAE:
            left, top = ((side - VAE_SIDE) // 2 for side in image.size)
            middle = image.crop((left, top, left + VAE_SIDE, top + VAE_SIDE))
            stored = arguments.cache / "vae" / f"{output.path.stem}.png"
            trips["real VAE"] = middle, round_trip(middle, stored)
        for trip, (source, returned) in trips.items():
            mask, results = inpaints(returned, other, output)
            for name, result in results.items():
                verdict = panel(result, reference=source, mask=mask)
                assert verdict.ok, verdict.error
                right = bool(verdict) == name.endswith("passes")
                tally.add(f"{trip}: {name}", output, right)
                if not right:
                    print(f"wrong: {output.path.name}, {trip}, {name}: {verdict.summary}")
    tally.show()


if __name__ == "__main__":
    main()
