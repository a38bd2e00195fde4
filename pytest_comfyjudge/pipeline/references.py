"""The pictures that a call's images are checked against."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice, takewhile
from operator import eq
from pathlib import Path, PurePath

from cachetools import LRUCache, cached
from PIL import Image

from ..checks.reference.original import Finder, Original
from ..core.case import Case, Picture
from ..core.errors import InputError
from ..core.perceptual_hash import perceptual_hash
from ..core.text import count, nearby
from ..inputs import masks
from ..inputs.limits import is_media_name
from ..inputs.pixels import Frame
from ..inputs.source import PathSource, Source
from ..inputs.splitting import find_images, split
from ..settings.table import Settings
from .cache import Cache
from .screening import alpha_digest, pixel_digest, sampled

MOST_SUBJECT_PICTURES = 100
SUBJECT_SIDE = 1024
"""A subject's photographs are held no larger than this."""
HELD_PIXELS = 50_000_000
GAP_PIXELS = 12
"""A feathered mask's gap may be this much smaller than the source that was padded."""

Convert = Callable[[Frame, int, Source], Original]


class References:
    """The references and masks of one call, which has `total` images. It is thread-safe."""

    def __init__(self, settings: Settings, total: int, cache: Cache) -> None:
        self._settings, self._total, self._cache = settings, total, cache
        self._references = _Inputs("reference", settings.reference, split, total)
        self._masks = _Inputs("mask", settings.mask, masks.split_masks, total)
        self._lock = threading.Lock()

    def attach(self, case: Case, index: int) -> None:
        """Give the call's image at `index` its references and its masks. Raises InputError."""
        given, masked = self._settings.reference, self._settings.mask is not None
        if given is None:
            return
        if isinstance(given, Finder):
            case.references = given.find(case, (index, self._total), read_file, self._cache)
            return
        with self._lock:
            with _errors_about("reference"):
                if self._settings.keep == "subject" and not masked:
                    case.references = self._subject
                else:
                    case.references = self._references.paired(case, index, _as_reference)
            if masked:
                with _errors_about("mask"):
                    case.masks = self._masks.paired(case, index, _as_mask)
                    _check_masks(case)
                case.references = [*map(_padded, case.references, case.masks)]

    @cached_property
    def _subject(self) -> list[Original]:
        sources = self._references.sources
        if len(sources) > MOST_SUBJECT_PICTURES:
            given = count(len(sources), "picture")
            raise InputError(f"{given} of the subject; pass at most {MOST_SUBJECT_PICTURES}")
        frames = self._settings.frames
        return [p for s in sources for p in _read(s, sampled(s.frame_count(), frames), _as_subject)]


class _Inputs:
    """The references or the masks of a call."""

    def __init__(
        self, role: str, value: object, splitter: Callable[[object], list[Source]], total: int
    ) -> None:
        self._role, self._value, self._split, self._total = role, value, splitter, total
        self._in_folders: list[Source] = []
        self._last = lru_cache(1)(_read)

    @cached_property
    def sources(self) -> list[Source]:
        found = []
        for source in self._split(self._value):
            if source.path and os.path.isdir(source.path):  # noqa: PTH112  Path fails on a long name.
                inside = [_file(path) for path in find_images(source.path)]
                if not inside:
                    raise InputError(f"{nearby(source.path)}: the folder holds no image")
                found += inside
                self._in_folders += inside
            elif source.path and isinstance(source.original, Path):
                found.append(_file(source.path))
            else:
                found.append(source)
        return found

    def paired(self, case: Case, index: int, convert: Convert) -> list[Original]:
        """Read the reference or the mask that belongs to each of the case's pictures."""
        frames, sources = [picture.index for picture in case.pictures], self.sources
        if self._total == 1 and len(sources) == case.frame_count > 1:  # A clip's frames.
            return [_read(sources[frame], [0], convert)[0] for frame in frames]
        source = self._source_for(case, index)
        length = source.frame_count()
        if length not in (1, case.frame_count):
            lengths = f"{length:,} frames, and the image {count(case.frame_count, 'frame')}"
            raise InputError(f"{source.label}: it has {lengths}")
        wanted = frames if length > 1 else [0]
        found = self._last(source, tuple(wanted), convert)
        return found if length > 1 else found * len(frames)

    def _source_for(self, case: Case, index: int) -> Source:
        sources = self.sources
        if len(sources) == 1:
            return sources[0]
        if len(self._in_folders) == len(sources) and is_media_name(case.name):
            return _match_by_name(case.name, sources)
        if len(sources) == self._total:
            return sources[index]
        given = f"{count(len(sources), 'picture')} for {count(self._total, 'image')}"
        several = '; only keep="subject" takes several' * (self._role == "reference")
        raise InputError(f"{given}; pass one, or one for each image{several}")


