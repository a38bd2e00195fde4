"""The prompt judge: the cosine of the image's and the prompt's CLIP embeddings."""

from ..core.vote import CLIP_SCALE
from ..pipeline.cache import digest
from ..pipeline.cases import Subject
from ..prompts.syntax import description, mostly_non_latin
from .contract import Pending, Sitting, abstain
from .scorer import Measure

GUARD_BAND = 0.005


class Alignment:
    needs_prompt = True

    def begin(self, subject: Subject, sitting: Sitting) -> Pending:
        text = description(subject.prompt or "")
        if not text:
            return abstain(subject, "the prompt is all tags and weights, and describes nothing")
        if mostly_non_latin(text):
            why = "the prompt is mostly in a non-Latin script, and CLIP was trained on English"
            return abstain(subject, why)
        settings, backbone = sitting.settings, sitting.embeddings.backbone
        measure = Measure(
            judge="clip",
            of=lambda vectors: float((vectors * backbone.embed_text(text)).sum(axis=1).mean()),
            text=text,
            threshold=settings.clip_threshold,
            guard_band=GUARD_BAND,
            key="score_0_1",
            scale=CLIP_SCALE,
            model=backbone.name,
            fingerprint=digest(backbone.fingerprint(), settings.crop)[:16],
        )
        return measure.begin(subject, sitting)
