"""An image made ready for the judges: decoded, screened, sampled, and given its prompt."""

from dataclasses import dataclass, field

from ..core.errors import AmbiguousPrompt, InputError, PromptNotFound
from ..core.findings import Finding
from ..inputs.sources import Source
from ..prompts.embedded import embedded_prompt
from ..prompts.syntax import check_prompt
from ..results.records import PASSED_IN
from ..settings.table import Settings
from .cache import Cache
from .screening import Picture, survey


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
        return sum(picture.size[0] * picture.size[1] for picture in self.pictures)


def examine(source: Source, name: str, prompt: object, settings: Settings, cache: Cache) -> Subject:
    subject = Subject(name, source)
    try:
        _find_prompt(subject, source, prompt)
        subject.frame_count = source.frame_count()
        subject.findings, subject.pictures = survey(source, subject.frame_count, settings, cache)
    except InputError as error:
        subject.problem = str(error)
    return subject


def _find_prompt(subject: Subject, source: Source, given: object) -> None:
    if given is not None:
        subject.prompt, subject.prompt_source = check_prompt(given), PASSED_IN
        return
    source.frame_count()  # An image past the limits is refused before its metadata is read.
    try:
        embedded = embedded_prompt(source)
    except (PromptNotFound, AmbiguousPrompt) as error:
        subject.no_prompt = error
    else:
        subject.prompt, subject.prompt_source = check_prompt(embedded.text), embedded.source