def read_file(path: Path) -> Original:
    with _errors_about("reference"):
        return _read(_file(path), [0], _as_reference)[0]


def _file(path: Path) -> Source:
    source = PathSource(path)
    source.label = source.name = str(nearby(path))
    return source


def _match_by_name(name: str, sources: Sequence[Source]) -> Source:
    """The file whose path ends most like `name`, whatever its format."""

    def shared_parts(source: Source) -> int:
        parts = [PurePath(n).with_suffix("").parts[::-1] for n in (name, source.label)]
        return sum(takewhile(bool, map(eq, *parts)))

    best = max(map(shared_parts, sources))
    found = [source for source in sources if shared_parts(source) == best]
    if not best:
        raise InputError(f"the folder has no picture named like {PurePath(name).name}")
    exact = [source for source in found if PurePath(source.label).name == PurePath(name).name]
    if len(exact or found) > 1:
        raise InputError(f"both {found[0].label} and {found[1].label} are named like the image")
    return (exact or found)[0]


def _read(source: Source, wanted: Sequence[int], convert: Convert) -> list[Original]:
    """Decode these frames. A file is cached by its checksum, so a changed one is read again."""
    checksum = source.checksum()
    return (_decoded_once if checksum else _decoded)(source, wanted, convert, checksum)


def _decoded(
    source: Source, wanted: Sequence[int], convert: Convert, checksum: str | None
) -> list[Original]:
    frames = enumerate(islice(source.frames(), max(wanted) + 1))
    return [convert(frame, index, source) for index, frame in frames if index in wanted]


_decoded_once = cached(
    LRUCache[object, list[Original]](
        HELD_PIXELS, lambda held: sum(each.size[0] * each.size[1] for each in held)
    ),
    key=lambda source, wanted, *rest: (source.label, *source.locations(), *wanted, *rest),
    condition=threading.Condition(),
)(_decoded)


def _original(image: Image.Image, index: int, source: Source) -> Original:
    digest, paths = pixel_digest(image), source.locations()
    return Original(index, image.size, digest, lambda: image, name=source.name, paths=paths)


def _as_reference(frame: Frame, index: int, source: Source) -> Original:
    rgba = frame.rgba
    return replace(
        _original(frame.image, index, source),
        perceptual_hash=perceptual_hash(frame.image),
        rgba=(lambda: rgba) if rgba else None,
        alpha_digest=alpha_digest(frame),
        has_alpha=frame.has_alpha,
    )


def _as_subject(frame: Frame, index: int, source: Source) -> Original:
    frame.image.thumbnail((SUBJECT_SIDE, SUBJECT_SIDE))
    return replace(
        _original(frame.image, index, source), perceptual_hash=perceptual_hash(frame.image)
    )


def _as_mask(frame: Frame, index: int, source: Source) -> Original:
    return _original(masks.to_mask(frame, source.label), index, source)


def _padded(source: Picture, mask: Picture) -> Picture:
    """An outpaint's source may come without its border. It then belongs in the mask's gap."""
    if source.size == mask.size:
        return source
    gap = mask.pixels().point(lambda level: level < 240).getbbox() or (0, 0, 0, 0)
    spare = gap[2] - gap[0] - source.size[0], gap[3] - gap[1] - source.size[1]
    if gap == (0, 0, *mask.size) or max(map(abs, spare)) > GAP_PIXELS:
        return source
    canvas = Image.new("RGB", mask.size, "grey")
    canvas.paste(source.pixels(), (gap[0] + spare[0] // 2, gap[1] + spare[1] // 2))
    digest = pixel_digest(canvas)
    return replace(
        source, size=mask.size, digest=digest, pixels=lambda: canvas, rgba=None, alpha_digest=""
    )


def _check_masks(case: Case) -> None:
    mask, sizes = case.masks[0], (case.references[0].size, case.pictures[0].size)
    if all(masks.is_empty(each.pixels()) for each in case.masks):
        why = "nothing in it is white or transparent"
        if mask.size == masks.PLACEHOLDER_SIZE:
            why = "ComfyUI's LoadImage gives this 64x64 mask to a picture without transparency"
        raise InputError(f"it is empty: {why}")
    if mask.size not in sizes:
        raise InputError(
            "its size is {}x{}, and the reference's is {}x{}".format(*mask.size, *sizes[0])
        )


@contextmanager
def _errors_about(role: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"the {role} cannot be used: {error}") from None
