"""Chat completions, as Ollama, llama.cpp, vLLM and LM Studio speak them."""

import base64
import os
from collections.abc import Collection
from typing import Any

import openai

from ...core.errors import JudgeError
from ...settings.table import Settings
from .protocol import CUT_TO_FIT, Request, Response, incomplete, tokens
from .reply import Reply
from .secrets import KEY_VARIABLE

sdk = openai
ADDRESS_HINT = "the path of the server's address, which is usually /v1"
OLLAMA_CONTEXT, OLLAMA_PICTURE_TOKENS = 4096, 768
_FULL = {2**power - spare for power in range(11, 19) for spare in (0, 1)}
"""What Ollama counts for a request that it cut short to fill its context."""


def connect(server: str | None) -> openai.OpenAI:
    """The address and the key are always given, or the SDK would use OpenAI's and the user's."""
    key = os.environ.get(KEY_VARIABLE, "").strip() or "none"
    if not server:
        raise JudgeError("llm_server is not set")
    if key.startswith("sk-ant-"):
        raise JudgeError(f"{KEY_VARIABLE} holds an Anthropic key, which llm_server is never sent")
    # The header is spelled out because one in OPENAI_CUSTOM_HEADERS would outrank `api_key`.
    headers = {"Authorization": f"Bearer {key}"}
    return openai.OpenAI(base_url=server, api_key=key, default_headers=headers)


def key_hint(client: Any) -> str:
    return KEY_VARIABLE


def send(client: Any, request: Request, settings: Settings, without: Collection[str]) -> Response:
    # This is the SDK's public way to a schema in the strict dialect.
    strict = openai.pydantic_function_tool(Reply)["function"]["parameters"]
    shape = {"name": "review", "schema": strict, "strict": True}
    options = {
        "temperature": None if "temperature" in without else 0,
        # Unless asked for, no limit is sent: vLLM refuses one that its context cannot hold.
        "max_completion_tokens" if "max_tokens" in without else "max_tokens": request.most_tokens,
        "response_format": (
            None if "schema" in without else {"type": "json_schema", "json_schema": shape}
        ),
    }
    completion = client.chat.completions.create(
        model=settings.model,
        messages=[
            {"role": "system", "content": request.system},
            {"role": "user", "content": [_part(part) for part in request.parts]},
        ],
        **{name: value for name, value in options.items() if value is not None},
    )
    usage, choices = getattr(completion, "usage", None), getattr(completion, "choices", None)
    spent = (tokens(usage, "prompt_tokens"), tokens(usage, "completion_tokens"))
    if not (isinstance(choices, list) and len(choices) == 1):
        problem = "the reply is malformed (it is no chat completion with one choice)"
        return Response(tokens=spent, problem=problem)
    ollama = getattr(completion, "system_fingerprint", None) == "fp_ollama"
    if ollama and spent[0] in _FULL:
        return Response(tokens=spent, problem=CUT_TO_FIT)
    message, stop = (getattr(choices[0], name, None) for name in ("message", "finish_reason"))
    return Response(
        _text(message),
        completion.model,
        spent,
        problem=None if stop == "stop" else incomplete(stop, stop == "length"),
        refused=stop == "content_filter" or bool(getattr(message, "refusal", None)),
        may_lack_pictures=_may_lack_pictures(request, spent[0], ollama),
    )


def complaint(error: Any) -> tuple[object, bool]:
    said = error.body.get("message") if isinstance(error.body, dict) else error.body
    return said, error.code == "insufficient_quota"


def _may_lack_pictures(request: Request, counted: int, ollama: bool) -> bool:
    """Ollama silently leaves out the first parts until the rest fit, also behind a proxy."""
    texts = [part for part in request.parts if isinstance(part, str)]
    words = len(request.system + "".join(texts)) / 3
    needed = words + OLLAMA_PICTURE_TOKENS * (len(request.parts) - len(texts))
    # A context that was filled until something had to go is far from empty.
    return needed > max(OLLAMA_CONTEXT, counted) and (ollama or counted > OLLAMA_CONTEXT / 2.5)


def _part(part: str | bytes) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    address = f"data:image/jpeg;base64,{base64.b64encode(part).decode()}"
    return {"type": "image_url", "image_url": {"url": address}}


def _text(message: object) -> str:
    content, *thoughts = (
        str(getattr(message, name, None) or "").strip()
        for name in ("content", "reasoning_content", "reasoning")
    )
    # LM Studio files a thinking model's JSON as its thoughts. A draft amid prose is no answer.
    return content or next((each for each in thoughts if each[:1] + each[-1:] == "{}"), "")
