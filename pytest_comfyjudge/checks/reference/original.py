"""Holding an image to a reference. Here is what a reference is, and `checks` has the judges.

`look` lays one picture over the other (`overlay`), measures how they differ (`mismatch`), and says
what that means (`changes`). `subject` compares what they show.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...core.case import Case, Picture
from ...judges.contract import Store


@dataclass(frozen=True, kw_only=True)
class Original(Picture):
    """A reference, or a mask."""

    name: str | None
    """Of its file."""
    approved: bool = False
    flattened: bool = False
    """It was stored on white, so what was transparent in it is not known."""


class Finder(ABC):
    """A `reference` that is chosen only once the image is known."""

    @abstractmethod
    def find(
        self, case: Case, place: tuple[int, int], read: Callable[[Path], Original], cache: Store
    ) -> list[Original]:
        """One for each of the case's pictures. `place` is its index, and the call's total."""
