"""The critic as a voter: the cache, requests in the background, and a reply's vote."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ...core.case import Case
from ...core.errors import JudgeError
from ...core.hashing import digest
from ...core.opinion import Opinion
from ...core.text import count
from ...core.threads import background
from ...settings.table import Settings
from ..contract import Batch, Detail, Pending, Scale, Voter
from .options import CONCURRENCY, MODEL, TIMEOUT


class Critic(Voter):
    name = "llm"
    group = "default"
    scale = Scale(digits=1)
    options = (MODEL, TIMEOUT, CONCURRENCY)
    remote = True
    answers_statements = True

    def state(self, settings: Settings) -> tuple[bool, str]:
        from .connection import connect

        with connect() as client:
            address = str(client.base_url).rstrip("/")
        if address.endswith("/v1"):
            return False, f"{address} ends in /v1, which the SDK adds itself; remove it"
        return True, f"{settings[MODEL]} at {address}; credentials are set, and were not tried"

    def explain(self, detail: Detail) -> Iterator[tuple[str, str]]:
        checks = detail["checks"]
        yield from (("check", check_line(check)) for check in checks if check["answer"] != "yes")
        if held := [check["statement"] for check in checks if check["answer"] == "yes"]:
            yield "check", f"{len(held)} of {count(len(checks), 'check')} hold: {'; '.join(held)}"
        yield from (("defect", defect_line(defect)) for defect in detail["defects"])
        if detail["fix"]:
            yield "fix", detail["fix"]

    def begin(self, case: Case, batch: Batch) -> Pending:
        from . import request

        client = batch.client()
        fingerprint = request.fingerprint(batch.settings[MODEL])
        # A local server answers to any model name, so its replies are filed under its address.
        address = client.base_url if client else os.environ.get("ANTHROPIC_BASE_URL")
        frames = [(picture.digest, picture.index) for picture in case.pictures]
        key = digest(
            self.name, fingerprint, str(address or ""), frames, case.prompt, case.statements
        )

        stored = batch.recall(key)
        answer: Callable[[], Any] = (lambda: stored) if stored else self._start(case, batch, key)
        return lambda: [opinion(answer(), fingerprint)] * len(case.pictures)

    def _start(self, case: Case, batch: Batch, key: str) -> Callable[[], Any]:
        # Imported on the caller's thread: it takes seconds, which are no part of the deadline.
        from . import request
        from .connection import Connection

        settings = batch.settings
        connection = Connection(batch.client() or _default_client(), settings, batch.budget)
        in_flight = batch.shared(_in_flight)

        def ask() -> Any:
            with in_flight:
                if batch.over.is_set():
                    raise JudgeError("the run was interrupted")
                deadline = time.monotonic() + settings[TIMEOUT]
                with batch.cache.exclusive(key, settings[TIMEOUT]):
                    if answer := batch.recall(key):  # Another worker has just paid for it.
                        return answer
                    answer = connection.ask(
                        request.content(case, case.statements), case.statements, deadline
                    )
                    batch.cache.put(key, answer)
                    return answer

        return background(ask).result


def _in_flight(settings: Settings) -> threading.Semaphore:
    return threading.Semaphore(settings[CONCURRENCY])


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
    from .request import RUBRIC_VERSION

    unmet = [check_line(c) for c in answer["checks"] if c["essential"] and c["answer"] == "no"]
    major = [defect_line(defect) for defect in answer["defects"] if defect["severity"] == "major"]
    good = answer["verdict"] == "good" and not unmet and not major
    reasons = list(dict.fromkeys([*unmet, *major, *answer["reasons"]]))
    details = {
        "verdict": "good" if good else "bad",
        "score_0_10": answer["score"],
        "reasons": reasons,
        **{key: answer[key] for key in ("checks", "defects", "fix", "model")},
        "rubric": RUBRIC_VERSION,
        "fingerprint": fingerprint,
    }
    fix = [f"fix: {answer['fix']}"] if answer["fix"] and not good else []
    return Opinion("good" if good else "bad", answer["score"], reasons + fix, details)


def check_line(check: Mapping[str, Any]) -> str:
    """One of the critic's checks that did not come out as yes."""
    wrong = "expected but not so" if check["expected"] else "not as prompted"
    note = f" ({check['note']})" if check["note"] else ""
    return f"{wrong if check['answer'] == 'no' else 'cannot tell'}: {check['statement']}{note}"


def defect_line(defect: Mapping[str, str]) -> str:
    return "{severity} {kind} defect, {place}: {description}".format_map(defect)
