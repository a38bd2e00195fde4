"""What a judge or a check is given."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from .case import Case, Picture

if TYPE_CHECKING:
    from PIL import Image


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """One picture to judge, with all that is known about it.

    For a clip there is one sample for each judged frame. Images are decoded when they are first
    read, and they are copies, so drawing on one changes nothing for another judge.

    Example:
        def corners_are_clear(sample):
            assert sample.image.getpixel((0, 0))[3] == 0, "the corner is not transparent"
    """

    case: Case
    """The whole item: its name, its origin, and every judged frame."""
    position: int = 0
    """Which of the case's judged frames this is. It is 0 for a still."""

    @property
    def picture(self) -> Picture:
        """Its size and hashes, and its pixels as RGB on white. They are shared: do not draw."""
        return self.case.pictures[self.position]

    @cached_property
    def image(self) -> "Image.Image":
        """The picture: RGBA where the input has alpha, and otherwise RGB."""
        return self.picture.copy()

    @property
    def prompt(self) -> str | None:
        """The prompt that was passed, or else the one in the file."""
        return self.case.prompt

    @property
    def negative(self) -> str | None:
        """The negative prompt that was passed, or else the one in the file."""
        return self.case.negative or self.case.file_negative

    @cached_property
    def reference(self) -> "Image.Image | None":
        """The reference for this frame, or the first of a subject's pictures."""
        references = self.case.references
        paired = len(references) == len(self.case.pictures)
        return references[self.position if paired else 0].copy() if references else None

    @cached_property
    def mask(self) -> "Image.Image | None":
        """A grey image that is white where the edit belongs."""
        return self.case.masks[self.position].copy() if self.case.masks else None

    @cached_property
    def frames(self) -> "list[Image.Image]":
        """Every frame of a clip, in order. A still has one."""
        if self.case.frame_count == 1:
            return [self.image]
        return [frame.copy() for frame in self.case.all_frames()]

    def identity(self) -> list[object] | None:
        """All that a judge can see in it, for a cache key. None for a clip, which is not hashed."""
        case = self.case
        if case.frame_count > 1:
            return None
        pictures = [[self.picture], case.references, case.masks]
        hashes = [[(p.digest, p.alpha_digest, p.has_alpha) for p in each] for each in pictures]
        return [hashes, self.prompt, self.negative]

    def __repr__(self) -> str:
        return f"<Sample of {self.case.name}>"


def samples_of(case: Case) -> list[Sample]:
    return [Sample(case, position) for position in range(len(case.pictures))]
