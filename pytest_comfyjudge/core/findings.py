"""What the screen can find. Kept apart from it, so that naming a finding imports no numpy."""

from dataclasses import dataclass

from .advice import Advice

HARD = ("nan", "blank", "flat", "transparent", "noise")
ADVISORY = ("grid", "burnt", "dead", "blur", "flicker", "frozen")


@dataclass(frozen=True)
class Finding:
    name: str
    message: str
    frame: int | None = None
    """The index of the first frame that shows it. None for a still or a whole animation."""

    @property
    def hard(self) -> bool:
        """A hard finding makes the image bad; any other is only reported."""
        return self.name in HARD

    @property
    def advice(self) -> Advice:
        return Advice(self.name, self.message, "try another seed")
