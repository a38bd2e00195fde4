"""Sound pictures of the kinds that licensed sets lack: pages, logos, sprites and textures."""

import functools
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageColor, ImageDraw, ImageFilter, ImageFont, ImageOps

from .wrecks.tools import (
    FONTS,
    any_colour,
    between,
    blur,
    displaced,
    floats,
    font,
    font_files,
    noise,
    pick,
    picture,
    words,
)

Box = tuple[float, float, float, float]
Colour = str | tuple[int, ...]
Photos = Callable[[], Image.Image]
"""Gives another sound picture at each call."""

SIZES = (1024, 1024), (683, 1024), (576, 1024), (819, 1024), (1024, 576), (1024, 683), (640, 640)
EMOJI = (*range(0x1F330, 0x1F394), *range(0x1F3A0, 0x1F3F0), *range(0x1F400, 0x1F4FC))


def lettering(
    draw: ImageDraw.ImageDraw,
    box: Box,
    size: float,
    ink: Colour,
    rng: Generator,
    outlined: bool = False,
) -> None:
    """Lines of text that fill a box."""
    left, top, right, bottom = box
    chinese = [path for path in font_files() if "CJK" in path.name]
    path = pick(rng, *(chinese if chinese and rng.random() < 0.4 else font_files()))
    face, edge = font(path, round(size)), round(size / 16 + 0.5) * outlined
    for row in np.arange(top, max(bottom - 1.2 * size, top + 1), size * rng.uniform(1.25, 1.9))[
        :24
    ]:
        letters = int((right - left) / size * 1.7 * rng.uniform(0.6, 1))
        text = words(rng, letters, path in chinese)
        draw.text((left, row), text, ink, face, stroke_width=edge, stroke_fill="black")


def icon(size: float, rng: Generator) -> Image.Image:
    """An RGBA emoji, or a plain polygon on a machine without their font."""
    return _emoji(pick(rng, *EMOJI)).resize((max(round(size), 4),) * 2, Image.Resampling.LANCZOS)


@functools.cache
def _emoji(code: int) -> Image.Image:
    image = Image.new("RGBA", (136, 136))
    if path := next(FONTS.rglob("NotoColorEmoji.ttf"), None):
        face = ImageFont.truetype(path, 109)
        ImageDraw.Draw(image).text((0, 4), chr(code), font=face, embedded_color=True)
    if not image.getbbox():
        ImageDraw.Draw(image).regular_polygon((68, 68, 60), 3 + code % 6, fill="tomato")
    return image


def page(photos: Photos, rng: Generator, illustrated: float = 0.25) -> Image.Image:
    """A screenshot, a poster, an infographic or a collage: nested panels of text and pictures."""
    dark = rng.random() < 0.35
    tone = rng.uniform(0, 35) if dark else pick(rng, 255, 255, rng.uniform(215, 255))
    tint = pick(
        rng, np.zeros(3), rng.normal(0, 9, 3), np.array([6, -4, -24]) * rng.uniform(0.4, 1.4)
    )
    ground = tuple((tone + tint).clip(0, 255).astype(int).tolist())
    image = Image.new("RGB", pick(rng, *SIZES), ground if rng.random() < 0.94 else any_colour(rng))
    if rng.random() < 0.2:
        behind = blur(ImageOps.fit(photos(), image.size), pick(rng, 0, 8))
        image = Image.blend(image, behind, rng.uniform(0.1, 0.4))
    draw, accents = ImageDraw.Draw(image), [_accent(rng) for _ in range(rng.integers(1, 4))]
    ink = (
        pick(rng, "white", "#c8c8c8", "#e0c080") if dark else pick(rng, "black", "#333", "#403020")
    )
    gap, corner, smallest = rng.uniform(2, 14), pick(rng, 0, 6, 14), between(rng, 130, 450)

    def fill(box: Box, content: float) -> None:
        left, top, right, bottom = box = box[0] + gap, box[1] + gap, box[2] - gap, box[3] - gap
        width, height = round(right - left), round(bottom - top)
        if min(width, height) < 12:
            return
        if max(width, height) > smallest * rng.uniform(0.8, 2.5) and min(width, height) > 70:
            cuts = pick(rng, [0, rng.uniform(0.15, 0.85), 1], np.linspace(0, 1, rng.integers(3, 7)))
            alike, across = len(cuts) > 3, width * rng.uniform(0.5, 1.5) > height
            for start, end in pairwise(cuts):
                beside = (
                    left + start * width - gap,
                    top - gap,
                    left + end * width + gap,
                    bottom + gap,
                )
                below = (
                    left - gap,
                    top + start * height - gap,
                    right + gap,
                    top + end * height + gap,
                )
                fill(beside if across else below, content if alike else rng.random())
            return
        if rng.random() < 0.45:
            shade = tuple(int(0.88 * a + 0.12 * b) for a, b in zip(ground, accents[0], strict=True))
            draw.rounded_rectangle(box, corner, pick(rng, None, shade), pick(rng, None, *accents))
        if content < illustrated:
            image.paste(ImageOps.fit(photos(), (width, height)), (round(left), round(top)))
        elif (content := (content - illustrated) / (1 - illustrated)) < 0.25:
            step = max(min(width, height) / pick(rng, 1, 1, 2, 3), 24)
            for x in np.arange(left, right - step + 1, step):
                for y in np.arange(top, bottom - step + 1, step):
                    image.paste(
                        small := icon(step * 0.75, rng), (round(x + step / 8), round(y)), small
                    )
        elif content < 0.36:
            _chart(draw, box, accents, ink, rng)
        elif content < 0.52:
            if banner := rng.random() < 0.4:
                draw.rounded_rectangle(box, corner, pick(rng, *accents))
            colour = "white" if banner else pick(rng, ink, *accents)
            lettering(draw, box, min(height * 0.6, width / 4, 150), colour, rng)
        else:
            size = between(rng, 8, 24)
            lettering(
                draw, (left + 8, top + 4, right, top), 1.4 * size, pick(rng, ink, *accents), rng
            )
            lettering(draw, (left + 8, top + 2.4 * size, right - 8, bottom), size, ink, rng)

    margin = pick(rng, 0, rng.uniform(5, 50))
    fill((margin, margin, image.width - margin, image.height - margin), rng.random())
    return image


