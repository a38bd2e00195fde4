"""What an image's pixels hold: the screen's findings, and the frames that the judges will see.

Decoding is most of a cached run's time, so a file's result is cached under the file's bytes. Its
pixels are then decoded only if something asks for them.
"""

import hashlib
import threading
from collections.abc import Collection
from dataclasses import asdict
from functools import cache, partial
from importlib.metadata import distributions
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy
import PIL
from PIL import Image

from ..checks.screen.screen import Screen, wished_findings
from ..core.case import Picture
from ..core.errors import InputError, JudgeError
from ..core.files import digest
from ..core.findings import Finding
from ..core.perceptual_hash import perceptual_hash
from ..inputs.pixels import Frame
from ..inputs.source import Source
from ..settings.table import Settings
from .cache import Cache

_PACKAGE = Path(__file__).parents[1]
_SCREENING_CODE = (
    "core/findings.py",
    "core/perceptual_hash.py",
    "inputs/*.py",
    "pipeline/screening.py",
    "checks/screen/*.py",
)


class Screened(NamedTuple):
    findings: list[Finding]
    pictures: list[Picture]


def screened(
    source: Source, frame_count: int, settings: Settings, store: Cache, prompt: str | None = None
) -> Screened:
    wished = wished_findings(prompt) - {*settings.forbid}
    # The HTML report needs every picture anyway.
    checksum = source.checksum() if store and not settings.html else None
    if checksum is None:
        return _read(source, frame_count, settings, wished)
    key = digest(
        "screened",
        _code_fingerprint(_PACKAGE),
        checksum,
        settings.frames,
        sorted(settings.allow),
        sorted(settings.forbid),
        sorted(wished),
    )
    if entry := store.get(key):
        return _recalled(entry, source)
    found = _read(source, frame_count, settings, wished)
    if source.checksum() == checksum:  # Or a file rewritten meanwhile would speak for the old one.
        pictures = [
            (p.index, p.size, p.digest, p.perceptual_hash, p.time, p.has_alpha, p.alpha_digest)
            for p in found.pictures
        ]
        store.put(key, {"findings": [*map(asdict, found.findings)], "pictures": pictures})
    return found


def sampled(frame_count: int, wanted: int) -> list[int]:
    """Evenly spaced frames that end on the last. In image-to-video the first is just the input."""
    wanted = min(wanted, frame_count)
    return [(step + 1) * frame_count // wanted - 1 for step in range(wanted)]


def _read(source: Source, frame_count: int, settings: Settings, wished: set[str]) -> Screened:
    wanted = sampled(frame_count, settings.frames)
    screen = Screen(frame_count, settings.allow, wished)
    kept: dict[int, Frame] = {}
    seen: set[str] = set()
    index = -1
    for index, frame in enumerate(source.frames()):
        new = {finding.name for finding in screen.look(frame) if settings.blocks(finding)} - seen
        seen |= new
        if index in wanted or new:
            kept[index] = frame
    if index + 1 != frame_count:
        raise InputError(f"{source.label} changed while it was being judged")
    findings = screen.findings()

    # The reports show the frame that broke. Flicker and a freeze are known only once it has gone.
    broken = next((finding.frame for finding in findings if settings.blocks(finding)), None)
    shown = wanted if broken is None else [broken]
    frames = {i: kept[i] for i in shown} if kept.keys() >= {*shown} else _frames_at(source, shown)
    return Screened(findings, [_picture(index, frame) for index, frame in frames.items()])


def _picture(index: int, frame: Frame) -> Picture:
    image, rgba = frame.image, frame.rgba
    return Picture(
        index,
        image.size,
        pixel_digest(image),
        lambda: image,
        perceptual_hash(image),
        frame.time,
        (lambda: rgba) if rgba else None,
        alpha_digest(frame),
        has_alpha=frame.has_alpha,
    )


def _recalled(entry: Any, source: Source) -> Screened:
    digests = {index: (pixels, alpha) for index, _, pixels, *_, alpha in entry["pictures"]}
    decoded: dict[int, Frame] = {}
    lock = threading.Lock()

    def frame(index: int) -> Frame:
        with lock:
            if not decoded:
                frames = _frames_at(source, digests)
                found = {n: (pixel_digest(f.image), alpha_digest(f)) for n, f in frames.items()}
                if found != digests:
                    raise JudgeError(f"{source.name} changed while it was being judged")
                decoded.update(frames)
        return decoded[index]

    def image(index: int) -> Image.Image:
        return frame(index).image

    def rgba(index: int) -> Image.Image:
        return frame(index).rgba or image(index)

    pictures = [
        Picture(
            index,
            (width, height),
            pixels,
            partial(image, index),
            look,
            time,
            partial(rgba, index) if alpha else None,
            alpha,
            has_alpha=has_alpha,
        )
        for index, (width, height), pixels, look, time, has_alpha, alpha in entry["pictures"]
    ]
    return Screened([Finding(**each) for each in entry["findings"]], pictures)


def _frames_at(source: Source, wanted: Collection[int]) -> dict[int, Frame]:
    frames = islice(source.frames(), max(wanted) + 1)
    return {index: frame for index, frame in enumerate(frames) if index in wanted}


def alpha_digest(frame: Frame) -> str:
    return pixel_digest(frame.rgba.getchannel("A")) if frame.rgba else ""


def pixel_digest(image: Image.Image) -> str:
    digest = hashlib.sha256(repr(image.size).encode())
    rows = max(1, 2**20 // image.width)  # In strips, or a huge image would be copied whole.
    for top in range(0, image.height, rows):
        digest.update(image.crop((0, top, image.width, min(top + rows, image.height))).tobytes())
    return digest.hexdigest()


@cache
def _code_fingerprint(package: Path) -> str:
    """Of all that decodes and screens, so that an improved screen looks at every file again."""
    modules = sorted(module for pattern in _SCREENING_CODE for module in package.glob(pattern))
    code = [module.read_text("utf-8") for module in modules]
    pyav = [each.version for each in distributions(name="av")]
    return digest(PIL.__version__, numpy.__version__, pyav, code)
