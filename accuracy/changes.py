"""What may happen to a picture, harmless and harmful."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageChops, ImageEnhance, ImageFilter, ImageOps

from .outputs import grain, jpeg

Random = np.random.Generator
Box = tuple[int, int, int, int]
Change = Callable[[Image.Image, Random], Image.Image]


def shifted(image: Image.Image, random: Random) -> Image.Image:
    """By 2 px. What leaves on one side comes back on the other, or leaves a black strip."""
    right, down = [(2, 0), (0, -2), (2, 2), (-2, 2)][random.integers(4)]
    if random.integers(2):
        return ImageChops.offset(image, right, down)
    return image.rotate(0, translate=(right, down))


def warped(image: Image.Image, random: Random) -> Image.Image:
    """Each part moves its own way, by about 0.3% of the side, as details do on another GPU."""
    rows, columns = np.indices((image.height, image.width))
    for places, side in ((rows, image.height), (columns, image.width)):
        field = Image.fromarray(random.standard_normal((16, 16), "f"))
        steps = np.asarray(field.resize(image.size, Image.Resampling.BICUBIC))
        places += (steps * 0.003 * max(image.size)).round().astype(int)
        places.clip(0, side - 1, out=places)
    return Image.fromarray(np.asarray(image)[rows, columns])


def zoomed(image: Image.Image, random: Random) -> Image.Image:
    """By 2% to 5%, around any point."""
    lost = np.array(image.size) * (1 - 1 / random.uniform(1.02, 1.05))
    corner = lost * random.random(2)
    box = (*corner, *(corner + image.size - lost))
    return image.resize(image.size, Image.Resampling.LANCZOS, box)


def slid(image: Image.Image, random: Random) -> Image.Image:
    """By 1.5% to 3%, and by at least 6 px. The edge is drawn out over the gap."""
    far = max(6, round(random.uniform(0.015, 0.03) * max(image.size)))
    top, left = far * np.array([(0, 1), (1, 0), (2, 1), (1, 2), (0, 0)][random.integers(5)])
    padded = np.pad(np.asarray(image), [(far, far), (far, far), (0, 0)], "edge")
    return Image.fromarray(padded[top : top + image.height, left : left + image.width])


def faded(image: Image.Image, random: Random) -> Image.Image:
    """It loses 20% to 40% of its saturation."""
    return ImageEnhance.Color(image).enhance(random.uniform(0.6, 0.8))


def square(size: tuple[int, int], area: float, random: Random, at_edge: bool = False) -> Box:
    side = round((area * size[0] * size[1]) ** 0.5)
    corner = [int(random.integers(length - side + 1)) for length in size]
    if at_edge:
        axis = random.integers(2)
        corner[axis] = int(random.choice([0, size[axis] - side]))
    return corner[0], corner[1], corner[0] + side, corner[1] + side


def patched(image: Image.Image, other: Image.Image, box: Box) -> Image.Image:
    """With the middle of another picture in `box`."""
    side, (width, height) = box[2] - box[0], image.size
    left, top = (width - side) // 2, (height - side) // 2
    result = image.copy()
    result.paste(other.resize(image.size).crop((left, top, left + side, top + side)), box)
    return result


def contains(region: list[float], box: Box, size: tuple[int, int]) -> bool:
    """Whether the middle of a reported region lies in `box`."""
    x, y = np.reshape(region, (2, 2)).mean(axis=0) * size
    return bool(box[0] <= x <= box[2] and box[1] <= y <= box[3])


HARMLESS: dict[str, Change] = {
    "JPEG 85": lambda image, _: jpeg(image, 85),
    "grain of 2 to 6 levels": lambda image, random: grain(image, random.uniform(2, 6), random),
    "2 px shift": shifted,
    "all three": lambda image, random: jpeg(grain(shifted(image, random), 3, random), 85),
    "half the size": lambda image, _: image.resize((image.width // 2, image.height // 2)),
    "details moved": warped,
}
# Each is named by the word that its failure must hold.
HARMFUL: dict[str, Change] = {
    "mirrored": lambda image, _: ImageOps.mirror(image),
    "blurred": lambda image, random: image.filter(ImageFilter.GaussianBlur(random.uniform(2, 4))),
    "swapped": lambda image, _: Image.merge("RGB", image.split()[::-1]),
    "darker": lambda image, _: ImageEnhance.Brightness(image).enhance(0.6),
    "zoomed": zoomed,
    "shifted": slid,
    "rotated": lambda image, random: image.rotate(random.uniform(1, 3), Image.Resampling.BICUBIC),
    "faded": faded,
}
