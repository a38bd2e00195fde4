"""All that is known about one item that is to be judged."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import InputError
from .findings import Finding

if TYPE_CHECKING:
    from PIL import Image

PASSED_IN = "argument"
"""The source of a prompt that the caller gave."""
FROM_WORKFLOW = "the workflow"


@dataclass(frozen=True)
class Picture:
    """A still, or one sampled frame. Its pixels may be decoded only when they are asked for."""

    index: int
    size: tuple[int, int]
    digest: str
    """The same for the same pixels, whatever form they came in."""
    pixels: Callable[[], "Image.Image"]
    perceptual_hash: str = ""
    """Nearly the same for pictures that look alike."""
    time: float | None = None
    """The seconds from the start of a clip."""
    rgba: Callable[[], "Image.Image"] | None = None
    """The pixels before they were composited on white. None if none is transparent."""
    alpha_digest: str = ""
    """Of the alpha channel, which `digest` leaves out. Empty where there is no `rgba`."""
    has_alpha: bool = False
    """The input has an alpha channel, even if it is opaque all over."""
    paths: Sequence[Path] = ()
    """For a reference or a mask, the files that it came from. Their projects may forbid uploads."""

    def copy(self) -> "Image.Image":
        """Its pixels for the user's own code: with their alpha, and safe to draw on."""
        image = (self.rgba or self.pixels)()
        return image.convert("RGBA" if self.has_alpha else image.mode)


@dataclass
class Case:
    name: str
    paths: Sequence[Path] = ()
    """The files that it was read from."""
    prompt: str | None = None
    prompt_source: str | None = None
    negative: str | None = None
    """What the user says must not be there."""
    file_negative: str | None = None
    """The negative prompt of the workflow that ran, or of the file that gave the prompt."""
    no_prompt: InputError | None = None
    """Why the file gave no prompt."""
    pictures: list[Picture] = field(default_factory=list)
    """The still, or the frames of a clip that are judged."""
    frame_count: int = 1
    all_frames: Callable[[], Iterable["Image.Image"]] = tuple
    """Decodes every frame again, one at a time."""
    findings: list[Finding] = field(default_factory=list)
    references: Sequence[Picture] = ()
    """One for each of `pictures`; or, for a subject, all that show it."""
    masks: Sequence[Picture] = ()
    """One for each of `pictures`, grey, and white where the edit belongs."""
    statements: Sequence[str] = ()
    """What the user expects to be true of it."""
    origin: Mapping[str, Any] = field(default_factory=dict)
    """How it was made, as JSON data: the workflow, the seed, the run time."""
    problem: str | None = None
    """What keeps it from being judged."""

    @property
    def pixels(self) -> int:
        return sum(picture.size[0] * picture.size[1] for picture in self.pictures)
