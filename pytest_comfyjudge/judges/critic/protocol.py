"""What the critic is sent, and what it needs of the protocol that carries it."""

import io
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import Any, Protocol

from PIL import Image

from ...core.case import Case, Picture
from ...core.files import digest
from ...settings.table import Settings

RUBRIC_VERSION = 1
IMAGE_BYTES = 3_700_000
"""Under 5 MB as base64, which is the lowest limit among the API's hosts."""
REQUEST_BYTES = 12_000_000
QUALITY = 92
PATCH, TEXT_TOKENS, REPLY_TOKENS = 28, 1200, 350
DOLLARS_IN, DOLLARS_OUT = 5, 25
"""For a million tokens."""
CUT_TO_FIT = (
    "the server cut the request to fit its context, so the model did not see all the pictures; "
    "raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH=16384)"
)
MOST_REFERENCES = 4
"""A subject's folder may hold dozens, and each is paid for with every image."""
_ROLES: dict[str | None, str] = {
    "upscale": "Reference (the small input that was upscaled)",
    "structure": "Reference (a control map: the result follows its layout, not its look)",
    "first_frame": "Reference (the picture that the clip starts from)",
}


@dataclass(frozen=True)
class Request:
    system: str
    parts: Sequence[str | bytes]
    """Texts and JPEG files."""
    most_tokens: int | None = None
    """The longest reply."""

    def without_its_first_picture(self) -> "Request":
        """Sent only to have its tokens counted."""
        first = next(n for n, part in enumerate(self.parts) if isinstance(part, bytes))
        return replace(self, parts=[*self.parts[:first], *self.parts[first + 1 :]], most_tokens=16)


@dataclass(frozen=True)
class Response:
    text: str = ""
    model: object = None
    tokens: tuple[int, int] = (0, 0)
    """In and out."""
    problem: str | None = None
    """Why the text is of no use."""
    refused: bool = False
    may_lack_pictures: bool = False
    """The server could have left some out to fit its context."""


class Api(Protocol):
    """A module of this package. Importing one imports its SDK, which takes seconds."""

    ADDRESS_HINT: str

    def __hash__(self) -> int: ...

    @property
    def sdk(self) -> Any:
        """The two SDKs give their errors the same names."""

    def key_hint(self, client: Any) -> str:
        """Where the client's credentials came from, for a message that they were refused."""

    def connect(self, server: str | None) -> Any:
        """A client, or JudgeError. Sends nothing."""

    def send(
        self, client: Any, request: Request, settings: Settings, without: Collection[str]
    ) -> Response:
        """`without` names what the service refuses: `schema`, `temperature` or `max_tokens`.

        No SDK validates a reply: a proxy's HTML page comes back as a string.
        """

    def complaint(self, error: Any) -> tuple[object, bool]:
        """A status error's message, where it has the usual shape, and whether funds ran out."""


def tokens(usage: object, *names: str) -> int:
    return sum(count for name in names if isinstance(count := getattr(usage, name, None), int))


def incomplete(reason: object, at_the_limit: bool) -> str:
    remedy = "; raise llm_max_tokens, or the server's context length" if at_the_limit else ""
    return f"the reply is incomplete (stop reason: {reason}){remedy}"


@cache
def rubric(part: str = "") -> str:
    name = f"rubric-{RUBRIC_VERSION}{part}.txt"
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def fingerprint(case: Case, settings: Settings) -> str:
    return digest(settings.model, _system(case), settings.llm_image_size, QUALITY)[:16]


def references(case: Case, settings: Settings) -> list[tuple[str, Picture]]:
    """The pictures that come before the one to judge, each with its label."""
    if not case.references:
        return []
    return [
        *_labelled(_ROLES.get(settings.keep, "Reference"), case.references),
        *_labelled("Mask", case.masks),
    ]


def price(case: Case, settings: Settings) -> float:
    """An estimate in dollars, at the default model's prices."""
    tokens = TEXT_TOKENS
    for picture in (*case.pictures, *(picture for _, picture in references(case, settings))):
        scale = min(1.0, settings.llm_image_size / max(picture.size))
        tokens += math.prod(math.ceil(side * scale / PATCH) for side in picture.size)
    return (tokens * DOLLARS_IN + REPLY_TOKENS * DOLLARS_OUT) / 1e6


def build(case: Case, settings: Settings) -> Request:
    given = references(case, settings)
    most_bytes = min(IMAGE_BYTES, REQUEST_BYTES // (len(given) + len(case.pictures)))

    def jpeg(picture: Picture) -> bytes:
        return _jpeg(picture.pixels(), settings.llm_image_size, most_bytes)

    parts: list[str | bytes] = []
    for label, picture in given:
        parts += [label, jpeg(picture)]
    if given:
        parts.append("Result:")
    for picture in case.pictures:
        if case.frame_count > 1:
            when = "" if picture.time is None else f", at {picture.time:.2f} s"
            parts.append(f"Frame {picture.index + 1} of {case.frame_count}{when}:")
        parts.append(jpeg(picture))

    texts = [_fenced("prompt", case.prompt) if case.prompt else "There is no prompt."]
    if case.statements:
        numbered = "\n".join(f"{n}. {each}" for n, each in enumerate(case.statements, 1))
        texts.append(_fenced("statements", numbered))
    parts.append("\n\n".join(texts).encode(errors="replace").decode())
    return Request(_system(case), parts, settings.llm_max_tokens)


def _labelled(kind: str, pictures: Sequence[Picture]) -> list[tuple[str, Picture]]:
    # A clip's frames each have a reference, which is often the same one.
    distinct = list({picture.digest: picture for picture in pictures}.values())
    total = min(len(distinct), MOST_REFERENCES)
    return [
        (
            f"{kind} {n + 1} of {total}:" if total > 1 else f"{kind}:",
            distinct[n * len(distinct) // total],
        )
        for n in range(total)
    ]


def _system(case: Case) -> str:
    return rubric() + rubric("-references") if case.references else rubric()


def _fenced(kind: str, text: str) -> str:
    """The tag holds a hash of the text, so the text cannot contain the tag that would close it."""
    tag = f"{kind}-{digest(text)[:16]}"
    return f"<{tag}>\n{text}\n</{tag}>"


def _jpeg(image: Image.Image, longest_side: int, most_bytes: int) -> bytes:
    """Encoded from the pixels alone, so that no embedded workflow is uploaded."""
    scale = min(1.0, longest_side / max(image.size))
    while True:
        size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
        file = io.BytesIO()
        resized = image.resize(size, Image.Resampling.LANCZOS)
        resized.save(file, "JPEG", quality=QUALITY, subsampling=0)
        if file.tell() <= most_bytes:
            return file.getvalue()
        scale *= 0.8
