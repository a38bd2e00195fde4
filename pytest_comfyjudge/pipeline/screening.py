"""What an image's pixels hold: the screen's findings, and the frames that the judges will see.

Decoding is most of a cached run's time, so a file's survey is cached under the file's bytes. Its
pixels are then decoded only if something asks for them.
"""

import hashlib
import threading
from collections.abc import Collection
from dataclasses import asdict
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy
import PIL
from PIL import Image

from ..core.case import Picture
from ..core.errors import JudgeError
from ..core.findings import Finding
from ..core.hashing import digest
from ..core.thumbprint import thumbprint
from ..core.vote import Rules
from ..inputs.sources import Source
from ..screen import Screen
from ..settings.table import Settings
from .cache import Cache


class Survey(NamedTuple):
    findings: list[Finding]
    pictures: list[Picture]


def survey(source: Source, frame_count: int, settings: Settings, store: Cache) -> Survey:
    # The HTML report needs every picture anyway.
    checksum = source.checksum() if store and not settings.html else None
    if checksum is None:
        return _read(source, frame_count, settings)
    key = digest(
        "survey",
        _code_fingerprint(),
        checksum,
        settings.frames,
        sorted(settings.allow),
        sorted(settings.forbid),
    )
    if entry := store.get(key):
        return _recalled(entry, source)
    found = _read(source, frame_count, settings)
    if source.checksum() == checksum:  # Or a file rewritten meanwhile would speak for the old one.
        pictures = [
            (each.index, each.size, each.digest, each.thumbprint) for each in found.pictures
        ]
        store.put(key, {"findings": [*map(asdict, found.findings)], "pictures": pictures})
    return found


def sampled(frame_count: int, wanted: int) -> list[int]:
    """Evenly spaced frames that end on the last. In image-to-video the first is just the input."""
    wanted = min(wanted, frame_count)
    return [(step + 1) * frame_count // wanted - 1 for step in range(wanted)]


def _read(source: Source, frame_count: int, settings: Settings) -> Survey:
    wanted = sampled(frame_count, settings.frames)
    screen = Screen(frame_count)
    kept = {}
    for index, frame in enumerate(source.frames()):
        screen.look(frame)
        if index in wanted:
            kept[index] = frame.image
    findings = screen.findings()

    # The reports show the frame that broke, which the sample may have missed.
    rules = Rules(allow=settings.allow, forbid=settings.forbid)
    broken = next((finding.frame for finding in findings if rules.blocks(finding)), None)
    if broken is not None:
        kept = {broken: kept[broken]} if broken in kept else _frames(source, [broken])
    pictures = [
        Picture(
            index, image.size, _digest(image), partial(kept.__getitem__, index), thumbprint(image)
        )
        for index, image in kept.items()
    ]
    return Survey(findings, pictures)


def _recalled(entry: Any, source: Source) -> Survey:
    digests = {index: pixels for index, _, pixels, _ in entry["pictures"]}
    decoded: dict[int, Image.Image] = {}
    lock = threading.Lock()

    def frame(index: int) -> Image.Image:
        with lock:
            if not decoded:
                frames = _frames(source, digests)
                if {number: _digest(image) for number, image in frames.items()} != digests:
                    raise JudgeError(f"{source.name} changed while it was being judged")
                decoded.update(frames)
        return decoded[index]

    pictures = [
        Picture(index, (width, height), pixels, partial(frame, index), look)
        for index, (width, height), pixels, look in entry["pictures"]
    ]
    return Survey([Finding(**each) for each in entry["findings"]], pictures)


def _frames(source: Source, wanted: Collection[int]) -> dict[int, Image.Image]:
    frames = islice(source.frames(), max(wanted) + 1)
    return {index: frame.image for index, frame in enumerate(frames) if index in wanted}


def _digest(image: Image.Image) -> str:
    digest = hashlib.sha256(repr(image.size).encode())
    rows = max(1, 2**20 // image.width)  # In strips, or a huge image would be copied whole.
    for top in range(0, image.height, rows):
        digest.update(image.crop((0, top, image.width, min(top + rows, image.height))).tobytes())
    return digest.hexdigest()


@cache
def _code_fingerprint() -> str:
    """Of all that decodes and screens, so that an improved screen looks at every file again."""
    here = Path(__file__)
    modules = [
        here,
        here.parents[1] / "core" / "thumbprint.py",
        *here.parents[1].glob("inputs/*.py"),
        *here.parents[1].glob("screen/*.py"),
    ]
    code = [module.read_text("utf-8") for module in sorted(modules)]
    return digest(PIL.__version__, numpy.__version__, code)
