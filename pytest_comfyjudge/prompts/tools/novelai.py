"""NovelAI: settings as JSON in a comment, and the prompt again as the description."""

from ..fields import CONTAINERS, Fields, Json, at
from ..found import EmbeddedPrompt, found


def read(fields: Fields) -> EmbeddedPrompt | None:
    descriptions = list(fields.texts("description"))[:1]
    for data in fields.objects(*CONTAINERS):
        if "v4_prompt" in data or ("uc" in data and "c" not in data):
            # The first models left the prompt out of the settings.
            plain = [data["prompt"]] if "prompt" in data else descriptions
            negative = _captions(data, "v4_negative_prompt") or [data.get("uc")]
            return found(_captions(data, "v4_prompt") or plain, negative, "NovelAI")
    if any(software.startswith("NovelAI") for software in fields.texts("software")):
        return found(descriptions, (), "NovelAI")
    return None


def _captions(data: Json, key: str) -> list[object]:
    """The scene's text, then each character's."""
    characters = at(data, key, "caption", "char_captions")
    texts = [at(data, key, "caption", "base_caption")]
    if isinstance(characters, list):
        texts += (at(character, "char_caption") for character in characters)
    return [text for text in texts if text]
