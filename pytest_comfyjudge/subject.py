"""An image made ready for the judges: decoded, screened, sampled, and given its prompt."""

import hashlib
from dataclasses import dataclass, field

from PIL import Image

from .errors import AmbiguousPrompt, InputError, PromptNotFound
from .inputs.sources import Source
from .inputs.syntax import check_prompt
from .judges.findings import Finding
from .judges.screen import Screen
from .records import PASSED_IN
from .settings import Settings
from .voting import blockers


@dataclass(frozen=True)
class Picture:
    """A still, or one sampled frame."""

    image: Image.Image
    index: int
    digest: str
    """The same for the same pixels, whatever form they came in."""


@dataclass
class Subject:
    name: str
    source: Source | None = None
    prompt: str | None = None
    prompt_source: str | None = None
    no_prompt: InputError | None = None
    """Why the file gave no prompt."""
    pictures: list[Picture] = field(default_factory=list)
    frame_count: int = 1
    findings: list[Finding] = field(default_factory=list)
    problem: str | None = None
    """What keeps it from being judged."""

    @property
    def pixels(self) -> int:
        return sum(picture.image.width * picture.image.height for picture in self.pictures)


def sampled(frame_count: int, wanted: int) -> list[int]:
    """Evenly spaced frames that end on the last. In image-to-video the first is just the input."""
    wanted = min(wanted, frame_count)
    return [(step + 1) * frame_count // wanted - 1 for step in range(wanted)]


def examine(source: Source, name: str, prompt: object, settings: Settings) -> Subject:
    subject = Subject(name, source)
    try:
        _find_prompt(subject, source, prompt)
        _read_pixels(subject, source, settings)
    except InputError as error:
        subject.problem = str(error)
    return subject


def _find_prompt(subject: Subject, source: Source, given: object) -> None:
    if given is not None:
        subject.prompt, subject.prompt_source = check_prompt(given), PASSED_IN
        return
    source.frame_count()  # An image past the limits is refused before its metadata is read.
    try:
        embedded = source.embedded_prompt()
    except (PromptNotFound, AmbiguousPrompt) as error:
        subject.no_prompt = error
    else:
        subject.prompt, subject.prompt_source = check_prompt(embedded.text), embedded.source


def _read_pixels(subject: Subject, source: Source, settings: Settings) -> None:
    subject.frame_count = source.frame_count()
    wanted = sampled(subject.frame_count, settings.frames)
    screen = Screen(subject.frame_count)
    kept = {}
    for index, frame in enumerate(source.frames()):
        screen.look(frame)
        if index in wanted:
            kept[index] = frame.image
    subject.findings = screen.findings()

    # The reports show the frame that broke, which the sample may have missed.
    broken = next((f.frame for f in blockers(subject.findings, settings)), None)
    if broken is not None:
        frames = (frame.image for i, frame in enumerate(source.frames()) if i == broken)
        kept = {broken: kept.get(broken) or next(frames)}
    subject.pictures = [Picture(image, index, _digest(image)) for index, image in kept.items()]


def _digest(image: Image.Image) -> str:
    digest = hashlib.sha256(repr(image.size).encode())
    rows = max(1, 2**20 // image.width)  # In strips, or a huge image would be copied whole.
    for top in range(0, image.height, rows):
        digest.update(image.crop((0, top, image.width, min(top + rows, image.height))).tobytes())
    return digest.hexdigest()
