"""One image's requests: a deadline, bounded retries, and what each fault means for the run."""

import contextlib
import logging
import random
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, wait
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

from ...core.errors import JudgeError
from ...core.files import digest
from ...core.text import one_line
from ..contract import Batch
from . import reply
from .protocol import CUT_TO_FIT, Api, Request, Response
from .secrets import Secrets

log = logging.getLogger(__name__)
T = TypeVar("T")
ATTEMPTS = 3
FIRST_PAUSE = 0.5
PATIENCE = 10
"""An image waits for a rate limit up to this many times `llm_timeout`."""

_jitter = random.SystemRandom()  # The global generator may be seeded for the user's pipeline.
_REMEDIES = {
    401: "the key was refused; check {key}",
    402: "the account cannot pay; check its billing",
    403: "the key may not do this; check its permissions",
    404: "model {model!r} was not found; check the model setting, and {api.ADDRESS_HINT}",
}
_REFUSALS = {
    "schema": "output_config|(output|response)_format|structured.?output|json.?schema"
    "|PartnerModelFeatures",
    # Reasoning models take no temperature, and their limit by another name.
    "temperature": "temperature",
    "max_tokens": "(?=.*support).*max_tokens",
}
refused: defaultdict[str, set[str]] = defaultdict(set)
"""For each service, what this process has learnt to leave out."""


class _Fault(JudgeError):
    def __init__(self, message: str, *, final: bool = False, pause: float | None = None) -> None:
        super().__init__(message)
        self.final = final
        self.pause = pause
        """The least wait before another try. None when another try is of no use."""


class _AskAgain(Exception):
    """The answer has changed how or when to ask. It uses up no attempt."""


