"""A voter that reads a number off each picture and holds it against a threshold."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ..core.case import Case, Picture
from ..core.errors import JudgeError
from ..core.files import digest
from ..core.opinion import Advice, Opinion
from ..core.sample import Sample
from ..settings.table import Settings
from .contract import Batch, Detail, Voter


@dataclass(frozen=True)
class Measurement:
    value: float
    exact: bool = True
    """Whether it was computed in fp32."""
    details: Mapping[str, Any] = field(default_factory=dict)


class Scorer(Voter):
    """Adds the cache, and a second look in fp32 at a score near the threshold."""

    guard_band = 0.0
    """A fast score this near the threshold could lie on its other side in fp32."""

    def fingerprint(self, settings: Settings) -> str:
        raise NotImplementedError

    def model_name(self, settings: Settings) -> str:
        raise NotImplementedError

    def measure(self, picture: Picture, text: str | None, batch: Batch, exact: bool) -> Measurement:
        raise NotImplementedError

    def text(self, case: Case) -> str | None:
        """What the score depends on besides the picture."""
        return None

    def announce(self, picture: Picture, batch: Batch) -> None:
        """`measure` will be called for this picture, so it may join others in one pass."""

    def notices(self, settings: Settings) -> Sequence[str]:
        """What the user should hear of its models, such as a move to the CPU."""
        return ()

    def advice(self, detail: Detail) -> Sequence[Advice]:
        """What to try about a score below the threshold."""
        return ()

    def prepare(self, sample: Sample, batch: Batch) -> None:
        key = self._key(sample.picture, self.text(sample.case), self.fingerprint(batch.settings))
        if not _usable(batch.cache.get(key), batch.settings):
            self.announce(sample.picture, batch)

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        picture, settings = sample.picture, batch.settings
        text, fingerprint = self.text(sample.case), self.fingerprint(settings)
        key = self._key(picture, text, fingerprint)
        found = self._settled(picture, key, _usable(batch.recall(key), settings), text, batch)
        return self._opinion(found, fingerprint, settings)

    def _key(self, picture: Picture, text: str | None, fingerprint: str) -> str:
        alpha = [picture.alpha_digest] if picture.alpha_digest else []
        return digest(self.name, fingerprint, picture.digest, text, *alpha)

    def _threshold(self, settings: Settings) -> float:
        if (least := self.least(settings)) is None:
            raise JudgeError(f"it has no threshold; give it one, or set thresholds={self.name}=N")
        return least

    def _settled(
        self, picture: Picture, key: str, stored: Measurement | None, text: str | None, batch: Batch
    ) -> Measurement:
        settings = batch.settings
        found = stored or self.measure(picture, text, batch, settings.precision == "fp32")
        if not found.exact and abs(found.value - self._threshold(settings)) <= self.guard_band:
            found = self.measure(picture, text, batch, True)
        if not math.isfinite(found.value):
            raise JudgeError(
                "the score is NaN or infinite; "
                f"the weights of {self.model_name(settings)} are damaged"
            )
        if found is not stored:
            batch.cache.put(key, asdict(found))
        return found

    def _opinion(self, found: Measurement, fingerprint: str, settings: Settings) -> Opinion:
        scale, threshold = self.scale, self._threshold(settings)
        details = {
            scale.key: found.value,
            "threshold": threshold,
            "model": self.model_name(settings),
            "fingerprint": fingerprint,
            **found.details,
        }
        if notices := self.notices(settings):
            details["notices"] = list(notices)
        score = min(max(10 / scale.top * found.value, 0.0), 10.0)
        if found.value >= threshold:
            return Opinion("good", score, (), details)
        shown, needed = scale.figure(found.value, threshold), scale.exact_figure(threshold)
        reasons = [f"{self.name} score {shown} is below {needed}"]
        return Opinion("bad", score, reasons, details, self.advice(details))


def _usable(stored: Any, settings: Settings) -> Measurement | None:
    """The cache's score, if it is at a precision that this run accepts."""
    usable = stored and (stored["exact"] or settings.precision != "fp32")
    return Measurement(**stored) if usable else None