def _accent(rng: Generator) -> tuple[int, ...]:
    return pick(
        rng,
        any_colour(rng),
        *[tuple(rng.normal(rng.uniform(60, 190), 45, 3).clip(0, 255).astype(int).tolist())] * 2,
    )


def _chart(
    draw: ImageDraw.ImageDraw, box: Box, accents: list[tuple[int, ...]], ink: str, rng: Generator
) -> None:
    left, top, right, bottom = box
    places = np.linspace(left, right, rng.integers(4, 14))
    points = [(x, rng.uniform(top, bottom)) for x in places]
    if rng.random() < 0.5:
        for y in np.linspace(top, bottom, rng.integers(3, 9)):
            draw.line((left, y, right, y), "grey")
    if rng.random() < 0.5:
        draw.line(points, accents[0], 3)
    else:
        for x, y in points[:-1]:
            draw.rectangle((x, y, x + 0.7 * (places[1] - left), bottom), pick(rng, *accents))
    draw.line((left, top, left, bottom, right, bottom), ink, 2)


def collage(photos: Photos, rng: Generator) -> Image.Image:
    return page(photos, rng, illustrated=pick(rng, 0.6, 0.8, 1))


def sheet(photos: Photos, rng: Generator) -> Image.Image:
    """An even grid of whole pictures or icons, as a contact sheet or a sheet of stickers."""
    image = Image.new("RGB", pick(rng, *SIZES), pick(rng, "white", "white", "#eee8dc", "black"))
    across, down = pick(rng, (1, 2), (1, 3), (2, 1), (3, 1), (2, 2), (3, 3), (3, 3), (4, 4), (5, 4))
    width, height, gap = image.width // across, image.height // down, pick(rng, 0, 2, 5, 12)
    icons, caption = rng.random() < 0.25, pick(rng, 0, 0, 30)
    for column, row in np.ndindex(across, down):
        left, top = column * width + gap, row * height + gap
        if icons:
            image.paste(mark := icon(0.9 * min(width, height) - caption, rng), (left, top), mark)
        else:
            photo, size = photos(), (width - 2 * gap, height - 2 * gap - caption)
            cell = ImageOps.fit(
                pick(rng, photo, ImageOps.mirror(photo)), size, bleed=rng.random() / 8
            )
            image.paste(cell, (left, top))
        if caption:
            box = left + 10, top + height - 30 - 2 * gap, left + width, top
            lettering(ImageDraw.Draw(image), box, 16, "grey", rng)
    return image


def board(photos: Photos, rng: Generator) -> Image.Image:
    """Even squares of one colour or material each: a chessboard, swatches or coarse pixel art."""
    count, size = pick(rng, 3, 4, 4, 5, 6, 8, 8, 12, 16, 32), (pick(rng, 512, 768),) * 2
    check = np.array([any_colour(rng), any_colour(rng)])[np.indices((count, count)).sum(axis=0) % 2]
    cells = pick(rng, picture(check), photos().resize((count, count)))
    image = cells.resize(size, Image.Resampling.NEAREST)
    return picture(floats(image) + noise(image, between(rng, 1, 12), rng, 1) * pick(rng, 0, 4, 10))


