"""InvokeAI up to version 2, where square brackets within the prompt hold the negative."""

import re
from collections.abc import Iterator

from ..fields import Fields, at
from ..found import EmbeddedPrompt, found

# The command as it would be typed again. The steps come first, and some versions omit the quotes.
_DREAM = re.compile(r'"(.*?)"(?= -\w|$)|([^!].*?) -s ?\d++ -[A-Z]', re.DOTALL)
_UNWANTED = re.compile(r"\[([^\[\]]*+)\]")


def read(fields: Fields) -> EmbeddedPrompt | None:
    positive: list[str] = []
    negative: list[str] = []
    for text, weight in list(_parts(fields)) or _command(fields):
        wanted, *others = _UNWANTED.split(text)
        if others:
            pieces = (piece.strip() for piece in (wanted, *others[1::2]))
            wanted = " ".join(filter(None, pieces)).strip(" ,")
        if weight:
            (positive if weight > 0 else negative).append(wanted.strip())
        negative += (piece.strip() for piece in others[::2])
    return found(positive, negative, "InvokeAI")


def _parts(fields: Fields) -> Iterator[tuple[str, float]]:
    for data in fields.objects("sd-metadata"):
        prompt = at(data, "image", "prompt")
        for part in prompt if isinstance(prompt, list) else [{"prompt": prompt}]:
            if isinstance(text := at(part, "prompt"), str) and text:
                weight = part.get("weight")
                yield text, weight if isinstance(weight, int | float) else 1


def _command(fields: Fields) -> list[tuple[str, float]]:
    commands = filter(None, map(_DREAM.match, fields.texts("dream")))
    return [(command[1] or command[2] or "", 1.0) for command in commands][:1]
