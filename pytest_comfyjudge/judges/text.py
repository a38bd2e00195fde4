"""The text check: strings that must be legible in the image."""

from collections.abc import Iterator, Sequence

from ..core.case import Case, Picture
from ..core.errors import JudgeError
from ..core.hashing import digest
from ..core.opinion import Opinion
from ..core.text import one_line
from ..settings.table import Settings
from . import lettering
from .contract import Batch, Check, Detail, Model, Pending


class Text(Check):
    name = "text"

    def asked(self, settings: Settings) -> bool:
        return bool(settings.text)

    def models(self, settings: Settings) -> Sequence[Model]:
        from ..models.ocr import OCR

        return [OCR]

    def begin(self, case: Case, batch: Batch) -> Pending:
        return lambda: [_opinion(picture, batch) for picture in case.pictures]

    def explain(self, detail: Detail) -> Iterator[tuple[str, str]]:
        if detail["missing"] and detail["read"]:
            yield "read", ", ".join(map(_quoted, detail["read"]))


def _opinion(picture: Picture, batch: Batch) -> Opinion:
    from ..models.ocr import OCR, Line

    key = digest("text 1", OCR.name, picture.digest)
    if (stored := batch.recall(key)) is None:
        batch.cache.put(key, stored := OCR.read(picture.pixels()))
    lines = lettering.in_reading_order([Line(*line) for line in stored])
    missing = [each for each in batch.settings.text if not lettering.is_written(each, lines)]
    for each in missing:
        if foreign := lettering.unreadable(each, OCR.alphabet()):
            raise JudgeError(f"{OCR.name} cannot read {_quoted(foreign)}, in {_quoted(each)}")
    reasons = [
        f"the text {_quoted(each)} is not legible: "
        + (f"read {_quoted(lettering.nearest(each, lines))}" if lines else "no text was read")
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
    return Opinion("bad" if missing else "good", reasons=reasons, details=details)


def _quoted(text: str) -> str:
    return f'"{one_line(text, 120)}"'
