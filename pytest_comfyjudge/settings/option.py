"""One setting. Its keyword, marker, flag, variable and ini key all come from its declaration."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Generic, Literal, NoReturn, Self, TypeVar, cast, overload

from .kinds import SWITCH, Kind

T = TypeVar("T")


OPTIONS: "dict[str, Option[Any]]" = {}
"""Every setting by name, whether `Settings`, a check or a report format declares it."""


class Chosen:
    """What holds a value for each option. On any other object, an option is just itself."""


@dataclass(eq=False)
class Option(Generic[T]):
    """Declaring one as an attribute of any class makes it a setting, named like the attribute.

    `settings[option]` is its value. For those of `Settings` itself, so is `settings.name`.
    """

    default: T
    kind: Kind
    topic: str
    """Its heading in `--help`."""
    help: str
    _: KW_ONLY
    scope: Literal["call", "python", "run", "pytest"] = "call"
    """A `call` setting has every spelling, and a `python` one is only a keyword and a marker. A
    `run` one is neither of those. A `pytest` one is not on our own command line either."""
    presets: Mapping[str, T] = field(default_factory=dict)
    """Its value under each preset but `default`."""
    adds_up: bool = False
    """A test's own values join the suite's, which they must not switch off."""
    secret: bool = False
    """A bad value is not quoted back."""
    name: str = field(init=False)

    def __set_name__(self, _: type, name: str) -> None:
        self.name = name
        if OPTIONS.setdefault(name, self) is not self:
            raise TypeError(f"the setting {name!r} is declared twice")

    @overload
    def __get__(self, settings: Chosen, _: type) -> T: ...
    @overload
    def __get__(self, settings: object, _: type) -> Self: ...
    def __get__(self, settings: object, _: type) -> Self | T:
        if not isinstance(settings, Chosen):
            return self
        return cast(T, vars(settings).get(self.name, self.default))

    def __set__(self, settings: object, value: NoReturn) -> None:
        raise AttributeError(f"settings are read-only; pass {self.name}= to the call")

    def argument(self) -> dict[str, Any]:
        """The keywords that declare its flag to argparse or to pytest."""
        shown = f" (default: {self.default})" if self.default else ""
        declared: dict[str, Any] = {"default": None, "help": self.help + shown}
        if self.kind is SWITCH and self.default is None:  # True, false or unset.
            return declared | {"nargs": "?", "const": True, "metavar": "true|false"}
        if self.kind is SWITCH:
            return declared | {"action": "store_true"}
        action = "append" if self.kind.ini_type == "linelist" else "store"
        return declared | {"action": action, "metavar": self.kind.metavar}


def variable(name: str) -> str:
    return f"COMFYJUDGE_{name.upper()}"


def ini_key(name: str) -> str:
    return f"judge_{name}"


def flag(name: str, prefix: str = "--judge-") -> str:
    return prefix + name.replace("_", "-")