def poster(photos: Photos, rng: Generator) -> Image.Image:
    """One picture under headlines, badges and small print."""
    image = ImageOps.fit(photos(), pick(rng, *SIZES), Image.Resampling.LANCZOS)
    draw, inks = ImageDraw.Draw(image), ("white", any_colour(rng), any_colour(rng))
    if rng.random() < 0.4:
        band = 0, image.height * rng.uniform(0.65, 0.88), image.width, image.height
        draw.rectangle(band, pick(rng, "black", "#f4efe4", inks[1]))
        lettering(draw, (40, band[1] + 15, image.width - 40, image.height), 30, "grey", rng)
    for _ in range(rng.integers(2, 9)):
        size = between(rng, 14, 170)
        left, top = rng.uniform(0.02, 0.6) * image.width, rng.uniform(0, image.height - size)
        box = left, top, min(left + size * rng.uniform(5, 16), image.width), top + size * 2.6
        if size < 45 and rng.random() < 0.4:
            draw.rounded_rectangle(box, 12, pick(rng, "black", inks[1]))
        lettering(draw, box, size, pick(rng, *inks), rng, outlined=rng.random() < 0.4)
        if rng.random() < 0.3:
            image.paste(
                badge := icon(rng.uniform(30, 130), rng), (round(box[2]), round(top)), badge
            )
    return image


