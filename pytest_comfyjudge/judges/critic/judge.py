"""The critic's seat: the cache, requests in the background, and a reply's vote."""

import inspect
import os
import threading
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

from ...core.errors import JudgeError
from ...core.opinion import Opinion
from ...core.text import check_line, defect_line
from ...core.threads import background
from ...pipeline.cache import digest
from ...pipeline.cases import Subject
from ..contract import Pending, Sitting
from . import request


class Critic:
    needs_prompt = False

    def __init__(self, client: Any = None) -> None:
        """`client` is an SDK client, or a function that is asked for one when first needed."""
        self._provide: Callable[[], Any] = client if inspect.isfunction(client) else lambda: client

    @cached_property
    def _client(self) -> Any:
        return self._provide()

    def begin(self, subject: Subject, sitting: Sitting) -> Pending:
        settings = sitting.settings
        fingerprint = request.fingerprint(settings.model)
        # A local server answers to any model name, so its replies are filed under its address.
        address = self._client.base_url if self._client else os.environ.get("ANTHROPIC_BASE_URL")
        frames = [(picture.digest, picture.index) for picture in subject.pictures]
        key = digest(
            "llm", fingerprint, str(address or ""), frames, subject.prompt, settings.expect
        )

        stored = sitting.recall(key)
        answer: Callable[[], Any] = (
            (lambda: stored) if stored else self._start(subject, sitting, key)
        )
        return lambda: [opinion(answer(), fingerprint)] * len(subject.pictures)

    def _start(self, subject: Subject, sitting: Sitting, key: str) -> Callable[[], Any]:
        # Imported on the caller's thread: it takes seconds, which are no part of the deadline.
        from .connection import Line

        settings = sitting.settings
        line = Line(self._client or _default_client(), settings, sitting.accounts)

        def ask() -> Any:
            with sitting.requests:
                if sitting.adjourned.is_set():
                    raise JudgeError("the run was interrupted")
                deadline = time.monotonic() + settings.llm_timeout
                with sitting.cache.exclusive(key, settings.llm_timeout):
                    if answer := sitting.recall(key):  # Another worker has just paid for it.
                        return answer
                    answer = line.ask(request.content(subject, settings.expect), deadline)
                    sitting.cache.put(key, answer)
                    return answer

        return background(ask).result


_clients: dict[str, Any] = {}
_connecting = threading.Lock()


def _default_client() -> Any:
    """One client, and so one pool of connections, for as long as its variables stay the same."""
    from .connection import connect

    environment = digest([item for item in os.environ.items() if item[0].startswith("ANTHROPIC_")])
    with _connecting:
        if environment not in _clients:
            _clients[environment] = connect()
        return _clients[environment]


def opinion(answer: dict[str, Any], fingerprint: str) -> Opinion:
    """The facts in a reply outrank its own verdict, which can only make the vote worse."""
    unmet = [check_line(c) for c in answer["checks"] if c["essential"] and c["answer"] == "no"]
    major = [defect_line(defect) for defect in answer["defects"] if defect["severity"] == "major"]
    good = answer["verdict"] == "good" and not unmet and not major
    reasons = list(dict.fromkeys([*unmet, *major, *answer["reasons"]]))
    details = {
        "verdict": "good" if good else "bad",
        "score_0_10": answer["score"],
        "reasons": reasons,
        **{key: answer[key] for key in ("checks", "defects", "fix", "model")},
        "rubric": request.RUBRIC_VERSION,
        "fingerprint": fingerprint,
    }
    fix = [f"fix: {answer['fix']}"] if answer["fix"] and not good else []
    return Opinion("good" if good else "bad", answer["score"], reasons + fix, details)
