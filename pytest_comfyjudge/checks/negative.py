"""The negative check: things that must not be in the picture."""

import re
from collections.abc import Sequence

from ..core.errors import JudgeError
from ..core.opinion import Opinion
from ..core.sample import Sample
from ..judges.contract import Batch, Check, Model
from ..judges.match import advice_on
from ..judges.match.answers import chances_of, vlm
from ..judges.match.questions import has_unwanted
from ..prompts.lexicon import is_english
from ..prompts.request import things_named
from ..prompts.syntax import description
from ..settings.table import Settings

MOST_ITEMS = 48


class Negative(Check):
    """Asks the model of `match` about each comma-separated item of `negative`."""

    name = "negative"

    def asked(self, settings: Settings) -> bool:
        return bool(settings.negative)

    def models(self, settings: Settings) -> Sequence[Model]:
        return [vlm(settings)]

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        text = description(sample.case.negative or "").replace("_", " ")
        items = [each.strip() for each in re.split(r"[,;\n\uff0c]", text) if each.strip()]
        items = items or [sample.case.negative or ""]  # Such as an embedding's name alone.
        if len(items) > MOST_ITEMS:
            raise JudgeError(f"it lists {len(items)} things, and the limit is {MOST_ITEMS}")
        named = {
            item: things_named(item, exactly=True) if is_english(item) else [] for item in items
        }
        asked = {thing.words: has_unwanted(thing) for things in named.values() for thing in things}
        found = chances_of([*asked.values()], sample.picture, batch) if asked else []
        details = {
            "model": vlm(batch.settings).name,
            "unwanted": dict(zip(asked, found, strict=True)),
        }
        if advice := advice_on(details):
            reasons = [each.evidence for each in advice]
            return Opinion("bad", None, reasons, details | {"reasons": reasons}, advice)
        if unnamed := ", ".join(f'"{item}"' for item in named if not named[item]):
            raise JudgeError(
                "the model can look only for things that are named in English, and not for "
                f"{unnamed}; drop that from `negative`, or state it with `expect` for the critic"
            )
        return Opinion("good", details=details)
