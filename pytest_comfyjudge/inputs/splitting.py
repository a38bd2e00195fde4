"""Whatever a pipeline hands over, or a folder holds, as a flat list of stills and clips."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Number
from pathlib import Path
from typing import Any

from PIL import Image, ImageSequence

from ..core.errors import InputError
from . import arrays
from .errors import Unusable, cause, file_label, shorten
from .limits import is_media_name
from .pillow_source import pillow_source
from .source import (
    ArraySource,
    BytesSource,
    PathSource,
    Refused,
    Rendered,
    RenderedSource,
    Source,
    StreamSource,
    Video,
    VideoSource,
)

_MAX_NESTING = 8
_ACCEPTED = "pass a path, bytes, a file object, a PIL image, an array, a tensor or a list of them"


def split(images: object) -> list[Source]:
    """One Source per still, animation or video. Opens no file and converts no pixels.

    Raises InputError if nothing is usable. One unusable item among others raises when it is read.
    """
    sources = _flatten(images, ())
    if all(isinstance(source, Refused) for source in sources):
        sources[0].frame_count()
    return sources


def _flatten(value: Any, parents: tuple[object, ...]) -> list[Source]:
    try:
        if isinstance(value, Video):
            return [_video(value, parents)]
        if sources := _as_pictures(value):
            return sources
        if len(parents) > _MAX_NESTING or any(value is parent for parent in parents):
            raise Unusable("it is nested too deeply")
        items = _items(value)
        for item in items:
            found = _flatten(item, (*parents, value))
            if not isinstance(items, Sequence):
                # A generator may refill one buffer, which would then show only its last picture.
                for source in found:
                    source.pin()
            sources += found
        if not sources:
            raise Unusable("the batch is empty")
        for source, flagged in zip(sources, _safety_flags(value), strict=False):
            source.filtered = bool(flagged)
    except Unusable as error:
        return [Refused(value, _describe(value), str(error))]
    return sources


def _video(video: Video, parents: tuple[object, ...]) -> Source:
    # A video pipeline returns a batch of videos, even when it made only one.
    clips = _clips(video.frames)
    if len(clips) > 1 and arrays.is_array(video.frames):
        raise Unusable(f"it holds {len(clips)} videos; pass the batch without Video")
    parts = _flatten([clip.frames for clip in clips], (*parents, video))
    if len(parts) == 1 and isinstance(parts[0], Refused):
        raise Unusable(parts[0].reason)
    return VideoSource(video, parts)


def _clips(frames: Any) -> list[Video]:
    """The videos in what diffusers calls `frames`: a batch of videos, or one video's frames."""
    first = frames[0] if isinstance(frames, list) and frames else None
    batched = _axes(frames) == 5 or _axes(first) == 4 or isinstance(first, list)
    return [Video(each) for each in (frames if batched else [frames])]


def _axes(value: Any) -> int:
    return len(value.shape) if arrays.is_array(value) else 0


def _safety_flags(result: Any) -> Iterable[object]:
    """For each image of a diffusers result, whether the safety checker replaced it."""
    if isinstance(result, tuple):
        return next(filter(_are_flags, result), ())
    fields = result if isinstance(result, Mapping) else getattr(result, "__dict__", {})
    flags = fields.get("nsfw_content_detected", fields.get("nsfw_detected"))
    return flags if isinstance(flags, Iterable) else ()


def _are_flags(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(f, bool) for f in value)


def _as_pictures(value: Any) -> list[Source]:
    """Nothing if the value is not itself an image or a batch."""
    if isinstance(value, str | os.PathLike):
        return [PathSource(value)]
    if isinstance(value, bytes | bytearray | memoryview):
        return [BytesSource(value)]
    if isinstance(value, Rendered):
        return [RenderedSource(value)]
    if isinstance(value, Image.Image):
        return [pillow_source(value)]
    if isinstance(value, ImageSequence.Iterator):
        # It yields one image over and over, moved to the next frame each time.
        return [pillow_source(value.im)]
    if arrays.is_array(value) and not _holds_objects(value) and _axes(value) != 5:
        pictures, channels_first = arrays.pictures(value)
        return [ArraySource(picture, channels_first) for picture in pictures]
    if callable(getattr(value, "read", None)):
        return [StreamSource(value)]
    return []