class Exchange:
    """For one image. A JudgeError that is no _Fault says nothing of the service."""

    def __init__(self, api: Api, client: Any, batch: Batch, paid: bool) -> None:
        self._api, self._client, self._paid = api, client, paid
        self._settings, self._budget, self._over = batch.settings, batch.budget, batch.over
        self._secrets = Secrets(client)
        self._service = digest(str(client.base_url), self._settings.model, self._secrets.values)
        self._deadline = self._waited = 0.0

    def ask(self, request: Request, statements: Sequence[str]) -> dict[str, Any]:
        """A complete, valid reply, or JudgeError."""
        self._deadline = time.monotonic() + self._settings.llm_timeout
        try:
            response = self._persist(request)
            answer = self._read(response, statements)
            if response.may_lack_pictures:
                self._check_that_it_saw(request, response.tokens[0])
        except _Fault as fault:
            message = self._safe(fault, 400)
            self._budget.settle(self._service, message, fault.final)
            raise JudgeError(message) from None
        self._budget.settle(self._service, None, False)
        return answer

    def _check_that_it_saw(self, request: Request, counted: int) -> None:
        """Pictures cost each model differently, but one that was read costs something."""
        self._deadline = time.monotonic() + self._settings.llm_timeout
        if self._persist(request.without_its_first_picture()).tokens[0] >= counted:
            raise JudgeError(CUT_TO_FIT)

    def _persist(self, request: Request) -> Response:
        attempt = 0
        while True:
            self._await_turn()
            try:
                response = self._send(request)
            except _AskAgain:
                continue
            except _Fault as fault:
                attempt += 1
                if fault.pause is None or attempt == ATTEMPTS:
                    raise
                pause = fault.pause or FIRST_PAUSE * 2 ** (attempt - 1)
                pause *= _jitter.uniform(1, 1.25)
                if time.monotonic() + pause >= self._deadline:
                    raise _Fault(f"{fault}; a retry would come after llm_timeout") from None
                log.info("%s; trying again in %.1f s", self._safe(fault, 400), pause)
                _sleep(pause, self._over)
            else:
                self._budget.add("input_tokens", response.tokens[0])
                self._budget.add("output_tokens", response.tokens[1])
                return response

    def _await_turn(self) -> None:
        if time.monotonic() >= self._deadline:
            raise self._too_late()
        while held := self._budget.admit(self._service, self._paid):
            if isinstance(held, str):
                raise JudgeError(held)
            self._waited += held
            if self._waited > PATIENCE * self._settings.llm_timeout:
                raise JudgeError(
                    f"HTTP 429: the rate limit holds this image back for over {PATIENCE} times "
                    f"llm_timeout={self._settings.llm_timeout:g} s"
                )
            log.info("waiting %.1f s for the rate limit", held)
            began = time.monotonic()
            _sleep(held + _jitter.uniform(0, min(held / 4, 2)), self._over)
            self._deadline += time.monotonic() - began

    def _send(self, request: Request) -> Response:
        # An SDK's timeout is per read and its retries obey any Retry-After, so neither can hold
        # a deadline. The request runs in a thread that is abandoned when the time is up.
        left = max(self._deadline - time.monotonic(), 0.001)
        sdk, without = self._api.sdk, frozenset(refused[self._service])
        # Forked children would share a connection left open, and read each other's replies.
        client = self._client.with_options(
            max_retries=0, timeout=left, default_headers={"Connection": "close"}
        )
        log.info("asking %s at %s", self._settings.model, self._safe(client.base_url, 200))
        sent = background(lambda: self._api.send(client, request, self._settings, without))
        if not wait([sent], timeout=left).done:
            raise self._too_late()
        self._secrets = Secrets(client)  # Some clients fetch a token only as they send.
        try:
            return sent.result()
        except sdk.APIStatusError as error:
            raise self._meaning(error, without) from None
        except sdk.APITimeoutError:
            raise self._too_late() from None
        except sdk.APIConnectionError as error:
            cause = error.__cause__ or error
            raise _Fault(f"cannot reach {self._client.base_url} ({cause})", pause=0) from None
        except Exception as error:  # The SDKs let broken JSON and their hosts' own errors through.
            raise _Fault(f"the request failed ({type(error).__name__}: {error})") from None

    def _meaning(self, error: Any, without: Collection[str]) -> Exception:
        status, headers = error.status_code, error.response.headers
        body, (said, out_of_money) = error.response.text, self._api.complaint(error)
        message = f"HTTP {status} ({self._safe(said or body, 200)})"
        for part, words in _REFUSALS.items() if status in (400, 422) else ():
            if part not in without and re.search(words, body[:2000], re.IGNORECASE):
                refused[self._service].add(part)
                return _AskAgain()
        if status in _REMEDIES:
            remedy = _REMEDIES[status].format(
                api=self._api, key=self._api.key_hint(self._client), model=self._settings.model
            )
            return _Fault(f"{message}: {remedy}", final=True)
        if out_of_money:
            return _Fault(f"{message}: the spend limit is reached", final=True)
        passing = status in (408, 409, 429) or status >= 500
        if not passing or headers.get("x-should-retry") == "false":
            return _Fault(message)
        if status == 429:
            self._budget.hold(self._service, message, _retry_after(headers) or 1.0)
            return _AskAgain()
        return _Fault(message, pause=_retry_after(headers))

    def _read(self, response: Response, statements: Sequence[str]) -> dict[str, Any]:
        if response.refused:
            raise JudgeError("the model refused to judge this image (stop reason: refusal)")
        if response.problem:
            raise _Fault(response.problem)
        try:
            answer = reply.parse(response.text, statements, self._secrets.hide)
        except JudgeError as error:
            raise _Fault(str(error)) from None
        return answer | {"model": self._safe(response.model or self._settings.model, 200)}

    def _too_late(self) -> _Fault:
        return _Fault(f"timed out: no reply within llm_timeout={self._settings.llm_timeout:g} s")

    def _safe(self, said: object, limit: int) -> str:
        return one_line(self._secrets.hide(str(said)), limit)


def _sleep(seconds: float, over: threading.Event) -> None:
    time.sleep(seconds)
    if over.is_set():
        raise JudgeError("the run was interrupted")


def _retry_after(headers: Mapping[str, str]) -> float:
    """In seconds, or 0 where the server does not say."""
    with contextlib.suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    given = headers.get("retry-after", "")
    with contextlib.suppress(ValueError):
        return max(0.0, float(given))
    with contextlib.suppress(ValueError):
        return max(0.0, parsedate_to_datetime(given).timestamp() - time.time())
    return 0.0


def background(work: Callable[[], T]) -> Future[T]:
    """Like an executor's `submit`, except that a hung request cannot keep Python from exiting."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="comfyjudge", daemon=True).start()
    return future
