"""The reference check: the same picture as a reference, or the same subject."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from ...core.case import Case, Picture
from ...core.errors import SettingError
from ...core.opinion import Opinion
from ...settings.table import Settings
from ..contract import Batch, Check, Detail, Model, Pending, Scale, Store
from .original import Finder, Original

if TYPE_CHECKING:
    from ...models.dino import Dino
    from .changes import Change


class Comparison(Check):
    """A check that lays each of a case's pictures over a reference of its own."""

    def explain(self, detail: Detail) -> Iterator[tuple[str, str]]:
        labels = {
            "measured": "measured",
            "where": "where",
            "nearest": "nearest",
            "reference": "file",
        }
        return ((label, detail[key]) for key, label in labels.items() if detail.get(key))

    def opinion(
        self, change: "Change | None", picture: Picture, reference: Original, **more: Any
    ) -> Opinion:
        details = {"reference": reference.name, "approved": reference.approved, **more}
        if change is None:
            return Opinion("good", details=details)
        details |= {
            "change": change.kind,
            "reasons": [change.story],
            "measured": change.measure,
            "where": "; ".join(region.in_pixels(picture.size) for region in change.regions),
            "regions": [region.box for region in change.regions],
        }
        return Opinion("bad", reasons=[change.story], details=details)


class Reference(Comparison):
    name = "reference"
    scale = Scale("score_0_1", top=1.0, threshold=Settings.subject_threshold)

    def asked(self, settings: Settings) -> bool:
        # With a mask, the mask check holds the look of all that was not to be edited.
        wanted = settings.keep == "subject" or not is_masked(settings)
        return wanted and settings.reference is not None

    def validate(self, settings: Settings) -> None:
        for name, value in (("keep", settings.keep), ("mask", settings.mask)):
            if value is not None and settings.reference is None:
                raise SettingError(f"{name} needs a reference to compare the image with")

    def models(self, settings: Settings) -> Sequence[Model]:
        return [_dino(settings)]

    def begin(self, case: Case, batch: Batch) -> Pending:
        if batch.settings.keep == "subject":
            return lambda: [self._subject(each, originals(case), batch) for each in case.pictures]
        pairs = list(zip(case.pictures, originals(case), strict=True))
        return lambda: [self._look(picture, reference, batch) for picture, reference in pairs]

    def notes(self, case: Case, settings: Settings) -> dict[str, str]:
        ours, theirs = case.pictures[0].size, case.references[0].size
        if settings.keep == "subject" or ours == theirs:
            return {}
        return {"other size": "it is {}x{}, and the reference {}x{}".format(*ours, *theirs)}

    def _look(self, picture: Picture, reference: Original, batch: Batch) -> Opinion:
        change = look_change(picture, reference, batch.settings, batch.cache)
        if change:
            other = "the approved picture" if reference.approved else "its reference"
            change = replace(change, story=f"unlike {other}: {change.story}")
        return self.opinion(change, picture, reference, keep="look")

    def _subject(self, picture: Picture, references: Sequence[Original], batch: Batch) -> Opinion:
        from . import subject

        model, threshold = _dino(batch.settings), batch.settings.subject_threshold
        ours, *theirs = (subject.view(p, model, batch.cache) for p in (picture, *references))
        each = subject.similarities(ours, theirs)
        score = round(min(max(sum(each) / len(each), 0.0), 1.0), 4)
        several = len(references) > 1
        details = {
            "keep": "subject",
            "score_0_1": score,
            "threshold": threshold,
            "model": model.name,
            "fingerprint": subject.fingerprint(model),
            "reference": references[each.index(max(each))].name,
            "subject_box": ours.box,
        }
        if several:
            details["nearest"] = f"{max(each):.2f}, of {len(references)} references"
        if score >= threshold:
            return Opinion("good", details=details)
        reason = (
            f"another subject than in its reference{'s' * several}: the similarity is "
            f"{self.scale.figure(score, threshold)}, and needs {self.scale.exact_figure(threshold)}"
        )
        return Opinion("bad", reasons=[reason], details=details)


def is_masked(settings: Settings) -> bool:
    """A marker's or a suite's mask is not for an approved picture, which is compared whole."""
    return settings.mask is not None and not isinstance(settings.reference, Finder)


def originals(case: Case) -> Sequence[Original]:
    return cast(Sequence[Original], case.references)


def look_change(
    picture: Picture, reference: Original, settings: Settings, cache: Store
) -> "Change | None":
    from .look import compare

    return compare(picture, reference, settings.look_tolerance, _dino(settings), cache)


def _dino(settings: Settings) -> "Dino":
    from ...models.dino import Dino

    return Dino.shared(settings.dino_model, settings.device, settings.venv_python)
