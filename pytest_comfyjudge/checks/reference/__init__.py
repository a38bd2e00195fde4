"""The checks against a reference: the same picture, the same subject, an edit inside its mask."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from ...core.case import Case, Picture
from ...core.errors import SettingError
from ...core.opinion import Advice, Opinion
from ...core.sample import Sample
from ...judges.contract import Batch, Check, Detail, Model, Scale, Store
from ...settings.option import flag
from ...settings.table import Settings
from .original import Finder, Original

if TYPE_CHECKING:
    from ...models.dino import Dino
    from .changes import Change

_ADVICE = {
    ("region", "content"): (
        "changed",
        "use the reference's seed, model, sampler and prompt; in image-to-image, lower the denoise",
    ),
    ("zoom", "shift", "rotation", "mirror"): (
        "reframed",
        "look for a step that crops, pads, scales or flips, such as an edit model's own resize",
    ),
    ("shape", "size"): ("wrong_size", "check the latent's width and height, and each resize"),
    ("brightness", "colour", "channels"): (
        "recoloured",
        "check the VAE, the guidance and each colour conversion, or add a colour match",
    ),
    ("blur", "sharpness", "noise"): (
        "detail_changed",
        "check the steps, the VAE, the upscaler and the file's compression",
    ),
    ("alpha",): (
        "alpha_changed",
        "carry the alpha channel through, as with JoinImageWithAlpha, and save as PNG or WebP",
    ),
    ("unfilled",): (
        "unfilled",
        "check that the padding's mask reaches the sampler, with an inpainting model and denoise 1",
    ),
    ("unchanged",): (
        "unedited",
        "raise the denoise, and check that the mask reaches the sampler and is not inverted",
    ),
}
"""For each kind of change, the problem's word and what to try."""
_WIRING = ("shape", "size", "mirror", "alpha", "unfilled")
"""The kinds of change that come from how a workflow is wired, so that no seed avoids them."""
_LEAKED = "leaked", "paste the edit back onto the source, as with ImageCompositeMasked"


class PairedCheck(Check):
    """A check that compares each of a case's pictures with a reference of its own."""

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
            "measured": change.measure,
            "where": "; ".join(region.in_pixels(picture.size) for region in change.regions),
            "regions": [region.box for region in change.regions],
        }
        problem, suggestion = self.advise(change.kind)
        advice = [
            Advice(
                problem, change.description, suggestion, seed_can_help=change.kind not in _WIRING
            )
        ]
        if reference.approved:
            approve = f"if the change is meant, run with {flag('approve')}"
            advice.append(Advice("unapproved", change.description, approve))
        return Opinion("bad", reasons=[change.description], details=details, advice=advice)

    def advise(self, kind: str) -> tuple[str, str]:
        return next(advice for kinds, advice in _ADVICE.items() if kind in kinds)


