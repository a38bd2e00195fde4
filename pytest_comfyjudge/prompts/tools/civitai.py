"""Civitai's upscales: the graph only enlarges a picture, whose settings are stored beside it."""

from ..fields import CONTAINERS, Fields
from ..found import EmbeddedPrompt
from .json_parameters import from_settings


def read(fields: Fields) -> EmbeddedPrompt | None:
    inside = (graph.get("extraMetadata") for graph in fields.objects("prompt", *CONTAINERS))
    for value in (*fields.texts("extrametadata"), *inside):
        data = fields.json(value) if isinstance(value, str) else value
        if isinstance(data, dict) and (prompt := from_settings(data, "Civitai")):
            return prompt
    return None
