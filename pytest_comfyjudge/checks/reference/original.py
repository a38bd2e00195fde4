"""Holding an image to a reference. Here is what a reference is, and `checks` has the judges.

`look` lays one picture over the other (`pair`), measures how they differ (`difference`), and says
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
    """A picture that the result is checked against: a reference, or a mask."""

    name: str | None
    """The name of its file, for messages."""
    approved: bool = False
    flattened: bool = False
    """It was stored on white, so what was transparent in it is not known."""


class Finder(ABC):
    """A `reference` that is chosen only once the image is known."""

    @abstractmethod
    def find(
        self, case: Case, place: tuple[int, int], read: Callable[[Path], Original], cache: Store
    ) -> list[Original]:
        """Return a reference for each of the case's pictures.

        `place` is the case's index in its call, and the number of cases in that call.
        """