def _items(value: Any) -> Iterable[object]:
    if value is None:
        raise Unusable("there is no image; did the pipeline return its result?")
    if hasattr(value, "images"):
        return [value.images]
    if hasattr(value, "frames") or _axes(value) == 5:
        return _clips(getattr(value, "frames", value))
    if isinstance(value, Mapping):
        return [_from_mapping(value)]
    if isinstance(getattr(value, "result", None), tuple):
        return [value.result]
    if isinstance(value, set | frozenset):
        raise Unusable("a set has no order to report its images in; pass a sorted list")
    if not isinstance(value, Iterable):
        raise Unusable(f"this is not an image; {_ACCEPTED}")
    items = list(_image_outputs(value)) if isinstance(value, tuple) else value
    if isinstance(items, Sequence) and items and all(map(_starts_with_a_number, items)):
        raise Unusable(f"it holds numbers, not images; {_ACCEPTED}")
    return items


def _starts_with_a_number(item: object) -> bool:
    """Looks into nested lists too, so that `tensor.tolist()` is one refusal and not a million."""
    for _ in range(3):
        item = item[0] if isinstance(item, list) and item else item
    return isinstance(item, Number)


def _from_mapping(value: Mapping[Any, object]) -> object:
    if "samples" in value:
        raise Unusable(arrays.LATENT)
    if "frames" in value and "images" not in value:
        return _clips(value["frames"])
    # An output node returns {"ui": ..., "result": (...)}.
    for key in ("images", "result"):
        if key in value:
            return value[key]
    keys = shorten(", ".join(map(str, value))) or "none"
    raise Unusable(f"it has no 'images' key (keys: {keys}); {_ACCEPTED}")


def _image_outputs(outputs: tuple[Any, ...]) -> Iterator[object]:
    """A node's IMAGE outputs, without the masks, latents, numbers and text beside them."""
    batches = {tuple(o.shape[:3]) for o in outputs if _axes(o) == 4}
    # LoadImage gives a 64x64 mask to a picture without alpha.
    masks = {*batches, *(shape[1:] for shape in batches), (1, 64, 64), (64, 64)}
    from_pipeline = bool(batches) or (len(outputs) == 2 and isinstance(outputs[0], list))
    for output in outputs:
        if not from_pipeline:
            beside = False
        elif arrays.is_array(output):
            beside = bool(batches) and tuple(output.shape) in masks
        elif isinstance(output, str):
            beside = not is_media_name(output)
        else:
            latent = isinstance(output, dict) and "samples" in output
            beside = latent or isinstance(output, Number | None) or _are_flags(output)
        if not beside:
            yield output


def _holds_objects(array: Any) -> bool:
    """Such as a numpy array of paths."""
    return len(array.shape) == 1 and getattr(getattr(array, "dtype", None), "kind", "") in (
        "O",
        "U",
    )


def _describe(value: object) -> str:
    if isinstance(value, Video):
        return "Video"
    if arrays.is_array(value):
        return arrays.describe(value)
    return "None" if value is None else f"{type(value).__name__} object"


def find_images(folder: Path) -> list[Path]:
    """The pictures and clips in a folder and below it, those in unreadable formats included.

    Hidden files and folders are left out. Links are followed, and a file that can be reached in
    several ways is listed once: by its own name if that is in the folder.
    """
    root = Path(os.path.realpath(folder))
    # A link to a folder above this one is a loop too, and could lead through the whole disk.
    searched = set(map(str, root.parents))
    found: dict[str, Path] = {}
    plain, linked = [os.fspath(folder)], list[str]()
    while plain or linked:
        path = plain.pop() if plain else linked.pop(0)
        real = os.path.realpath(path)
        if not os.path.isdir(path) and path != os.fspath(folder):  # noqa: PTH112
            if is_media_name(path):
                found.setdefault(real, Path(path))
        elif real not in searched:
            searched.add(real)
            for entry in _entries(path):
                if entry.is_symlink():
                    linked.append(entry.path)
                elif entry.is_dir():
                    plain.append(entry.path)
                elif is_media_name(entry.name):
                    found.setdefault(os.path.join(real, entry.name), Path(entry))  # noqa: PTH118
    return sorted(found.values())


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            shown = [entry for entry in entries if not entry.name.startswith(".")]
    except OSError as error:
        # Passing over a folder in silence would leave its images unjudged.
        message = f"{file_label(folder)}: the folder cannot be read ({cause(error)})"
        raise InputError(message) from None
    return sorted(shown, key=lambda entry: entry.name)
