"""A file that a generator made, held in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Rendered:
    """Taken wherever an image is, and reported under its name."""

    data: bytes = field(repr=False)
    name: str
    prompt: str | None = None
    """The prompt that made it. None leaves that to the file's metadata."""
    origin: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """How it was made, such as the workflow and the seed. The values are JSON's."""
    prompt_optional: bool = False
    """Its workflow has no text, so the judges that need none give its verdict."""
