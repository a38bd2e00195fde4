"""The caller's frames as one clip."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from .bounds import check_video_frames
from .frame import Frame
from .metadata import Metadata
from .source import Source
from .streams import Unusable
from .video import Video


class VideoSource(Source):
    def __init__(self, video: Video, parts: list[Source]) -> None:
        super().__init__(video, "Video")
        self._fps = video.fps
        self._parts = parts
        self.prompt, self.origin = parts[0].prompt, parts[0].origin
        self.prompt_optional = parts[0].prompt_optional

    def _pin(self) -> None:
        for part in self._parts:
            part.pin()

    def _count(self) -> int:
        check_video_frames(len(self._parts))
        count = 0
        for part in self._parts:
            with _naming(part, count):
                count += part._count()
            check_video_frames(count)
        return count

    def _frames(self) -> Iterator[Frame]:
        index = 0
        for part in self._parts:
            with _naming(part, index):
                for frame in part._frames():
                    yield replace(frame, time=index / float(self._fps)) if self._fps else frame
                    index += 1

    def _metadata(self) -> Metadata | None:
        with _naming(self._parts[0], 0):
            return self._parts[0]._metadata()


@contextmanager
def _naming(part: Source, index: int) -> Iterator[None]:
    try:
        yield
    except Unusable as trouble:
        raise Unusable(f"frame {index + 1} ({part.label}): {trouble}") from None
