"""The clip judge: the cosine of the image's and the prompt's CLIP embeddings."""

from ..core.case import Case, Picture
from ..core.hashing import digest
from ..prompts.syntax import description, mostly_non_latin
from ..settings import kinds
from ..settings.option import Option
from ..settings.table import Settings
from .clip_scorer import CROP, MODEL, ClipScorer, backbone, embeddings
from .contract import Abstain, Batch, Scale
from .scorer import Measurement

THRESHOLD = Option(
    "clip_threshold",
    0.24,
    kinds.number(0, 1),
    "the lowest good CLIP cosine",
    presets={"relaxed": 0.18},
)


class Clip(ClipScorer):
    name = "clip"
    # The top is CLIPScore's factor of 2.5, by which a cosine of 0.24 counts as 6 out of 10.
    scale = Scale("score_0_1", top=0.4, digits=3, threshold=THRESHOLD, tolerance=0.02)
    options = (MODEL, CROP)
    needs_prompt = True
    guard_band = 0.005

    def fingerprint(self, settings: Settings) -> str:
        return digest(backbone(settings).fingerprint(), settings[CROP])[:16]

    def model_name(self, settings: Settings) -> str:
        return backbone(settings).name

    def text(self, case: Case) -> str:
        text = description(case.prompt or "")
        if not text:
            raise Abstain("the prompt is all tags and weights, and describes nothing")
        if mostly_non_latin(text):
            raise Abstain(
                "the prompt is mostly in a non-Latin script, and CLIP was trained on English"
            )
        return text

    def measure(self, picture: Picture, text: str | None, batch: Batch, exact: bool) -> Measurement:
        vectors, exact = batch.shared(embeddings).of(picture, exact)
        cosines = (vectors * backbone(batch.settings).embed_text(text or "")).sum(axis=1)
        return Measurement(float(cosines.mean()), exact)
