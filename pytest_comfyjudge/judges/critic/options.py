"""The critic's settings."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ...settings import kinds
from ...settings.option import Option

KEY_VARIABLE = "COMFYJUDGE_LLM_KEY"
"""The key for `llm_server`. It is no setting, so that no command line or ini file holds it."""


def _base_address(value: object, _: Path | None) -> str:
    wanted = "an address such as http://127.0.0.1:11434/v1"
    try:
        parts = urlsplit(str(value).strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or parts.query:
        raise ValueError(wanted)
    # Servers print their bare address, and their manuals the whole route.
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return parts._replace(path=path or "/v1", fragment="").geturl()


MODEL = Option("model", "claude-opus-4-8", kinds.TEXT, "the critic's model")
SERVER = Option[str | None](
    "llm_server",
    None,
    kinds.Kind(_base_address, "ADDRESS"),
    "ask this chat completions server, such as Ollama or vLLM, and not Claude",
    secret=True,
)
TIMEOUT = Option(
    "llm_timeout", 60.0, kinds.number(0.001, 86_400), "the critic's total seconds for one image"
)
CONCURRENCY = Option(
    "llm_concurrency", 4, kinds.integer(1, 64), "the most requests that one batch has in flight"
)
MAX_TOKENS = Option[int | None](
    "llm_max_tokens",
    None,
    kinds.integer(1, 1_000_000),
    "the longest reply (default: 8192, or a chat completions server's own limit)",
)
# Every current Claude model takes the default size. More pixels cost more tokens.
IMAGE_SIZE = Option(
    "llm_image_size", 1568, kinds.integer(64, 8000), "the longest side of what the critic is sent"
)
OPTIONS: tuple[Option[Any], ...] = (MODEL, SERVER, TIMEOUT, CONCURRENCY, MAX_TOKENS, IMAGE_SIZE)
