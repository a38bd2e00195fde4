"""What `improve` tried, and how it went."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .core.text import count
from .core.verdict import Verdict, standing

MOST_TRIES = 100


class NothingLeftToTry(Exception):
    """A `generate` function raises this to end the loop before its budget."""


@dataclass(frozen=True)
class Changed:
    """A `generate` function may return its image in this, to say what it changed for it."""

    image: object
    changes: Mapping[str, Any]
    """The new values by name, of all that differs from the first try."""
    graph: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Try:
    verdict: Verdict
    changes: Mapping[str, Any] = field(default_factory=dict)
    graph: Mapping[str, Any] | None = field(default=None, repr=False)

    def __bool__(self) -> bool:
        return bool(self.verdict)

    @property
    def changed(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.changes.items())

    def __str__(self) -> str:
        verdict = self.verdict
        outcome = f"{verdict.verdict}, {verdict.summary}" if verdict.ok else verdict.error
        problem = f" ({verdict.advice[0].problem})" if verdict.advice else ""
        return f"{self.changed}: " * bool(self.changes) + f"{outcome}{problem}"


@dataclass(frozen=True, repr=False)
class Improvement:
    """The result of `improve`: every try, in order. It is true if one of them was good."""

    tries: Sequence[Try]

    @property
    def kept(self) -> int:
        """The index of the best try. If several are equal, it is the first."""
        return min(range(len(self.tries)), key=lambda place: standing(self.tries[place].verdict))

    @property
    def best(self) -> Verdict:
        return self.tries[self.kept].verdict

    @property
    def graph(self) -> Mapping[str, Any] | None:
        """For a workflow, the graph of the best try."""
        return self.tries[self.kept].graph

    @property
    def summary(self) -> str:
        """One line that says whether the original was good, or only a changed version."""
        kept, last = self.tries[self.kept], self.tries[-1].verdict
        if self and not self.kept:
            return "good as it stands"
        if self:
            how = f" with {kept.changed}" if kept.changes else ""
            return f"bad as it stands, and good on try {self.kept + 1}{how}"
        if not last.ok:
            return f"try {len(self.tries)} could not be judged: {last.error}"
        tries = count(len(self.tries), "try", "tries")
        return f"no good image in {tries}; the best was try {self.kept + 1}"

    def __bool__(self) -> bool:
        return bool(self.best)

    def __repr__(self) -> str:
        return f"<Improvement: {self.summary}>"

    def __str__(self) -> str:
        tries = (f"  try {number}  {each}" for number, each in enumerate(self.tries, 1))
        return "\n".join([self.summary, *tries])
