"""What a reader of prompts gives back: a prompt, or the reason why there is none."""

from collections.abc import Iterable
from dataclasses import dataclass

from .syntax import is_blank


@dataclass(frozen=True)
class EmbeddedPrompt:
    """A file's prompt. The texts are as they were typed, weights and tags included."""

    positive: tuple[str, ...]
    """Several when regions, characters, or a base model and a refiner each had their own."""
    negative: tuple[str, ...]
    source: str
    """Where it was found, such as `ComfyUI graph`, `A1111 parameters` or `lion.txt`."""

    @property
    def text(self) -> str:
        """The positive texts, one after another, as the judges get them."""
        return "\n".join(text.strip() for text in self.positive)


class Unreadable(Exception):
    """Why the file does not tell its prompt."""


class Undecided(Unreadable):
    def __init__(self, reason: str, candidates: Iterable[str]) -> None:
        super().__init__(reason)
        self.candidates = tuple(dict.fromkeys(text for text in candidates if text.strip()))


def found(
    positive: Iterable[object], negative: Iterable[object], source: str
) -> EmbeddedPrompt | None:
    """The prompt made of those values that are text; None if no positive one shows anything."""
    texts = tuple(text for text in positive if isinstance(text, str) and not is_blank(text))
    if not texts:
        return None
    return EmbeddedPrompt(texts, tuple(text for text in negative if isinstance(text, str)), source)
