"""Statistics of the real pixels, for faults that SigLIP's small copy hides or blurs.

None of them has a limit of its own: the network learns what they mean. Only a sample of the
pixels is read, so the cost is nearly the same at any size.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...judges.quality.surface import surface

Floats = NDArray[np.float32]

VIEW = 256
CROPS, CROP = 4, 64
QUANTILES = (0.02, 0.15, 0.5, 0.85, 0.98, 1)
TINY = 0.01
"""Added before a logarithm, since a flat picture has no variation at all."""


def statistics(image: Image.Image) -> Floats:
    """The statistics of an RGB image, in the order in which the network reads them."""
    pixels = _planes(image.resize((128, 128), Image.Resampling.NEAREST)).reshape(3, -1)
    view = _planes(image.resize((VIEW, VIEW), Image.Resampling.BILINEAR, reducing_gap=2))
    parts = surface(image), *_colours(pixels), *_layout(view), *_fine_detail(_crops(image))
    return np.hstack(parts, dtype=np.float32)


def _colours(pixels: Floats) -> list[Floats]:
    """Where each channel's levels lie, how few of them are used, and how the channels differ."""
    levels = pixels.astype(int)
    shares = np.array([np.bincount(each, minlength=256) for each in levels]) / levels.shape[1]
    ranked = np.sort(shares)[:, ::-1].cumsum(axis=1)
    cubes = np.bincount(np.ravel_multi_index(tuple(levels // 8), (32, 32, 32)))
    differences = pixels - np.roll(pixels, 1, axis=0)
    return [
        np.sqrt(shares.reshape(3, 8, 32).sum(axis=2)).ravel(),
        ranked[:, [0, 3, 15, 63]].mean(axis=0),
        np.sort(ranked[:, 3]),
        np.log(abs(np.diff(shares[:, 4:-4])).sum() / (shares[:, 4:-4].sum() + TINY) + TINY),
        np.log([np.count_nonzero(cubes), np.count_nonzero(cubes > 8) + 1]),
        np.arcsinh(np.quantile(differences, QUANTILES[:-1], axis=1) / 8).ravel(),
    ]


def _layout(view: Floats) -> list[Floats]:
    """Rows and columns that stand out or repeat, echoes of edges, and channels out of line."""
    found = []
    for planes in (view, view.swapaxes(1, 2)):
        steps = np.diff(planes, axis=1)
        light = steps.mean(axis=0)
        edges = abs(light).mean(axis=1)
        along = abs(np.diff(planes.mean(axis=0), axis=1)).mean(axis=1)[1:]
        profiles = edges, np.median(abs(light), axis=1), (edges + 0.05) / (along + 0.05)
        found += [np.log(np.quantile(each, QUANTILES) + TINY) for each in profiles]
        energy = np.sqrt((steps**2).mean(axis=(1, 2))) + TINY
        agreement = (steps * np.roll(steps, 1, axis=0)).mean(axis=(1, 2))
        found.append(np.log(1.001 - agreement / energy / np.roll(energy, 1)))
    power = abs(np.fft.rfft2(view.mean(axis=0) * np.outer(*[np.hanning(VIEW)] * 2))) ** 2
    # The cepstrum has a peak at each distance by which the picture repeats itself.
    cepstrum = np.fft.irfft2(np.log(power + 1))
    distance = np.hypot(*np.meshgrid(*[np.fft.fftfreq(VIEW, 1 / VIEW)] * 2))
    rings = (cepstrum[(distance >= near) & (distance < 3 * near)] for near in (2, 5, 14, 42))
    found += [np.arcsinh(50 * np.array([ring.min(), ring.max()])) for ring in rings]
    return [*found, *_spectrum(power)]


def _fine_detail(crops: Floats) -> list[Floats]:
    """At full size: the spectrum, the sizes of steps between pixels, and steps at block edges."""
    light = crops.mean(axis=0)
    light -= light.mean(axis=(1, 2), keepdims=True)
    power = abs(np.fft.rfft2(light * np.outer(*[np.hanning(CROP)] * 2))) ** 2
    found = _spectrum(np.exp(np.log(power + 10).mean(axis=0)))
    for planes in (light, light.swapaxes(1, 2), crops[0] - crops[2]):
        steps = abs(np.diff(planes, append=planes[..., -1:]))
        sizes = np.histogram(steps, [0, 0.2, 1.2, 3, 8, 20, 50, 511])[0]
        by_phase = np.minimum(steps, 24)[..., :-8].reshape(-1, 8).mean(axis=0) + TINY
        found += [np.sqrt(sizes / steps.size), np.log(np.sort(by_phase)[[0, -1]] / by_phase.mean())]
    return found


def _spectrum(power: NDArray[np.floating]) -> list[Floats]:
    """For each ring of frequencies: its usual power, and how far its strongest stand above it."""
    side = len(power)
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    edges = 0.03, 0.06, 0.1, 0.16, 0.24, 0.34, 0.45, 1
    rings = (power[(frequency >= a) & (frequency < b)] for a, b in pairwise(edges))
    return [np.diff(np.log(np.quantile(ring, [0.5, 0.9, 1]) + 1), prepend=0) for ring in rings]


def _crops(image: Image.Image) -> Floats:
    """[channels, crops, rows, columns], each starting on the grid that codecs and VAEs use."""
    starts = (
        np.linspace(0, max(side - CROP, 0), CROPS + 2)[1:-1] // 16 * 16 for side in image.size
    )
    corners = np.stack(np.meshgrid(*starts), axis=-1).reshape(-1, 2).tolist()
    return np.stack([_planes(image.crop((x, y, x + CROP, y + CROP))) for x, y in corners], axis=1)


def _planes(image: Image.Image) -> Floats:
    return np.array([np.asarray(band) for band in image.split()], np.float32)
