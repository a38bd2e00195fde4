"""Language models in a graph: which nodes they are, and which of their texts is the request.

What a prompt enhancer wrote is not saved, so the request that it was given stands for it.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from .graph import Node

_LANGUAGE_MODEL = re.compile(
    r"llm|llama|gpt|gemini|claude|qwenvl|chat|caption|enhanc|rewrit|translat|textgenerat"
    r"|promptgenerat|promptexpan|promptextend|promptupsampl|superprompt|magicprompt|contextir"
)
REQUEST_NAME = re.compile(
    r"(user_|input_|positive_)?(prompt|text|message)|user_input|text_input|prompt_text|query|string"
)
_INSTRUCTION = re.compile(
    r"\A\W*+(please )?(you are|your (task|job|role)|act as|write|describe|rewrite|expand|enhance"
    r"|improve|translate|caption|analy[sz]e|summari[sz]e|list|give|tell|provide|output|return"
    r"|what|step 1)\b|\bprompt(s|ing)?\b|system_prompt|<\|?(im_start|turn|start_of_turn)"
    r"|提示词|你是|\?\s*+\Z",
    re.IGNORECASE,
)
_PICTURE_INPUT = re.compile(r"image|video|frame")


class TextSpan(NamedTuple):
    """An input that holds typed text, from its character `start` on."""

    node: str
    name: str
    start: int = 0


class EnhancerRequest(str):
    """What a language model was asked to make a prompt of."""

    places: tuple[TextSpan, ...] = ()

    @classmethod
    def at(cls, places: Iterable[TextSpan], text: str) -> "EnhancerRequest":
        asked = cls(text)
        asked.places = tuple(dict.fromkeys(places))
        return asked


def is_language_model(node: Node) -> bool:
    """Whether the text that it gives is a language model's."""
    return bool(_LANGUAGE_MODEL.search(node.kind))


def is_instruction(text: str) -> bool:
    """Whether it speaks to a language model, rather than describing a picture."""
    return bool(_INSTRUCTION.search(text))


def request_start(text: str) -> int:
    """Where the request begins in a text such as "Expand this prompt: a fox"; 0 if nowhere."""
    before, _, after = text.rpartition(":")
    alone = before and after.strip() and "\n" not in after.strip() and not is_instruction(after)
    return len(text) - len(after.lstrip()) if alone and len(before) < 300 else 0


def takes_a_picture(llm: Node) -> bool:
    return any(map(_PICTURE_INPUT.search, llm.links()))
