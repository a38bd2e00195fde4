"""One setting. Its keyword, marker, flag, variable and ini key all come from here."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Generic, Literal, TypeVar

from .kinds import SWITCH, Kind

T = TypeVar("T")
Scope = Literal["call", "run", "pytest"]


@dataclass(frozen=True, eq=False)
class Option(Generic[T]):
    name: str
    default: T
    kind: Kind
    help: str
    _: KW_ONLY
    scope: Scope = "call"
    """A `run` setting is no keyword and no marker. A `pytest` one is not on our command line."""
    presets: Mapping[str, T] = field(default_factory=dict)
    """Its value under each preset but `default`."""
    adds_up: bool = False
    """A test's own values join the suite's, which they must not switch off."""
    secret: bool = False
    """A bad value is not quoted back."""

    def argument(self) -> dict[str, Any]:
        """The keywords that declare its flag to argparse or to pytest."""
        shown = f" (default: {self.default})" if self.default else ""
        declared: dict[str, Any] = {"default": None, "help": self.help + shown}
        if self.kind is SWITCH:
            return declared | {"action": "store_true"}
        action = "append" if self.kind.ini_type == "linelist" else "store"
        return declared | {"action": action, "metavar": self.kind.metavar}


def variable(name: str) -> str:
    return f"COMFYJUDGE_{name.upper()}"


def flag(name: str, prefix: str = "--judge-") -> str:
    return prefix + name.replace("_", "-")
