"""Pixels in the wrong place, parts that are missing, and things stamped on top."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageChops, ImageDraw, ImageOps

from .tools import (
    between,
    blur,
    displaced,
    either_way,
    floats,
    font,
    font_files,
    noise,
    patch,
    pick,
    picture,
    region,
    side,
    words,
    wreck,
)

NEAREST = Image.Resampling.NEAREST


@wreck("scrambled", weight=1.5)
def wrong_stride(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    pixels = np.asarray(image)
    error = pick(rng, 3, 3, -3, 6, 1, 2, int(rng.integers(-40, 40)) or 1)
    rows = np.resize(pixels, (image.height, 3 * image.width + error))
    return Image.fromarray(rows[:, : rows.shape[1] // 3 * 3].reshape(image.height, -1, 3))


@wreck("scrambled")
def reshaped(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """`reshape` where `transpose` was meant."""
    pixels = np.asarray(image)
    planes_as_pixels = pixels.transpose(2, 0, 1).reshape(pixels.shape)
    pixels_as_planes = pixels.reshape(3, *pixels.shape[:2]).transpose(1, 2, 0)
    halves = pixels[: image.height // 2 * 2].reshape(image.height // 2, -1, 3)
    return Image.fromarray(pick(rng, planes_as_pixels, pixels_as_planes, halves).copy())


@wreck("scrambled", natural_only=True, weight=2)
def shuffled_tiles(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    count = round(between(rng, 2.5, 24))
    across, down = pick(rng, (count, count), (count, count), (count, count), (1, count), (count, 1))
    width, height = image.width // across, image.height // down
    tiles = np.asarray(image)[: down * height, : across * width]
    tiles = (
        tiles.reshape(down, height, across, width, 3).swapaxes(1, 2).reshape(-1, height, width, 3)
    )
    tiles = tiles.copy()
    moved = rng.permutation(len(tiles))[: max(3, round(len(tiles) * pick(rng, 1, 1, 0.3)))]
    tiles[moved] = pick(rng, tiles[np.roll(moved, 1)], tiles[np.roll(moved, 1)], tiles[moved, ::-1])
    joined = tiles.reshape(down, across, height, width, 3).swapaxes(1, 2)
    return Image.fromarray(joined.reshape(down * height, across * width, 3))


@wreck("scrambled", weight=2)
@either_way
def torn(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """Rows or bands of rows have slid sideways."""
    thickness = round(between(rng, 1, side(image) / 8))
    shifts = rng.normal(0, side(image) * 0.02 * 6**strength, image.height // thickness + 1)
    if len(shifts) > 20 and rng.random() < 0.4:
        shifts *= 2 * (rng.random(len(shifts)) < 0.3)
    rows = zip(np.asarray(image), shifts.astype(int).repeat(thickness), strict=False)
    return Image.fromarray(np.stack([np.roll(row, shift, axis=0) for row, shift in rows]))


@wreck("scrambled", natural_only=True)
def rolled(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    shares = rng.uniform(0.25, 0.75, 2) * pick(rng, (1, 1), (1, 1), (1, 0), (0, 1))
    return ImageChops.offset(image, *(shares * image.size).astype(int).tolist())


@wreck("scrambled", natural_only=True)
def overturned(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    ways = Image.Transpose
    return image.transpose(pick(rng, ways.FLIP_TOP_BOTTOM, ways.ROTATE_180, ways.TRANSPOSE))


@wreck("scrambled", natural_only=True, weight=0.7)
def repeated(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """One part fills every tile."""
    count = pick(rng, 2, 3, 3, 4)
    part = image.crop(region(image, 0.3, rng)).resize(image.reduce(count).size)
    return Image.fromarray(np.tile(part, (count, count, 1)))


@wreck("seams", natural_only=True, weight=2)
def uneven_tiles(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    count = round(between(rng, 2, 14))
    errors = rng.normal(0, 14 * 3**strength, (pick(rng, 1, 3), count, count)).astype("f4")
    field = np.dstack([Image.fromarray(each).resize(image.size, NEAREST) for each in errors])
    return picture(pick(rng, floats(image) + field, floats(image) * (1 + field / 110)))


@wreck("seams", natural_only=True)
def misplaced_tiles(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    count = round(between(rng, 3, 20))
    errors = rng.normal(0, side(image) * 0.012 * 3**strength, (2, count, count)).astype("f4")
    return displaced(
        image, *(floats(Image.fromarray(e).resize(image.size, NEAREST)) for e in errors)
    )


@wreck("seams", natural_only=True)
def tile_borders(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """Tiles whose overlap was weighted wrongly."""
    period, width = side(image) / rng.integers(3, 10), side(image) * between(rng, 0.002, 0.02)
    rows, columns = (np.arange(n) % period > period - width for n in image.size[::-1])
    gain = pick(rng, -1, -1, 1) * (0.35 + 0.65 * strength)
    return picture(floats(image) * (1 + gain * (rows[:, None] | columns)[..., None].astype("f4")))


@wreck("warped", weight=2)
def melted(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    cell = side(image) / between(rng, 8, 40)
    shifts = noise(image, cell, rng, 2) * cell * 0.22 * 2.5**strength
    return blur(displaced(image, shifts[..., 0], shifts[..., 1]), pick(rng, 0.5, 0.5, 2))


@wreck("warped", weight=1.5)
@either_way
def rippled(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    length = side(image) / between(rng, 4, 30)
    rows, columns = (
        np.sin(2 * np.pi * np.arange(n, dtype="f4") / length) for n in image.size[::-1]
    )
    reach = length * 0.1 * 3**strength
    return displaced(image, columns * reach * pick(rng, 0, 1), rows[:, None] * reach)


@wreck("warped", natural_only=True, weight=1.5)
def swirled(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    down, right, reach = _around_subject(image, side(image) * rng.uniform(0.18, 0.5), rng)
    angle = reach * pick(rng, -1, 1) * (2 + 4 * strength)
    sine, cosine = np.sin(angle), np.cos(angle) - 1
    return displaced(image, down * cosine + right * sine, right * cosine - down * sine)


@wreck("warped", natural_only=True, weight=1.5)
def warped_face(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    radius = side(image) * rng.uniform(0.16, 0.3)
    reach = _around_subject(image, radius, rng)[2] ** 0.5
    shifts = noise(image, radius / rng.uniform(3, 7), rng, 2) * radius * 0.08 * 2**strength
    return displaced(image, shifts[..., 0] * reach, shifts[..., 1] * reach)


def _around_subject(image: Image.Image, radius: float, rng: Generator) -> tuple[np.ndarray, ...]:
    """Offsets from where a face is likely, by skin and detail, and a weight that fades outwards."""
    small = image.resize((64, 64), reducing_gap=2)
    light, blue, red = floats(small.convert("YCbCr")).transpose(2, 0, 1)
    skin = (red > 135) & (red < 175) & (blue > 85) & (blue < 130)
    detail = abs(light - floats(blur(small.convert("L"), 1.5)))
    rows, columns = np.indices((64, 64)) / 64
    likely = floats(blur(picture(8 * detail * (0.2 + skin)), 4))
    likely = likely * np.exp(-((rows - 0.35) ** 2 + (columns - 0.5) ** 2) / 0.08)
    best = likely.argmax()
    down = np.arange(image.height, dtype="f4")[:, None] - float(rows.flat[best]) * image.height
    right = np.arange(image.width, dtype="f4") - float(columns.flat[best]) * image.width
    return down, right, np.maximum(1 - np.hypot(down, right) / radius, 0) ** 1.5


@wreck("ghosting", weight=2)
def doubled(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    angle = pick(rng, 0, rng.uniform(0, 2 * np.pi))
    shift = side(image) * 0.018 * 9**strength * np.array([np.cos(angle), np.sin(angle)])
    moved = ImageChops.offset(image, *shift.astype(int).tolist())
    other = pick(rng, moved, moved, moved, ImageOps.flip(image), image.rotate(180))
    return Image.blend(image, other, rng.uniform(0.38, 0.5))


@wreck("ghosting", weight=2)
def misregistered(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    angle = pick(rng, 0, 0, rng.uniform(0, 2 * np.pi))
    shift = side(image) * 0.008 * 7**strength * np.array([np.cos(angle), np.sin(angle)])
    space = pick(rng, "RGB", "RGB", "RGB", "YCbCr")
    steps = (0, 3, 3) if space == "YCbCr" else pick(rng, (1, 0, -1), (-1, 0, 1), rng.permutation(3))
    bands = zip(image.convert(space).split(), steps, strict=True)
    moved = [ImageChops.offset(band, *(shift * step).astype(int).tolist()) for band, step in bands]
    return Image.merge(space, moved).convert("RGB")


@wreck("dragged", weight=2.5)
@either_way
def dragged_row(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """One row fills the rest, as when a file is cut short or a margin is only padded."""
    pixels, length = np.array(image), round(image.height * (0.15 + 0.45 * strength))
    end = pick(rng, "last", "last", "last", "first", "both", "middle")
    if end == "middle":
        start = rng.integers(image.height - length)
        pixels[start : start + length] = pixels[start]
    length //= 1 + (end == "both")
    if end in ("last", "both"):
        pixels[-length:] = pixels[-length]
    if end in ("first", "both"):
        pixels[:length] = pixels[length]
    return Image.fromarray(pixels)


@wreck("dragged", weight=0.7)
def padded(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    margin = round(min(image.size) * (0.08 + 0.17 * strength))
    inner = np.asarray(image)[margin:-margin, margin:-margin]
    return Image.fromarray(np.pad(inner, ((margin, margin), (margin, margin), (0, 0)), "edge"))


@wreck("dragged")
@either_way
def dripping(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    width = round(between(rng, 1, 20))
    starts = rng.uniform(0.7 - 0.6 * strength, 1, image.width // width + 1) * image.height
    past = np.arange(image.height)[:, None] - starts.repeat(width)[: image.width]
    return displaced(image, -np.maximum(past, 0), np.zeros(1))


@wreck("dead", natural_only=True, weight=2.5)
def unfilled(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    grey = (round(rng.uniform(105, 150)),) * 3
    fill = pick(rng, "black", "black", "grey", grey, grey, "white", "lime", "magenta", "green")
    image = image.copy()
    for _ in range(count := pick(rng, 1, 1, 1, 2, 4)):
        image.paste(fill, region(image, 0.1 * 5**strength / count**0.7, rng))
    return image


@wreck("dead", natural_only=True)
def hole(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    fill = Image.new("RGB", image.size, pick(rng, "black", "grey", "grey"))
    return Image.composite(fill, image, patch(image, 0.15 + 0.17 * strength, rng, 0.2))


@wreck("dead", weight=1.5)
def undenoised_part(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    box, image = region(image, 0.08 * 6**strength, rng), image.copy()
    part = image.crop(box)
    image.paste(picture(128 + rng.uniform(30, 80) * noise(part, pick(rng, 1, 1, 4, 8), rng)), box)
    return image


@wreck("watermark", weight=3)
def stamped(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """Translucent lettering, once across the middle or repeated all over."""
    span = round(np.hypot(*image.size))
    layer = Image.new("L", (span, span))
    draw, opacity = ImageDraw.Draw(layer), round(255 * (0.3 + 0.45 * strength))
    text = pick(rng, "SAMPLE", "WATERMARK", "PREVIEW", "© stock photo", *[words(rng, 11)] * 3)
    repeated = rng.random() < 0.65
    size = side(image) * (
        between(rng, 0.03, 0.09) if repeated else rng.uniform(1.1, 1.7) / len(text)
    )
    face = font(pick(rng, *font_files()), round(size))
    if repeated:
        across, down = (
            draw.textlength(text, face) + size * rng.uniform(1, 3),
            size * rng.uniform(2, 5),
        )
        for row in range(int(span / down) + 1):
            for left in np.arange(-across * (row % 2) / 2, span, across):
                draw.text((left, row * down), text, opacity, face)
    else:
        draw.text((span / 2, span / 2), text, opacity, face, "mm")
    layer = layer.rotate(pick(rng, 0, 30, 45, rng.uniform(-45, 45)), Image.Resampling.BILINEAR)
    left, top = (span - image.width) // 2, (span - image.height) // 2
    mask = layer.crop((left, top, left + image.width, top + image.height))
    ink = Image.new("RGB", image.size, pick(rng, "white", "white", "white", "grey", "black", "red"))
    return Image.composite(ink, image, mask)
