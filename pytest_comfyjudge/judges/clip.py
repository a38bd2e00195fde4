"""The clip judge: the cosine of the image's and the prompt's CLIP embeddings."""

from collections.abc import Sequence

from ..core.case import Case, Picture
from ..core.files import digest
from ..core.opinion import Advice
from ..prompts.syntax import mostly_non_latin
from ..settings.table import Settings
from .clip_scorer import ClipScorer, backbone, embeddings
from .contract import Abstain, Batch, Detail, NotApplicable, Scale
from .match import request_of
from .scorer import Measurement


class Clip(ClipScorer):
    name = "clip"
    # The top is CLIPScore's factor of 2.5, by which a cosine of 0.24 counts as 6 out of 10.
    scale = Scale("score_0_1", top=0.4, digits=3, threshold=Settings.clip_threshold, tolerance=0.02)
    needs_prompt = True
    guard_band = 0.007

    def advice(self, detail: Detail) -> Sequence[Advice]:
        evidence = f"its CLIP cosine with the prompt is {detail['score_0_1']:.3f}"
        return [Advice("off_prompt", evidence, "try another seed, or name the subject first")]

    def fingerprint(self, settings: Settings) -> str:
        return digest(backbone(settings).fingerprint(), settings.crop)[:16]

    def model_name(self, settings: Settings) -> str:
        return backbone(settings).name

    def text(self, case: Case) -> str:
        request = request_of(case)
        if mostly_non_latin(request.text):
            raise Abstain(
                "the prompt is mostly in a non-Latin script, and CLIP was trained on English"
            )
        if not request.english:
            raise Abstain("the prompt is not in English, and CLIP was trained on English")
        if not request.text and request.removed:
            raise Abstain("the prompt only takes something away, and CLIP cannot see an absence")
        if not request.text and request.edit:
            raise Abstain("the prompt changes a picture in a way that only its source can show")
        if not request.text:
            raise NotApplicable(
                "the prompt is all tags, weights or instructions, and describes nothing"
            )
        return request.text

    def measure(self, picture: Picture, text: str | None, batch: Batch, exact: bool) -> Measurement:
        vectors, exact = batch.shared(embeddings).of(picture, exact)
        cosines = (vectors * backbone(batch.settings).embed_text(text or "")).sum(axis=1)
        return Measurement(float(cosines.mean()), exact)
