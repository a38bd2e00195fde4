"""Settings as one JSON object: SwarmUI, Fooocus, Ruined Fooocus, InvokeAI 3 and later."""

import re

from ..fields import CONTAINERS, Fields, Json, resembles_graph
from ..found import EmbeddedPrompt, found

# In lower case, and with letters only.
_POSITIVE = ("prompt", "positiveprompt")
_NEGATIVE = ("negativeprompt", "negative")


def read(fields: Fields) -> EmbeddedPrompt | None:
    prompts = map(from_settings, fields.objects(*CONTAINERS, "invokeai_metadata"))
    return next(filter(None, prompts), None)


def from_settings(data: Json, source: str = "JSON parameters") -> EmbeddedPrompt | None:
    if isinstance(inner := data.get("sui_image_params"), dict):
        data = inner
    texts = {
        re.sub("[^a-z]", "", key.lower()): value
        for key, value in data.items()
        if isinstance(value, str) and not resembles_graph(value)
    }
    positive, negative = (
        [texts[key] for key in keys if key in texts][:1] for keys in (_POSITIVE, _NEGATIVE)
    )
    return found(positive, negative, source)
