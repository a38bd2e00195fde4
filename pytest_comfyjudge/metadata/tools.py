"""A reader for each tool other than ComfyUI. Each gives None for another tool's file."""

import re
from collections.abc import Iterator

from ..comfyui_graph.errors import Unreadable
from .parameters import a1111, draw_things, parse_parameters
from .reading import (
    CONTAINERS,
    EmbeddedPrompt,
    Fields,
    Json,
    at,
    found,
    resembles_graph,
)

# Brackets alone do not make JSON: `{{best}}` and `[oil:ink:0.4]` are prompt syntax.
_JSON = re.compile(r'\s*+[{\[][\s{\[\]}]*+(?:"|$)')
_SENTENCE = re.compile(r':[\s\[]*+"[^"\s]++ [^"\s]++ [^"]')

# In lower case, and with letters only.
_POSITIVE = ("prompt", "positiveprompt")
_NEGATIVE = ("negativeprompt", "negative")

# The command as it would be typed again. The steps come first, and some versions omit the quotes.
_DREAM = re.compile(r'"(.*?)"(?= -\w|$)|([^!].*?) -s ?\d++ -[A-Z]', re.DOTALL)
_UNWANTED = re.compile(r"\[([^\[\]]*+)\]")

_JOB = re.compile(r"Job ID: ?[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE)
# Phones turn two hyphens into a dash, which Midjourney accepts before a flag that it knows.
_FLAG = re.compile(r"(?<!\S)(?:--(?=[a-zA-Z])|\u2014(?=(?:ar|v|s|c|q|niji|stylize|chaos) \d))")
_OWN_FLAG = re.compile(r"\s--(?:ar \d+:\d|v \d|niji\b|stylize \d)")
_LINKS = re.compile(r"\A(?:\s*+<?https?://\S++)++")


def civitai(fields: Fields) -> EmbeddedPrompt | None:
    """An upscale's graph only enlarges a picture, whose settings are stored beside it."""
    inside = (graph.get("extraMetadata") for graph in fields.objects("prompt", *CONTAINERS))
    for value in (*fields.texts("extrametadata"), *inside):
        data = fields.json(value) if isinstance(value, str) else value
        if isinstance(data, dict) and (prompt := _from_settings(data, "Civitai")):
            return prompt
    return None


def novelai(fields: Fields) -> EmbeddedPrompt | None:
    """Settings as JSON in a comment, and the prompt again as the description."""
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


def script(fields: Fields) -> EmbeddedPrompt | None:
    """What a script, or Easy Diffusion, stores under `prompt`, where ComfyUI keeps its graph."""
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
            if isinstance(data, dict) and (prompt := _from_settings(data)):
                return prompt
            if resembles_graph(text) or not _SENTENCE.search(text):
                return None
    elif (parameters := parse_parameters(text)).marked:
        text, negative = parameters.positive, negative or [parameters.negative]
    return found([text], negative, "PNG prompt text")


def json_parameters(fields: Fields) -> EmbeddedPrompt | None:
    """One JSON object: SwarmUI, Fooocus, Ruined Fooocus, and InvokeAI 3 or later."""
    prompts = map(_from_settings, fields.objects(*CONTAINERS, "invokeai_metadata"))
    return next(filter(None, prompts), None)


def _from_settings(data: Json, source: str = "JSON parameters") -> EmbeddedPrompt | None:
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


def invokeai(fields: Fields) -> EmbeddedPrompt | None:
    """Up to version 2, where square brackets within the prompt hold the negative."""
    positive: list[str] = []
    negative: list[str] = []
    for text, weight in list(_weighted_parts(fields)) or _dream_command(fields):
        wanted, *others = _UNWANTED.split(text)
        if others:
            pieces = (piece.strip() for piece in (wanted, *others[1::2]))
            wanted = " ".join(filter(None, pieces)).strip(" ,")
        if weight:
            (positive if weight > 0 else negative).append(wanted.strip())
        negative += (piece.strip() for piece in others[::2])
    return found(positive, negative, "InvokeAI")


def _weighted_parts(fields: Fields) -> Iterator[tuple[str, float]]:
    for data in fields.objects("sd-metadata"):
        prompt = at(data, "image", "prompt")
        for part in prompt if isinstance(prompt, list) else [{"prompt": prompt}]:
            if isinstance(text := at(part, "prompt"), str) and text:
                weight = part.get("weight")
                yield text, weight if isinstance(weight, int | float) else 1


def _dream_command(fields: Fields) -> list[tuple[str, float]]:
    commands = filter(None, map(_DREAM.match, fields.texts("dream")))
    return [(command[1] or command[2] or "", 1.0) for command in commands][:1]


def midjourney(fields: Fields) -> EmbeddedPrompt | None:
    """A description with links to pictures, the prompt, its flags and the job's id."""
    for text in fields.texts("description", "comment"):
        command, *job = _JOB.split(text, 1)
        if (job or _OWN_FLAG.search(command)) and fields.json(text) is None:
            prompt, *flags = _FLAG.split(_LINKS.sub("", command))
            unwanted = (flag[3:].strip() for flag in flags if flag.startswith("no "))
            return found([prompt.strip()], unwanted, "Midjourney")
    return None


# A format that shows which tool wrote it comes before the general ones that would also fit it.
READERS = (civitai, novelai, draw_things, script, a1111, json_parameters, invokeai, midjourney)
