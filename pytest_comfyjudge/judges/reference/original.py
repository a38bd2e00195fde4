"""A reference, as the checks need it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.case import Case, Picture
from ..contract import Store

if TYPE_CHECKING:
    from PIL import Image


@dataclass(frozen=True, kw_only=True)
class Original(Picture):
    name: str | None
    """Of its file."""
    approved: bool = False
    opaque: "Image.Image | None" = None
    """If it has transparency: its colours without the alpha channel, as ComfyUI loads them."""


class Finder(ABC):
    """A `reference` that is chosen only once the image is known."""

    @abstractmethod
    def find(
        self, case: Case, place: tuple[int, int], read: Callable[[Path], Original], cache: Store
    ) -> list[Original]:
        """One for each of the case's pictures. `place` is its index, and the call's total."""
