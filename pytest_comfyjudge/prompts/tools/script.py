"""What a script, or Easy Diffusion, stores under `prompt`, where ComfyUI keeps its graph."""

import re

from ..fields import Fields, resembles_graph
from ..found import EmbeddedPrompt, Unreadable, found
from . import a1111
from .json_parameters import from_settings

# Brackets alone do not make JSON: `{{best}}` and `[oil:ink:0.4]` are prompt syntax.
_JSON = re.compile(r'\s*+[{\[][\s{\[\]}]*+(?:"|$)')
_SENTENCE = re.compile(r':[\s\[]*+"[^"\s]++ [^"\s]++ [^"]')


def read(fields: Fields) -> EmbeddedPrompt | None:
    text = next(fields.texts("prompt"), "")
    negative: list[str | None] = [*fields.texts("negative_prompt")]
    if text.strip() == "null":
        return None
    if _JSON.match(text) or resembles_graph(text):
        data = fields.json(text)
        # Some models are prompted in JSON. A negative prompt beside it shows that this is one.
        if resembles_graph(text) or not negative:
            if data is None:
                raise Unreadable("its ComfyUI graph is damaged")
            if isinstance(data, dict) and (prompt := from_settings(data)):
                return prompt
            if resembles_graph(text) or not _SENTENCE.search(text):
                return None
    elif (parameters := a1111.parse(text)).marked:
        text, negative = parameters.positive, negative or [parameters.negative]
    return found([text], negative, "PNG prompt text")
