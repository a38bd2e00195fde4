"""Seeded broken renders, and good pictures that are easy to mistake for them.

Each maker takes a numpy generator and a (width, height), and returns an RGB image.
"""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from pytest_comfyjudge.checks.screen.screen import Screen, wished_findings
from pytest_comfyjudge.inputs.pixels import Frame

SMOOTH = (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS)
SIZES = ((256, 256), (512, 512), (512, 768), (640, 360), (333, 517), (1024, 1024))
QR_FINDER = np.pad(np.pad(np.zeros((3, 3)), 1, constant_values=1), 1)


def screened(*frames, allow=(), prompt=None):
    """The screen's findings on a still or an animation, given as images or frames."""
    screen = Screen(len(frames), allow, wished_findings(prompt))
    for frame in frames:
        screen.look(frame if isinstance(frame, Frame) else Frame(frame))
    return screen.findings()


def to_image(values):
    values = np.atleast_3d(np.clip(np.rint(values), 0, 255).astype(np.uint8))
    return Image.fromarray(np.broadcast_to(values, (*values.shape[:2], 3)).copy())


def saved(image, codec, quality):
    file = io.BytesIO()
    image.save(file, codec, quality=quality, method=0)
    return Image.open(file).convert("RGB")


def field(rng, size, cell=1, channels=1, resample=Image.Resampling.BICUBIC):
    """Gaussian values of unit spread, one for each cell, enlarged to `size`."""
    width, height = size
    columns, rows = -(-width // cell), -(-height // cell)
    layers = rng.standard_normal((channels, rows, columns), dtype=np.float32)
    large = [Image.fromarray(x).resize((columns * cell, rows * cell), resample) for x in layers]
    values = np.stack(large, axis=-1)[:height, :width]
    return values / (values.std() or 1)


def _colour(rng, low=0, high=256):
    return tuple(rng.integers(low, high, 3).tolist())


def _noise(rng, size, cell, resample):
    mean = _colour(rng) if rng.random() < 0.5 else rng.uniform(0, 255)
    values = field(rng, size, cell, rng.choice([1, 3]), resample)
    return to_image(np.array(mean) + values * np.exp(rng.uniform(np.log(8), np.log(150))))


def blank(rng, size):
    return Image.new("RGB", size, ("black", "white", _colour(rng))[rng.integers(3)])


def faint_grain(rng, size):
    grain = field(rng, size, rng.choice([1, 1, 2, 8]), rng.choice([1, 3]))
    return to_image(np.asarray(blank(rng, size)) + grain * rng.uniform(0.5, 4))


def pixel_noise(rng, size):
    return _noise(rng, size, 1, Image.Resampling.NEAREST)


def uniform_noise(rng, size):
    cell = rng.choice([1, 1, 2, 4, 8])
    cells = rng.integers(0, 256, (size[1] // cell, size[0] // cell, rng.choice([1, 3])))
    return to_image(cells).resize(size, rng.choice([Image.Resampling.NEAREST, *SMOOTH]))


def salt_and_pepper(rng, size):
    return to_image(255 * (field(rng, size, 1, rng.choice([1, 3])) > rng.uniform(-0.3, 0.3)))


def square_blotches(rng, size):
    return _noise(rng, size, rng.integers(2, 9), Image.Resampling.NEAREST)


def smooth_blotches(rng, size):
    return _noise(rng, size, rng.integers(2, 9), rng.choice(SMOOTH))


def wide_blotches(rng, size):
    return _noise(rng, size, rng.integers(9, 17), rng.choice([Image.Resampling.NEAREST, *SMOOTH]))


def blocks(rng, size):
    """Squares of 4 to 16 pixels, of any levels or of just the darkest and the lightest."""
    side, tones = rng.integers(4, 17), rng.choice([2, 256])
    cells = rng.integers(0, tones, (size[1] // side + 1, size[0] // side + 1, rng.choice([1, 3])))
    return to_image(cells.repeat(side, 0).repeat(side, 1)[: size[1], : size[0]] * 255 / (tones - 1))


def decoded_latent(rng, size):
    """A random latent through a random nonlinear decoder: an imitation, not a trained VAE."""
    hidden = np.maximum(field(rng, size, 8, 4) @ rng.normal(0, 0.5, (4, 8)).astype("f"), 0)
    colours = hidden @ rng.normal(0, 0.4, (8, 3)).astype("f")
    detail = field(rng, size, 2, 3) * rng.uniform(0, 0.2)
    return to_image(128 + 128 * np.tanh(colours - colours.mean((0, 1)) + detail))


BROKEN = (
    blank,
    faint_grain,
    pixel_noise,
    uniform_noise,
    salt_and_pepper,
    square_blotches,
    smooth_blotches,
    decoded_latent,
    wide_blotches,
    blocks,
)


def _render(kinds, maker, seed, sizes, lowest_quality):
    """One render of a kind, at a random size; half of them went through JPEG or WebP."""
    rng = np.random.default_rng([seed, kinds.index(maker)])
    image = maker(rng, sizes[rng.integers(len(sizes))])
    codec = (None, None, "JPEG", "WEBP")[rng.integers(4)]
    return saved(image, codec, int(rng.integers(lowest_quality, 96))) if codec else image


def broken(maker, seed, sizes=SIZES):
    return _render(BROKEN, maker, seed, sizes, lowest_quality=50)


def _point(rng, size):
    return tuple(rng.integers(0, size).tolist())


def scene(rng, size):
    """An ordinary picture: shaded, textured, with sharp shapes."""
    image = to_image(128 + 30 * field(rng, size, max(size) // 3 + 1, 3))
    for _ in range(12):
        radius = rng.uniform(0.03, 0.15) * min(size)
        ImageDraw.Draw(image).circle(_point(rng, size), radius, _colour(rng, 30, 226))
    return to_image(np.asarray(image) + 6 * field(rng, size, 12) + 3 * field(rng, size))


def night(rng, size):
    dimmed = np.asarray(scene(rng, size)) * rng.uniform(0.05, 0.12)
    return to_image(dimmed + field(rng, size, 1, 3) * rng.uniform(0, 2))


def fog(rng, size):
    return to_image(190 + np.asarray(scene(rng, size)) * rng.uniform(0.05, 0.12))


def star_field(rng, size):
    stars = rng.random(size[::-1]) < np.exp(rng.uniform(np.log(0.0005), np.log(0.03)))
    sky = to_image(stars * rng.uniform(60, 255, size[::-1]))
    sky = sky.filter(ImageFilter.GaussianBlur(rng.uniform(0, 0.8)))
    return to_image(np.asarray(sky) + np.array([4, 5, 14]) + field(rng, size) * rng.uniform(0, 2))


def small_logo(rng, size):
    image = Image.new("RGB", size, "white")
    ImageDraw.Draw(image).circle(_point(rng, size), rng.integers(4, 24), _colour(rng, 0, 230))
    return image


def thin_line(rng, size):
    image = Image.new("RGB", size, "white")
    row = rng.integers(size[1])
    ImageDraw.Draw(image).line([(0, row), (size[0], row)], _colour(rng, 0, 230))
    return image


def line_art(rng, size):
    image = Image.new("RGB", size, "white")
    for _ in range(rng.integers(5, 400)):
        ImageDraw.Draw(image).line([_point(rng, size), _point(rng, size)], "black")
    return image


def hatching(rng, size):
    image = Image.new("RGB", size, "white")
    draw, count = ImageDraw.Draw(image), size[0] * size[1] // rng.integers(40, 200)
    starts = rng.integers(0, size, (count, 2))
    for line in np.hstack([starts, starts + rng.integers(-15, 16, (count, 2))]).tolist():
        draw.line(line, "black")
    return image


def stipple(rng, size):
    return to_image(255 * (rng.random(size[::-1]) > rng.uniform(0.02, 0.25)))


def pose_map(rng, size):
    image = Image.new("RGB", size)
    for _ in range(8):
        ImageDraw.Draw(image).line([_point(rng, size), _point(rng, size)], _colour(rng), 4)
    return image


def gradient(rng, size):
    ramp = np.linspace(0, rng.choice([10, 40, 150]), size[0])[None, :, None]
    grain = field(rng, size) * rng.choice([0, 2])
    return to_image(np.array(_colour(rng, 0, 100)) + ramp + grain)


def pixel_art(rng, size):
    cell = rng.choice([4, 8])
    small = scene(rng, (size[0] // cell, size[1] // cell))
    return small.quantize(16).convert("RGB").resize(size, Image.Resampling.NEAREST)


def qr_code(rng, size):
    """Random modules with the three finder squares, with or without a quiet zone."""
    cell, margin = rng.choice([3, 4, 8]), rng.choice([0, 1, 4])
    modules = rng.integers(0, 2, (min(size) // cell - 2 * margin,) * 2)
    modules[:7, :7] = modules[:7, -7:] = modules[-7:, :7] = QR_FINDER
    return to_image(
        255 * np.pad(modules, margin, constant_values=1).repeat(cell, 0).repeat(cell, 1)
    )


def _lattice(rng, size):
    y, x = np.indices(size[::-1]) * 2 * np.pi / rng.uniform(3, 12)
    angle = rng.choice([0, np.pi / 4, 0.26])
    across, down = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    return (np.sin(across) * np.sin(down))[..., None]


def halftone(rng, size):
    tone = np.asarray(scene(rng, size))[..., :1] / 128 - 1
    return to_image(255 * (tone * rng.integers(2) > _lattice(rng, size)))


def dithered(rng, size):
    return scene(rng, size).convert("1").convert("RGB")


def fabric(rng, size):
    weave = rng.uniform(10, 40) * _lattice(rng, size)
    return to_image(np.array(_colour(rng, 60, 200)) + weave + 8 * field(rng, size))


def sand(rng, size):
    """Grain under slightly uneven light. Under perfectly even light it would be noise."""
    light = sum(field(rng, size, cell) for cell in (16, 48, 128)) * rng.uniform(2, 5)
    grain = field(rng, size, rng.integers(1, 3)) * rng.uniform(8, 25)
    return to_image(np.array([194, 170, 125]) + light + grain)


def fur(rng, size):
    hairs = to_image(128 + 35 * field(rng, (size[0], size[1] // rng.integers(12, 40)), 2))
    return to_image(np.asarray(hairs.resize(size)) * np.array([1, 0.8, 0.6]))


def short_fur(rng, size):
    """Streaks no longer than a blotch, at any slant."""
    hairs, slant = field(rng, size), ((0, 1), (1, 0), (1, 1), (1, -1))[rng.integers(4)]
    streaks = sum(np.roll(hairs, np.multiply(slant, step), (0, 1)) for step in range(9))
    return to_image((128 + 12 * streaks) * np.array([1, 0.8, 0.6]))


def gravel(rng, size):
    """Evenly strewn stones, each with a shadow, under even light."""
    image = Image.new("L", size, 90)
    draw, count = ImageDraw.Draw(image), size[0] * size[1] // 40
    stones = rng.uniform((0, 0, 2, 90), (*size, 5, 220), (count, 4)).tolist()
    for x, y, radius, tone in stones:
        draw.circle((x + 1, y + 1), radius, int(tone / 3))
        draw.circle((x, y), radius, int(tone))
    return image.filter(ImageFilter.GaussianBlur(0.6)).convert("RGB")


GOOD = (
    scene,
    night,
    fog,
    star_field,
    small_logo,
    thin_line,
    line_art,
    hatching,
    stipple,
    pose_map,
    gradient,
    pixel_art,
    qr_code,
    halftone,
    dithered,
    fabric,
    sand,
    fur,
    short_fur,
    gravel,
)


def good(maker, seed, sizes=SIZES):
    return _render(GOOD, maker, seed, sizes, lowest_quality=75)


def with_grid(rng, image):
    period = rng.choice([8, 16])
    y, x = np.indices(image.size[::-1]) % period
    return to_image(np.asarray(image) + ((x == 0) | (y == 0))[..., None] * rng.uniform(3, 10))


def with_burn(rng, image):
    values = np.asarray(image, dtype=float)
    grey = values.mean(2, keepdims=True)
    return to_image(128 + (grey - grey.mean()) * 2 + (values - grey) * rng.uniform(8, 16))


def with_dead_area(rng, image):
    boxes = (
        (0, 0.7, 1, 1),
        (0, 0.4, 1, 0.6),
        (0.75, 0, 1, 1),
        (0.5, 0.5, 1, 1),
        (0.3, 0.3, 0.6, 0.6),
    )
    box = np.array(boxes[rng.integers(len(boxes))]) * (image.size * 2)
    image = image.copy()
    image.paste(("black", "grey")[rng.integers(2)], box.astype(int).tolist())
    return image


def with_dead_tiles(rng, image):
    """Any of the tiles of a grid but one, except for what makes a letterbox or a border."""
    while True:
        dead = rng.random(rng.integers(2, 5, 2)) < rng.uniform(0.3, 0.8)
        live = ~dead[np.ix_((~dead).any(1), (~dead).any(0))]
        if dead.sum() > 1 and live.size and not (live.all() and (dead == dead[::-1, ::-1]).all()):
            return with_tiles(image, dead, ("black", "grey")[rng.integers(2)])


def with_tiles(image, dead, colour="black"):
    mask = Image.fromarray(np.array(dead, bool)).resize(image.size, Image.Resampling.NEAREST)
    return Image.composite(Image.new("RGB", image.size, colour), image, mask)


def with_blur(rng, image):
    return image.filter(ImageFilter.GaussianBlur(max(image.size) * rng.uniform(0.008, 0.02)))


def with_seams(rng, image):
    """Two to four tiles each way, each with its own exposure or tint."""
    values, strength = np.asarray(image, np.float32), rng.uniform(0.08, 0.25)
    shifts = rng.uniform(-1, 1, (*rng.integers(2, 5, 2), 1))
    shifts = shifts + rng.uniform(-0.4, 0.4, (*shifts.shape[:2], 3)) * rng.integers(2)
    rows, columns = (
        np.arange(n) * k // n for n, k in zip(values.shape, shifts.shape[:2], strict=False)
    )
    shifts = strength * shifts.astype(np.float32)[rows][:, columns]
    return to_image(values * (1 + shifts) if rng.random() < 0.5 else values + 128 * shifts)


def with_noisy_part(rng, image):
    """A quarter of the picture: a band, a corner, or a rectangle or disc anywhere."""
    x, y = rng.uniform(0, 0.44, 2)
    boxes = ((0.75, 0, 1, 1), (0, 0.75, 1, 1), (0, 0, 0.5, 0.5), (x, y, x + 0.5, y + 0.5))
    mask, shape = Image.new("1", image.size), rng.integers(5)
    if shape < len(boxes):
        ImageDraw.Draw(mask).rectangle((np.array(boxes[shape]) * (image.size * 2)).tolist(), 1)
    else:
        box = np.array([x, y, x + 0.56, y + 0.56]) * (image.size * 2)
        ImageDraw.Draw(mask).ellipse(box.tolist(), 1)
    grain = field(rng, image.size, rng.choice([1, 1, 4, 8]), rng.choice([1, 3, 3]))
    noise = to_image(128 + rng.uniform(30, 70) * grain)
    return Image.composite(
        decoded_latent(rng, image.size) if rng.random() < 0.2 else noise, image, mask
    )


def with_black_quarter(rng, image):
    boxes = ((0.75, 0, 1, 1), (0, 0.75, 1, 1), (0, 0, 0.5, 0.5), (0.5, 0.5, 1, 1))
    image = image.copy()
    image.paste("black", (np.array(boxes[rng.integers(4)]) * (image.size * 2)).astype(int).tolist())
    return image


def with_mottle(rng, image):
    """Faint blotches of every hue, as noise that is left in a latent decodes."""
    return to_image(np.asarray(image) + 4 * field(rng, image.size, max(image.size) // 56, 3))


def collapsed(rng, size):
    """An uneven field of clipped colour, with a streak along one border."""
    values = np.array([90, 300, 240]) + 25 * field(rng, size, 90, 3) + 3 * field(rng, size, 4)
    values[-size[1] // 12 :] = (255, 0, 120)
    return to_image(values)


ARTIFACTS = {
    "grid": with_grid,
    "burnt": with_burn,
    "dead": with_dead_area,
    "blur": with_blur,
    "seams": with_seams,
    "noise": with_noisy_part,
    "noisy": with_mottle,
}


def collage(rng, images):
    """Pictures in a grid, with or without gutters, or in a letterbox."""
    columns, rows = ((1, 1), (2, 1), (3, 1), (2, 2), (3, 2), (3, 3))[rng.integers(6)]
    cell, gutter = 768 // columns, int(rng.choice([0, 0, 4, 16]))
    bar = int(rng.integers(30, 200)) * (rows == 1)
    ground = ("black", "white", _colour(rng))[rng.integers(3)]
    page = Image.new("RGB", (columns * cell + gutter, rows * cell + gutter + 2 * bar), ground)
    for index, (column, row) in enumerate(np.ndindex(columns, rows)):
        panel = images[index % len(images)].resize((cell - gutter,) * 2)
        page.paste(panel, (column * cell + gutter, row * cell + gutter + bar))
    return page
