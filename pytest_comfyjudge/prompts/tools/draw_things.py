"""Draw Things: XMP with settings as JSON in its comment, and as text in its description."""

import re

from ..fields import Fields
from ..found import EmbeddedPrompt, Unreadable, found

_SETTINGS = re.compile(r"^Steps: \d+, Sampler: [^,\n]*+, (?:Text )?Guidance(?: Scale)?: ", re.M)


def read(fields: Fields) -> EmbeddedPrompt | None:
    for data in fields.objects("comment"):
        if "c" in data and ("uc" in data or "sampler" in data):
            return found([data["c"]], [data.get("uc")], "Draw Things")
    for text in fields.texts("description"):
        if settings := _SETTINGS.search(text):
            positive, *negative = text[: settings.start()].rstrip().split("\n-")
            if len(negative) > 1:
                raise Unreadable("several lines of its description could start the negative prompt")
            return found([positive], negative, "Draw Things")
    return None


def is_description(text: str) -> bool:
    """It looks like A1111's text, but only a hyphen marks the negative prompt."""
    return "\n-" in text and "Negative prompt:" not in text and bool(_SETTINGS.search(text))
