"""Anthropic's Messages API, which Bedrock and Vertex speak too."""

import base64
from collections.abc import Collection
from typing import Any

import anthropic

from ...core.errors import JudgeError, NoKey
from ...core.text import redact
from ...settings.table import Settings
from .protocol import Request, Response, incomplete, tokens
from .reply import Reply

sdk = anthropic
ADDRESS_HINT = "that any ANTHROPIC_BASE_URL does not end in /v1"
USUAL_MAX_TOKENS = 8192
"""Newer models always think, and their thinking counts against this."""
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def connect(server: str | None) -> anthropic.Anthropic:
    """With whatever address and credentials the SDK finds."""
    remedy = "set ANTHROPIC_API_KEY, or leave the critic out with skip_llm"
    try:
        client = anthropic.Anthropic()
    except anthropic.AnthropicError as error:
        raise JudgeError(redact(f"{error}; {remedy}")) from None
    if not (client.api_key or client.auth_token or client.credentials):
        client.close()
        raise NoKey(f"no Anthropic credentials; {remedy}")
    return client


def key_hint(client: Any) -> str:
    if getattr(client, "api_key", None):
        return "ANTHROPIC_API_KEY"
    if getattr(client, "auth_token", None):
        return "ANTHROPIC_AUTH_TOKEN; a subscription's OAuth token is not an API credential"
    return "the client's credentials, or the Anthropic profile in use"


def send(client: Any, request: Request, settings: Settings, without: Collection[str]) -> Response:
    shape = {"type": "json_schema", "schema": anthropic.transform_schema(Reply)}
    message = client.messages.create(
        model=settings.model,
        max_tokens=request.most_tokens or USUAL_MAX_TOKENS,
        system=request.system,
        messages=[{"role": "user", "content": [_block(part) for part in request.parts]}],
        **({"output_config": {"format": shape}} if "schema" not in without else {}),
    )
    usage, blocks = getattr(message, "usage", None), getattr(message, "content", None)
    spent = (tokens(usage, *_INPUT_TOKENS), tokens(usage, "output_tokens"))
    if not isinstance(blocks, list):
        problem = "the reply is malformed (it is no Messages API message)"
        return Response(tokens=spent, problem=problem)
    stop = message.stop_reason
    return Response(
        "".join(str(block.text) for block in blocks if getattr(block, "type", None) == "text"),
        message.model,
        spent,
        problem=None if stop == "end_turn" else incomplete(stop, stop == "max_tokens"),
        refused=stop == "refusal",
    )


def complaint(error: Any) -> tuple[object, bool]:
    return error.api_message, "spend_limit" in (error.error_code or "")


def _block(part: str | bytes) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    data = base64.b64encode(part).decode()
    return {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": data}}
