"""The aesthetic judge: LAION's V2 head on the unit-length CLIP embedding."""

from ..models.clip.head import get_head
from ..pipeline.cache import digest
from ..pipeline.cases import Subject
from .contract import Pending, Sitting
from .scorer import Measure

GUARD_BAND = 0.1


class Aesthetic:
    needs_prompt = False

    def begin(self, subject: Subject, sitting: Sitting) -> Pending:
        settings, backbone = sitting.settings, sitting.embeddings.backbone
        head = get_head(settings.aesthetic_head)
        head.check(backbone)
        measure = Measure(
            judge="aesthetic",
            of=lambda vectors: float(head.score(vectors, backbone).mean()),
            text=None,
            threshold=settings.threshold,
            guard_band=GUARD_BAND,
            key="score_0_10",
            scale=1.0,
            model=f"{head.name} on {backbone.name}",
            fingerprint=digest(backbone.fingerprint(), head.fingerprint(), settings.crop)[:16],
        )
        return measure.begin(subject, sitting)
