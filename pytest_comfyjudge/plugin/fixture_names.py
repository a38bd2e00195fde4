"""The name under which a class, module or session fixture's images are filed."""

from dataclasses import dataclass
from typing import Any

import pytest

from ..results.migrations import former_fixture_name


@dataclass(frozen=True)
class _Label:
    """One value of a parametrised fixture."""

    value: str
    """Itself, or its place in its list."""
    giver: str = ""
    """The test or class that gave it, where the list is not the fixture's own."""

    def __str__(self) -> str:
        return f"{self.value} of {self.giver}" if self.giver else self.value


class FixtureNames:
    """No two instances share a name, and none depends on the order or selection of tests."""

    def __init__(self) -> None:
        self._labels: dict[str, dict[str, _Label]] = {}
        """For each fixture, the parameters of it and of all that it depends on."""

    def of(
        self, fixturedef: pytest.FixtureDef[Any], request: Any, test: pytest.Item | None
    ) -> tuple[str, str]:
        """Its name, and the shorter one that it may have in a stored baseline."""
        fixture, scope = fixturedef.argname, request.node.nodeid
        labels = self._labels[fixture] = {
            name: label
            for needed in fixturedef.argnames
            for name, label in self._labels.get(needed, {}).items()
        }
        if hasattr(request, "param"):
            labels[fixture] = _label(fixturedef, request, test)

        defined = "" if fixturedef.baseid == "." else fixturedef.baseid
        place = scope or defined  # The session's own id is empty.
        home = "" if defined == place else f" from {defined or '.'}"
        instance = f"[{'-'.join(map(str, labels.values()))}]" if labels else ""
        return (
            f"{place}::<fixture {fixture}{instance}{home}>".removeprefix("::"),
            former_fixture_name(scope, fixture, [each.value for each in labels.values()]),
        )


def _label(fixturedef: pytest.FixtureDef[Any], request: Any, test: pytest.Item | None) -> _Label:
    if isinstance(request.param, str | int | float):
        return _Label(str(request.param))
    index = str(request.param_index)
    if test is None or any(request.param is each for each in fixturedef.params or ()):
        return _Label(index)
    # An index means nothing without its list, and each indirect parametrisation has its own.
    giver = test.nodeid
    for node, mark in test.iter_markers_with_node("parametrize"):
        names = mark.args[0] if mark.args else mark.kwargs["argnames"]
        listed = names.replace(",", " ").split() if isinstance(names, str) else names
        if fixturedef.argname in listed:
            giver = node.nodeid
            break
    return _Label(index, giver.partition("[")[0])
