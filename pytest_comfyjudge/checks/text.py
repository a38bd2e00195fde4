"""The text check: strings that must be legible. Every letter counts; case and spacing do not."""

from collections.abc import Iterator, Sequence

from ..core.errors import JudgeError
from ..core.opinion import Opinion
from ..core.sample import Sample
from ..judges.contract import Batch, Check, Detail, Model
from ..judges.lettering import advice, is_written, nearest, quoted, read_lines, unreadable
from ..settings.table import Settings


class Text(Check):
    """Reads the picture with RapidOCR, and looks for each string of `text`."""

    name = "text"

    def asked(self, settings: Settings) -> bool:
        return bool(settings.text)

    def models(self, settings: Settings) -> Sequence[Model]:
        from ..models.ocr import OCR

        return [OCR]

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        from ..models.ocr import OCR

        lines = read_lines(sample.picture, batch)
        missing = [each for each in batch.settings.text if not is_written(each, lines)]
        for each in missing:
            if foreign := unreadable(each, OCR.alphabet()):
                raise JudgeError(f"{OCR.name} cannot read {quoted(foreign)}, in {quoted(each)}")
        reasons = [
            f"the text {quoted(each)} is not legible: "
            + (f"read {quoted(nearest(each, lines))}" if lines else "no text was read")
            for each in missing
        ]
        details = {
            "model": OCR.name,
            "wanted": batch.settings.text,
            "missing": missing,
            "read": [line.text for line in lines],
            "regions": [line.box for line in lines],
            "reasons": reasons,
        }
        tips = [*map(advice, missing, reasons)]
        return Opinion("bad" if missing else "good", reasons=reasons, details=details, advice=tips)

    def explain(self, detail: Detail) -> Iterator[tuple[str, str]]:
        if detail["missing"] and detail["read"]:
            yield "read", ", ".join(map(quoted, detail["read"]))
