"""What the wrecks and the drawn pictures share: the list of kinds, and small pixel helpers."""

import functools
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageFilter, ImageFont

T = TypeVar("T")
Pixels = NDArray[np.floating]
Alteration = Callable[[Image.Image, float, Generator], Image.Image]
"""It takes an RGB image and a strength: 0 is the mildest that is plainly a fault, and 1 a ruin."""

FONTS = Path("/usr/share/fonts")
FONT_FAMILIES = ("DejaVuS*.ttf", "Liberation*.ttf", "Noto*CJK*.ttc")


@dataclass(frozen=True)
class Kind:
    """One way to wreck a picture."""

    name: str
    fault: str
    """What the `defects` check should call it."""
    apply: Alteration
    natural_only: bool = False
    """On a flat graphic the result would only be another design, as with swapped channels."""
    weight: float = 1.0
    """How often it is drawn for fitting. With 0 it is kept for measuring, and never fitted."""


KINDS: dict[str, Kind] = {}


def wreck(
    fault: str, *, natural_only: bool = False, weight: float = 1.0
) -> Callable[[Alteration], Alteration]:
    """Enter the decorated function in `KINDS`."""

    def enter(apply: Alteration) -> Alteration:
        KINDS[apply.__name__] = Kind(apply.__name__, fault, apply, natural_only, weight)
        return apply

    return enter


def pick(rng: Generator, *choices: T) -> T:
    return choices[rng.integers(len(choices))]


def between(rng: Generator, low: float, high: float) -> float:
    """A number that is uniform on a logarithmic scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def any_colour(rng: Generator) -> tuple[int, ...]:
    return tuple(rng.integers(-80, 336, 3).clip(0, 255).tolist())


def side(image: Image.Image) -> float:
    return float(np.sqrt(image.width * image.height))


def floats(image: Image.Image) -> Pixels:
    return np.asarray(image, np.float32)


def picture(pixels: NDArray[np.number]) -> Image.Image:
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def blur(image: Image.Image, radius: float) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(float(radius)))


def curved(image: Image.Image, *curves: NDArray[np.number]) -> Image.Image:
    """With one table of 256 levels for all channels, or one for each."""
    return image.point(np.resize(np.concatenate(curves), 768).clip(0, 255).astype(int).tolist())


def noise(image: Image.Image, cell: float, rng: Generator, channels: int = 3) -> Pixels:
    """Normal noise in smooth cells, at the image's size."""
    if cell <= 1:
        return rng.standard_normal((image.height, image.width, channels), np.float32)
    shape = channels, round(image.height / cell) + 1, round(image.width / cell) + 1
    cells = rng.standard_normal(shape, np.float32)
    return np.dstack([Image.fromarray(band).resize(image.size) for band in cells])


def displaced(image: Image.Image, down: Pixels, right: Pixels) -> Image.Image:
    """Each pixel is taken from so far below it and to its right."""
    rows = (np.arange(image.height, dtype="f4")[:, None] + down).clip(0, image.height - 1)
    columns = (np.arange(image.width, dtype="f4") + right).clip(0, image.width - 1)
    places = rows.round().astype("i4") * image.width + columns.round().astype("i4")
    return Image.fromarray(np.asarray(image).reshape(-1, 3).take(places, axis=0))


def either_way(apply: Alteration) -> Alteration:
    """What the decorated function does to rows, it does to columns two times in five."""

    @functools.wraps(apply)
    def turned(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
        if rng.random() < 0.6:
            return apply(image, strength, rng)
        across = Image.Transpose.TRANSPOSE
        return apply(image.transpose(across), strength, rng).transpose(across)

    return turned


def region(image: Image.Image, share: float, rng: Generator) -> tuple[int, int, int, int]:
    """A box of about that share of the area: a band along an edge, a corner, or anywhere."""
    wide = pick(rng, 1, 1, share, share**0.5, share ** rng.uniform(0.3, 0.7))
    width, height = round(image.width * wide), round(image.height * share / wide)
    left = round((image.width - width) * pick(rng, 0, 1, 1, rng.random()))
    top = round((image.height - height) * pick(rng, 0, 1, 1, rng.random()))
    return left, top, left + width, top + height


def patch(image: Image.Image, radius: float, rng: Generator, offset: float = 0) -> Image.Image:
    """A mask that is white in a ragged patch, up to `offset` of the picture from its middle."""
    small = Image.new("L", (96, 96))
    rows, columns = np.indices((96, 96)) / 96 - 0.5 + rng.uniform(-offset, offset, (2, 1, 1))
    ragged = np.hypot(rows, columns) + rng.uniform(0, 0.05) * noise(small, 16, rng, 1)[..., 0]
    distance = Image.fromarray((radius - ragged).astype("f4")).resize(image.size)
    return picture(np.asarray(distance) * 60_000)


def encoded(image: Image.Image, codec: str, quality: float) -> Image.Image:
    image.save(file := io.BytesIO(), codec, quality=int(quality), method=0)
    return Image.open(file).convert("RGB")


@functools.cache
def font_files() -> Sequence[Path]:
    found = sorted(path for family in FONT_FAMILIES for path in FONTS.rglob(family))
    return found or [Path()]


@functools.lru_cache(512)
def font(path: Path, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own, on a machine that has none of the families."""
    if not path.name:
        return ImageFont.load_default(max(size, 5))
    return ImageFont.truetype(path, max(size, 5), layout_engine=ImageFont.Layout.BASIC)


def words(rng: Generator, letters: int, chinese: bool = False) -> str:
    """Nonsense with the texture of writing."""
    if chinese:
        return "".join(map(chr, rng.integers(0x4E00, 0x9FA0, max(1, letters // 2))))
    text = "".join(rng.choice(list("eeettaaooiinnsshrrdlcumwfgypbvk      12"), max(1, letters)))
    return pick(rng, str.upper, str.title, str.capitalize)(text.strip() or "A")
