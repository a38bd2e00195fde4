"""The connection to the API: one deadline, bounded retries, and what each fault means for the run.

This is the only importer of the SDK, and it is imported only when a request must be sent.
"""

import random
import time
from collections.abc import Sequence
from concurrent.futures import wait
from typing import Any

import anthropic

from ...core.errors import JudgeError
from ...core.hashing import digest
from ...core.text import one_line, redact
from ...core.threads import background
from ...settings.table import Settings
from ..contract import Budget
from . import reply, request
from .options import MODEL, TIMEOUT

ATTEMPTS = 3
FIRST_PAUSE = 0.5
MAX_TOKENS = 8192
"""Newer models always think, and their thinking counts against this."""

_jitter = random.SystemRandom()  # The global generator may be seeded for the user's pipeline.
_REMEDIES = {
    401: "the key was refused; check ANTHROPIC_API_KEY",
    402: "the account cannot pay; check its billing",
    403: "the key may not do this; check its permissions",
    404: "model {model!r} was not found; check the model setting, and that any "
    "ANTHROPIC_BASE_URL does not end in /v1",
}
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class _Fault(JudgeError):
    def __init__(self, message: str, *, final: bool = False, pause: float | None = None) -> None:
        super().__init__(message)
        self.final = final
        self.pause = pause
        """The least wait before another try. None when another try is of no use."""


def connect() -> anthropic.Anthropic:
    """The SDK's own client, with whatever credentials the SDK finds."""
    remedy = "set ANTHROPIC_API_KEY, or leave the critic out with skip_llm"
    try:
        client = anthropic.Anthropic()
    except anthropic.AnthropicError as error:
        raise JudgeError(redact(f"{error}; {remedy}")) from None
    if not (client.api_key or client.auth_token or client.credentials):
        client.close()
        raise JudgeError(f"no Anthropic credentials; {remedy}")
    return client


class Connection:
    def __init__(self, client: Any, settings: Settings, budget: Budget) -> None:
        self._client, self._settings, self._budget = client, settings, budget
        self._secrets = [
            getattr(client, name, None)
            for name in ("api_key", "auth_token", "access_token", "aws_secret_key")
        ]
        self._service = digest(str(client.base_url), settings[MODEL], str(self._secrets))

    def ask(
        self, content: Sequence[dict[str, Any]], statements: Sequence[str], deadline: float
    ) -> dict[str, Any]:
        """A complete, valid reply by `deadline` on the monotonic clock, or JudgeError."""
        try:
            answer = self._read(self._persist(content, deadline), statements)
        except _Fault as fault:
            message = one_line(redact(str(fault), *self._secrets), 400)
            self._budget.settle(self._service, message, fault.final)
            raise JudgeError(message) from None
        self._budget.settle(self._service, None, False)
        return answer

    def _persist(self, content: Sequence[dict[str, Any]], deadline: float) -> Any:
        attempt = 0
        while True:
            if time.monotonic() >= deadline:
                raise self._too_late()
            if refusal := self._budget.admit(self._service, self._settings.max_llm_calls):
                raise JudgeError(refusal)
            attempt += 1
            try:
                return self._send(content, deadline)
            except _Fault as fault:
                if fault.pause is None or attempt == ATTEMPTS:
                    raise
                pause = fault.pause or FIRST_PAUSE * 2 ** (attempt - 1)
                pause *= _jitter.uniform(1, 1.25)
                if time.monotonic() + pause >= deadline:
                    raise _Fault(f"{fault}; a retry would come after llm_timeout") from None
                time.sleep(pause)

    def _send(self, content: Sequence[dict[str, Any]], deadline: float) -> Any:
        # The SDK's timeout is per read and its retries obey any Retry-After, so neither can hold
        # a deadline. The request runs in a thread that is abandoned when the time is up.
        left = max(deadline - time.monotonic(), 0.001)
        client = self._client.with_options(max_retries=0, timeout=left)
        schema = anthropic.transform_schema(reply.Reply)
        sent = background(
            lambda: client.messages.create(
                model=self._settings[MODEL],
                max_tokens=MAX_TOKENS,
                system=request.rubric(),
                messages=[{"role": "user", "content": content}],
                output_config={"format": {"type": "json_schema", "schema": schema}},
            )
        )
        if not wait([sent], timeout=left).done:
            raise self._too_late()
        try:
            return sent.result()
        except anthropic.APIStatusError as error:
            raise self._status_fault(error) from None
        except anthropic.APITimeoutError:
            raise self._too_late() from None
        except anthropic.APIConnectionError as error:
            cause = error.__cause__ or error
            raise _Fault(f"cannot reach {self._client.base_url} ({cause})", pause=0) from None
        except Exception as error:  # The SDK lets broken JSON and its hosts' own errors through.
            raise _Fault(f"the request failed ({type(error).__name__}: {error})") from None

    def _too_late(self) -> _Fault:
        return _Fault(f"timed out: no reply within llm_timeout={self._settings[TIMEOUT]:g} s")

    def _status_fault(self, error: anthropic.APIStatusError) -> _Fault:
        status, headers = error.status_code, error.response.headers
        said = one_line(redact(str(error.api_message or error.message), *self._secrets), 200)
        message = f"HTTP {status} ({said})"
        if status in _REMEDIES:
            remedy = _REMEDIES[status].format(model=self._settings[MODEL])
            return _Fault(f"{message}: {remedy}", final=True)
        if "spend_limit" in (error.error_code or ""):
            return _Fault(f"{message}: the spend limit is reached", final=True)
        passing = status in (408, 409, 429) or status >= 500
        if not passing or headers.get("x-should-retry") == "false":
            return _Fault(message)
        milliseconds, seconds = headers.get("retry-after-ms"), headers.get("retry-after")
        return _Fault(message, pause=_number(milliseconds) / 1000 or _number(seconds))

    def _read(self, message: Any, statements: Sequence[str]) -> dict[str, Any]:
        """The SDK does not validate a reply: a proxy's HTML page arrives here as a string."""
        usage = getattr(message, "usage", None)
        self._budget.add("input_tokens", sum(_tokens(usage, name) for name in _INPUT_TOKENS))
        self._budget.add("output_tokens", _tokens(usage, "output_tokens"))

        blocks = getattr(message, "content", None)
        if not isinstance(blocks, list):
            raise _Fault("the reply is malformed (it is no Messages API message)")
        if message.stop_reason == "refusal":
            # Not a _Fault: it is about one image, and says nothing of the service.
            raise JudgeError("the model refused to judge this image (stop reason: refusal)")
        if message.stop_reason != "end_turn":
            raise _Fault(f"the reply is incomplete (stop reason: {message.stop_reason})")
        text = "".join(str(b.text) for b in blocks if getattr(b, "type", None) == "text")
        try:
            answer = reply.parse(redact(text, *self._secrets), statements)
        except JudgeError as error:
            raise _Fault(str(error)) from None
        return answer | {"model": str(message.model or self._settings[MODEL])}


def _number(header: str | None) -> float:
    try:
        return max(0.0, float(header or 0))
    except ValueError:  # Retry-After may also be a date.
        return 0.0


def _tokens(usage: object, name: str) -> int:
    value = getattr(usage, name, None)
    return value if isinstance(value, int) else 0
