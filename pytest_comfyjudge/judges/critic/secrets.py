"""A client's credentials, and keeping them out of whatever a server says."""

import base64
import os
import re
from collections.abc import Iterator
from typing import Any

from ...core.text import redact

KEY_VARIABLE = "COMFYJUDGE_LLM_KEY"
"""The key for `llm_server`. It is no setting, so that no command line or ini file holds it."""
_ATTRIBUTES = (
    "api_key",
    "auth_token",
    "access_token",
    "aws_access_key",
    "aws_secret_key",
    "aws_session_token",
)
_NAME = re.compile("auth|key|token|secret|password|cookie", re.IGNORECASE)
_SHORTEST = 8
"""Anything shorter is a local server's dummy key, and replacing it would mangle plain words."""


class Secrets:
    def __init__(self, client: Any) -> None:
        found = {each.strip() for each in _credentials(client) if isinstance(each, str)}
        self.values = sorted(found, key=lambda each: (-len(each), each))
        spellings = [_spellings(each) for each in self.values if len(each) >= _SHORTEST]
        self._pattern = re.compile("|".join(spellings) or "(?!)")

    def hide(self, value: Any) -> Any:
        """JSON data with every text redacted."""
        if isinstance(value, dict):
            return {name: self.hide(each) for name, each in value.items()}
        if isinstance(value, list):
            return [self.hide(each) for each in value]
        return redact(self._pattern.sub("[redacted]", value)) if isinstance(value, str) else value


def _credentials(client: Any) -> Iterator[object]:
    yield from (getattr(client, name, None) for name in _ATTRIBUTES)
    yield getattr(getattr(client, "credentials", None), "token", None)
    yield from map(os.environ.get, ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"))
    address = client.base_url
    if getattr(address, "userinfo", None):
        yield address.password or address.username
        yield base64.b64encode(f"{address.username}:{address.password}".encode()).decode()
    for table in ("default_headers", "default_query"):
        for name, value in getattr(client, table, {}).items():
            if isinstance(value, str) and _NAME.search(name):
                yield value.rpartition(" ")[2]  # Without a scheme such as Bearer.


def _spellings(secret: str) -> str:
    """An error may quote JSON, JSON within JSON or a URL, where any character can be escaped."""
    return "".join(
        rf"(?:\\{{0,4}}{re.escape(each)}|(?i:\\{{1,4}}u{ord(each):04x}|%{ord(each):02x}))"
        for each in secret
    )