class Reference(PairedCheck):
    """The image is the same picture as its reference, or shows the same subject."""

    name = "reference"
    scale = Scale("score_0_1", top=1.0, threshold=Settings.subject_threshold)

    def asked(self, settings: Settings) -> bool:
        # With a mask, the mask check compares everything outside it, so this one stays out.
        keep = settings.keep or "look"
        wanted = keep == "subject" or (keep == "look" and not _is_masked(settings))
        return wanted and settings.reference is not None

    def validate(self, settings: Settings) -> None:
        for name, value in (("keep", settings.keep), ("mask", settings.mask)):
            if value is not None and settings.reference is None:
                raise SettingError(f"{name} needs a reference to compare the image with")
        if settings.mask is not None and settings.keep not in (None, "look", "subject"):
            raise SettingError(f"a mask needs an edit's source, and keep={settings.keep} has none")

    def models(self, settings: Settings) -> Sequence[Model]:
        return [_dino(settings)]

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        originals = _originals(sample.case)
        if batch.settings.keep == "subject":
            return self._subject(sample.picture, originals, batch)
        return self._look(sample.picture, originals[sample.position], batch)

    def notes(self, case: Case, settings: Settings) -> dict[str, str]:
        picture, reference = case.pictures[0], _originals(case)[0]
        if settings.keep == "subject":
            copied = any(_near_copy_of(each, _originals(case)) for each in case.pictures)
            description = "it is a near copy of a reference, so its likeness shows nothing new"
            return {"near copy": description} if copied else {}
        if picture.size != reference.size:
            sizes = "it is {}x{}, and the reference {}x{}".format(*picture.size, *reference.size)
            return {"other size": sizes}
        if picture.rgba and reference.flattened:
            description = f"its transparency is not compared until {flag('approve')} stores it"
            return {"approved on white": description}
        return {}

    def _look(self, picture: Picture, reference: Original, batch: Batch) -> Opinion:
        change = look_change(picture, reference, batch.settings, batch.cache)
        if change:
            other = "the approved picture" if reference.approved else "its reference"
            change = replace(change, description=f"unlike {other}: {change.description}")
        return self.opinion(change, picture, reference, keep="look")

    def _subject(self, picture: Picture, references: Sequence[Original], batch: Batch) -> Opinion:
        from . import subject

        model, threshold = _dino(batch.settings), batch.settings.subject_threshold
        ours, *theirs = (subject.view(p, model, batch.cache) for p in (picture, *references))
        each = subject.similarities(ours, theirs)
        score = round(min(max(sum(each) / len(each), 0.0), 1.0), 4)
        several, copied = len(references) > 1, _near_copy_of(picture, references)
        details = {
            "keep": "subject",
            "score_0_1": score,
            "threshold": threshold,
            "model": model.name,
            "fingerprint": subject.fingerprint(model),
            "reference": references[each.index(max(each))].name,
            "subject_box": ours.box,
            "near_copy": copied is not None,
            "copy_of": copied and copied.name,
        }
        if several:
            details["nearest"] = f"{max(each):.2f}, of {len(references)} references"
        if score >= threshold:
            return Opinion("good", details=details)
        reason = (
            f"another subject than in its reference{'s' * several}: the similarity is "
            f"{self.scale.figure(score, threshold)}, and needs {self.scale.exact_figure(threshold)}"
        )
        suggestion = "raise the strength of the LoRA or the adapter, and use its trigger word"
        advice = [Advice("wrong_subject", reason, suggestion)]
        return Opinion("bad", reasons=[reason], details=details, advice=advice)


class Mask(PairedCheck):
    """An edit changes what its mask marks, and nothing else."""

    name = "mask"

    def asked(self, settings: Settings) -> bool:
        return _is_masked(settings)

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        from .edit import check_edit

        source, mask = _originals(sample.case)[sample.position], sample.case.masks[sample.position]
        change = check_edit(sample.picture, source, mask.pixels(), batch.settings.mask_tolerance)
        return self.opinion(change, sample.picture, source)

    def advise(self, kind: str) -> tuple[str, str]:
        # Pasting the edit back onto the source would not fix these.
        own = kind in ("unchanged", "zoom", "shift", "rotation", *_WIRING)
        return super().advise(kind) if own else _LEAKED


class KeepCheck(PairedCheck):
    """A check that `keep=` asks for by its name."""

    def asked(self, settings: Settings) -> bool:
        return settings.keep == self.name

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        reference = _originals(sample.case)[sample.position]
        details: dict[str, Any] = {"reference": reference.name}
        fault = self.find_fault(sample, reference, details)
        return Opinion.bad(fault, **details) if fault else Opinion("good", details=details)

    def find_fault(
        self, sample: Sample, reference: Picture, details: dict[str, Any]
    ) -> Advice | None:
        """Return what is wrong with the sample, if anything, and add its figures to `details`."""
        raise NotImplementedError


def _near_copy_of(picture: Picture, references: Sequence[Original]) -> Original | None:
    from ...core.perceptual_hash import near_copies

    places = near_copies(picture.perceptual_hash, [each.perceptual_hash for each in references])
    return references[places[0]] if places else None


def _is_masked(settings: Settings) -> bool:
    """An approved picture is compared whole, even if a marker or the suite sets a mask."""
    return settings.mask is not None and not isinstance(settings.reference, Finder)


def _originals(case: Case) -> Sequence[Original]:
    return cast(Sequence[Original], case.references)


def look_change(
    picture: Picture, reference: Original, settings: Settings, cache: Store
) -> "Change | None":
    from .look import compare

    return compare(picture, reference, settings.look_tolerance, _dino(settings), cache)


def _dino(settings: Settings) -> "Dino":
    from ...models.dino import Dino

    return Dino.shared(settings.dino_model, settings.device, settings.venv_python)