def logo(photos: Photos, rng: Generator) -> Image.Image:
    """Flat shapes, a silhouette or an icon on a plain ground, perhaps with a name."""
    ground = pick(rng, "white", "white", "white", "black", "#303030", any_colour(rng))
    image = Image.new("RGB", (1024, 1024), ground)
    draw, ink = ImageDraw.Draw(image), "black" if ground == "white" else "white"
    form, size = pick(rng, "shapes", "silhouette", "icon"), round(rng.uniform(350, 900))
    if form == "shapes":
        for _ in range(round(between(rng, 1, 25))):
            circle = *rng.normal(512, pick(rng, 20, 170), 2), rng.uniform(40, 330)
            colours = pick(rng, ink, any_colour(rng)), pick(rng, None, ink)
            draw.regular_polygon(circle, pick(rng, 3, 4, 6, 60), pick(rng, 0, 30), *colours, 10)
    else:
        mark = icon(size, rng)
        edge = blur(mark.getchannel("A"), 4).point(lambda level: (level - 128) * 12 + 128)
        flat = blur(mark.convert("RGB"), 2).quantize(6).convert("RGB")
        paint = (
            flat if form == "icon" else Image.new("RGB", mark.size, pick(rng, ink, any_colour(rng)))
        )
        image.paste(paint, (512 - size // 2, 490 - size // 2), edge)
    if rng.random() < 0.4:
        lettering(draw, (230, 850, 860, 860), rng.uniform(50, 120), ink, rng)
    return image.resize((round(rng.uniform(400, 900)),) * 2, Image.Resampling.LANCZOS)


def sprite(photos: Photos, rng: Generator) -> Image.Image:
    """Pixel art, alone or on a sheet, enlarged without smoothing."""
    cell, count = pick(rng, 12, 16, 16, 24, 32, 32, 48, 64), pick(rng, 1, 1, 1, 2, 4, 6)
    ground = pick(rng, "white", "white", "white", "black", "#303030", any_colour(rng))
    image, margin = Image.new("RGB", (cell * count,) * 2, ground), pick(rng, 1, cell // 8 + 1)
    for place in np.ndindex(count, count):
        drawn = ImageOps.expand(icon(cell - 2 * margin, rng), margin)
        solid = drawn.getchannel("A").point(lambda level: 255 * (level > 128))
        corner = place[0] * cell, place[1] * cell
        if rng.random() < 0.6:
            image.paste("#201418", corner, solid.filter(ImageFilter.MaxFilter(3)))
        image.paste(drawn.convert("RGB").quantize(int(rng.integers(3, 12))), corner, solid)
    scale = max(2, pick(rng, 256, 512, 768) // image.width)
    return image.resize((image.width * scale,) * 2, Image.Resampling.NEAREST)


def texture(photos: Photos, rng: Generator) -> Image.Image:
    """Bricks, tiles, planks, wood, marble or wallpaper."""
    image = Image.new("RGB", (pick(rng, 512, 512, 768),) * 2)
    base = pick(rng, "#a04a38", "#96553c", "#8a6a48", "#8c8c88", "#c8b898", "#4a6a48", "#486078")
    base = np.array(ImageColor.getrgb(base)) + rng.normal(0, 12, 3)
    rough = sum(noise(image, cell, rng, 1) * rng.uniform(0, 7) for cell in (1, 3, 9, 40))
    rows, columns = np.indices(image.size)
    form = pick(rng, "bricks", "bricks", "bricks", "grain", "wallpaper")
    if form == "grain":
        swirl = noise(image, between(rng, 80, 300), rng, 1) * rng.uniform(1, 6)
        veins = np.sin(pick(rng, rows, columns)[..., None] / between(rng, 3, 40) + swirl)
        return picture(base + rough + rng.uniform(15, 45) * veins ** pick(rng, 1, 9))
    high = image.height // pick(rng, 4, 6, 8, 12, 16, 24)
    wide = high * pick(rng, 1, 2, 2, 3, 6)
    if form == "wallpaper":
        image.paste(pick(rng, "white", "#f4e8d8", any_colour(rng)), (0, 0, *image.size))
        motifs = [icon(high * 0.75, rng) for _ in range(rng.integers(1, 4))]
        for row, column in np.ndindex(image.height // high + 1, image.width // high + 2):
            motif = motifs[(row + column) % len(motifs)]
            image.paste(motif, (column * high - row % 2 * high // 2, row * high), motif)
        return image
    columns = columns + rows // high % 2 * pick(rng, 0, wide // 2, wide // 2)
    shades = rng.normal(0, rng.uniform(5, 22), (40, 40, 1)) + rng.normal(0, 4, (40, 40, 3))
    joint = ((rows % high < high * 0.1) | (columns % wide < high * 0.1))[..., None]
    mortar = pick(rng, rng.uniform(160, 215), rng.uniform(30, 70))
    return picture(np.where(joint, mortar, base + shades[rows // high, columns // wide]) + rough)


def material(photos: Photos, rng: Generator) -> Image.Image:
    """Gravel, grass, cloth, a check or a plain backdrop: a pattern with no picture under it."""
    image = Image.new("L", (pick(rng, 512, 768),) * 2)
    rows, columns = np.indices(image.size, "f4") / between(rng, 2, 25)
    stones = sum(
        noise(image, cell, rng, 1)[..., 0] for cell in between(rng, 3, 14) * 2 ** np.arange(3)
    )
    blades = (
        floats(picture(128 + 50 * stones).resize((image.width, 60)).resize(image.size)) / 50 - 2.5
    )
    slope = (rows * rng.normal() + columns * rng.normal()) / rows.max()
    cloth = np.sin(rows) * np.sin(columns) + 0.15 * stones
    check = np.sign(np.sin(rows / 3)) * pick(rng, np.sign(np.sin(columns / 3)), 1)
    field = pick(rng, stones, stones - 2 * np.roll(stones, 2, 0), blades, cloth, check, slope)
    dark = rng.uniform(10, 110) + rng.normal(0, 18, 3)
    light = dark + rng.uniform(60, 150) + rng.normal(0, 18, 3)
    shade = (field - field.min()) / np.ptp(field)
    return picture(
        dark + shade[..., None] * (light - dark) + noise(image, 1, rng, 1) * rng.uniform(0, 3)
    )


def line_art(photos: Photos, rng: Generator) -> Image.Image:
    grey = photos().convert("L")
    radius = rng.uniform(0.8, 2)
    lines = (floats(blur(grey, 2.2 * radius)) - floats(blur(grey, radius)) - 2) * rng.uniform(
        20, 70
    )
    inks = pick(
        rng, ("white", "black"), ("white", "black"), ("#efe4cc", "#302010"), ("#123a78", "white")
    )
    return ImageOps.colorize(picture(lines), *inks)


def calligraphy(photos: Photos, rng: Generator) -> Image.Image:
    image = Image.new("RGB", pick(rng, *SIZES), pick(rng, "white", "#e8dcc0", "#d8c8a0", "black"))
    ink = "#e8d8a8" if image.getpixel((0, 0)) == (0, 0, 0) else pick(rng, "black", "#201810")
    box = 60, 70, image.width - 40, image.height - 50
    lettering(ImageDraw.Draw(image), box, between(rng, 24, 300), ink, rng)
    shifts = noise(image, 14, rng, 2) * rng.uniform(0, 2)
    paper = noise(image, 60, rng, 1) * pick(rng, 0, 4)
    return picture(floats(blur(displaced(image, shifts[..., 0], shifts[..., 1]), 0.6)) + paper)


DRAWINGS = {
    page: 8,
    collage: 3,
    poster: 5,
    logo: 2,
    sprite: 1.5,
    texture: 1.5,
    material: 1,
    line_art: 0.7,
    calligraphy: 1,
}
"""With how often each is drawn."""
