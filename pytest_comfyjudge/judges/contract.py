"""The contract of every voter and check: it is given a `Sample`, and returns an `Opinion`.

A judge's file is imported in every pytest run, to check its settings. So it imports numpy,
Pillow, a model or an SDK only inside its functions.
"""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast

from ..core.case import Case
from ..core.opinion import Opinion
from ..core.sample import Sample
from ..settings.option import Option
from ..settings.table import Settings

log = logging.getLogger(__name__)
T = TypeVar("T")
Detail = Mapping[str, Any]
"""What a judge put in its opinion's `details`."""


class Abstain(Exception):
    """The judge cannot answer its question about this case. The message says why."""

    @property
    def opinion(self) -> Opinion:
        return Opinion(
            "skipped", reasons=[str(self)], details={"moot": isinstance(self, NotApplicable)}
        )


class NotApplicable(Abstain):
    """There is no question for the judge to answer, so a verdict lacks nothing without it."""


@dataclass(frozen=True)
class Scale:
    """How to read a judge's own number."""

    key: str = "score_0_10"
    """Its name in the judge's details."""
    top: float = 10.0
    """The value that counts as 10 in a verdict's score."""
    digits: int = 2
    threshold: Option[float] | None = None
    """The setting for the lowest good value. Without one, the judge decides its own vote."""
    tolerance: float | None = None
    """How far it may fall below a baseline, unless the user says otherwise."""

    def figure(self, value: float, limit: float | None = None) -> str:
        """Format a value, with more digits if rounding would carry it across `limit`."""
        digits = self.digits
        while (
            limit is not None and digits < 8 and (round(value, digits) >= limit) != (value >= limit)
        ):
            digits += 1
        return f"{value:.{digits}f}"

    def exact_figure(self, value: float) -> str:
        """A number that the user typed, in the usual digits unless that would change it."""
        usual = self.figure(value)
        return usual if float(usual) == value else f"{value:g}"


class Model(Protocol):
    def fetch(self) -> Path:
        """Where its weights are, downloaded if need be. Raises JudgeError."""

    def state(self) -> tuple[bool, str]:
        """Whether it is ready, and a line that says why. Downloads nothing."""


class Store(Protocol):
    """The cache, as a judge sees it. Values are JSON data."""

    def get(self, key: str) -> Any: ...

    def put(self, key: str, value: object, *, paid: bool = False) -> bool:
        """Gives False if the cache is on and could not be written."""

    def exclusive(self, key: str, timeout: float) -> AbstractContextManager[None]: ...


class Budget(Protocol):
    """A run's spending, as a judge sees it. `service` stands for one address, model and key."""

    def admit(self, service: str, paid: bool) -> str | float | None:
        """Count a request and return None, or return why not to send it, or seconds to wait."""

    def hold(self, service: str, fault: str, seconds: float) -> None:
        """Note a rate limit, which holds back every request to the service."""

    def settle(self, service: str, fault: str | None, final: bool) -> None:
        """Note how an image's requests ended. A `final` fault stops the service at once."""

    def add(self, counter: str, amount: int) -> None:
        """Add to one of the run's totals."""


@dataclass
class Batch:
    """What the judges share while they work through one group of cases."""

    settings: Settings
    cache: Store
    budget: Budget
    client: Callable[[], Any]
    """The user's own SDK client, or None."""
    critic: Callable[[Sample], Opinion] = field(default=lambda _: Opinion("skipped"))
    """The critic's opinion on a sample, for a check that builds on it."""
    over: threading.Event = field(default_factory=threading.Event)
    """Set once nobody waits for an answer any more, so that queued work is dropped."""
    _shared: dict[object, object] = field(default_factory=dict)

    def shared(self, make: Callable[[Settings], T]) -> T:
        """Call `make(settings)` once for this batch, as for embeddings that two judges read."""
        if make not in self._shared:
            self._shared[make] = make(self.settings)
        return cast(T, self._shared[make])

    def recall(self, key: str) -> Any:
        """Read the cache, and count a hit in the run's summary."""
        stored = self.cache.get(key)
        if stored is not None:
            log.debug("cache hit: %s", key)
            self.budget.add("cache_hits", 1)
        return stored


class BaseJudge:
    """A voter or a check. It keeps no state, and whatever it raises becomes a failed vote."""

    name: str
    scale = Scale()
    needs_prompt = False
    remote = False
    """It sends the image away, at a cost. `skip_llm` switches it off, and no baseline gates it."""
    costly = False
    """`rank --top` asks it only about the pictures that could be picked."""
    whole_clip = False
    """It is asked once about a clip, with its last judged frame, and that opinion holds for all."""

    def prepare(self, sample: Sample, batch: Batch) -> None:
        """Called for all of a batch's samples before any is evaluated, so work can be pooled."""

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        """Its opinion on one sample.

        The details of an opinion hold the score under the scale's key, and where there is one, the
        `threshold`, the `model` and a `fingerprint` that changes whenever the score might.
        """
        raise NotImplementedError

    def is_paid(self, batch: Batch) -> bool:
        return False

    def price(self, case: Case, batch: Batch) -> float:
        """An estimate in dollars, for a judge that is paid. Nothing if the cache has its answer."""
        return 0.0

    def validate(self, settings: Settings) -> None:
        """Raise SettingError if its settings contradict each other."""

    def models(self, settings: Settings) -> Sequence[Model]:
        """What `comfyjudge fetch` downloads for it."""
        return ()

    def state(self, settings: Settings) -> tuple[bool, str]:
        """What `comfyjudge doctor` says of it."""
        states = [model.state() for model in self.models(settings)]
        text = "; ".join(text for _, text in states) or "it needs no model"
        return all(ready for ready, _ in states), text

    def explain(self, detail: Detail) -> Iterator[tuple[str, str]]:
        """More lines for a failure's text, each with a label such as `defect`."""
        return iter(())

    def seen(self, size: tuple[int, int], settings: Settings) -> list[tuple[float, ...]] | None:
        """The parts of a picture that it looks at, if it crops: left, top, right, bottom shares."""
        return None

    def notes(self, case: Case, settings: Settings) -> Mapping[str, str]:
        """Caveats on its vote. A key is shown in the table, and its value in the reasons."""
        return {}


class Voter(BaseJudge):
    """A judge that gives an opinion, and can be outvoted."""

    threshold: float | None = None
    """The lowest good score of a user's judge. The `thresholds` setting overrides it."""

    def joins(self, settings: Settings) -> bool:
        """Whether these settings put it on any panel."""
        return False

    def least(self, settings: Settings) -> float | None:
        """The lowest good score. None for a judge that decides its own vote."""
        if self.scale.threshold:
            return settings[self.scale.threshold]
        return settings.thresholds.get(self.name, self.threshold)


class Check(BaseJudge):
    """A judge that states a fact. If the fact is false, the image is bad.

    The first reason of a bad opinion is the verdict's summary, so it must tell the story.
    Its settings are `Option` attributes of its class.
    """

    optional = False
    """The user did not ask for it, so if it cannot run the rest decide, and the summary says so."""

    def asked(self, settings: Settings) -> bool:
        """By default, whether any of its own settings is given."""
        options = (each for each in vars(type(self)).values() if isinstance(each, Option))
        return any(settings[option] != option.default for option in options)
