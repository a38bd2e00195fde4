"""The critic, which is Claude or a vision model on the user's server: its cache and its vote."""

import atexit
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

from ...core.case import Case
from ...core.errors import JudgeError, NoKey
from ...core.files import digest
from ...core.opinion import Advice, Opinion
from ...core.sample import Sample
from ...core.text import count, redact
from ...settings.table import Settings
from ..contract import Batch, Detail, Scale, Voter
from .secrets import KEY_VARIABLE

if TYPE_CHECKING:
    from .protocol import Api

NOT_CACHED = (
    "The cache cannot be written, so the next run pays for the critic's answers again. "
    "Set cache_dir to a folder that can be written."
)


class Critic(Voter):
    name = "llm"
    scale = Scale(digits=1)
    remote = costly = whole_clip = True

    def state(self, settings: Settings) -> tuple[bool, str]:
        server = settings.llm_server
        with _api(None, server).connect(server) as client:
            address = str(client.base_url).rstrip("/")
        if server:
            return True, f"{settings.model} at {address}, by chat completions; it was not tried"
        if address.endswith("/v1"):
            return False, f"{address} ends in /v1, which the SDK adds itself; remove it"
        return True, f"{settings.model} at {address}; credentials are set, and were not tried"

    def explain(self, detail: Detail) -> Iterator[tuple[str, str]]:
        checks = detail["checks"]
        yield from (("check", check_line(check)) for check in checks if check["answer"] != "yes")
        if held := [check["statement"] for check in checks if check["answer"] == "yes"]:
            yield "check", f"{len(held)} of {count(len(checks), 'check')} hold: {'; '.join(held)}"
        yield from (("defect", defect_line(defect)) for defect in detail["defects"])
        if detail["fix"]:
            yield "fix", detail["fix"]

    def is_paid(self, batch: Batch) -> bool:
        """Raises JudgeError if it cannot be asked."""
        _connect(batch)
        return bool(batch.client() or not batch.settings.llm_server)

    def price(self, case: Case, batch: Batch) -> float:
        from . import protocol

        return (
            0.0 if batch.cache.get(self._key(case, batch)) else protocol.price(case, batch.settings)
        )

    def prepare(self, sample: Sample, batch: Batch) -> None:
        """Send the request now, so that it runs beside the local judges."""
        key = self._key(sample.case, batch)
        stored = batch.recall(key)
        answer = (lambda: stored) if stored else self._start(sample.case, batch, key)
        batch.shared(_answers)[sample] = answer

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        from . import protocol

        answer = batch.shared(_answers)[sample]()
        return opinion(answer, protocol.fingerprint(sample.case, batch.settings))

    def _key(self, case: Case, batch: Batch) -> str:
        from . import protocol

        client, fingerprint = batch.client(), protocol.fingerprint(case, batch.settings)
        # A local server answers to any model name, so its replies are filed under its address.
        address = client.base_url if client else batch.settings.llm_server
        address = address or os.environ.get("ANTHROPIC_BASE_URL", "")
        frames = [(picture.digest, picture.index) for picture in case.pictures]
        given = [(label, p.digest) for label, p in protocol.references(case, batch.settings)]
        return digest(
            self.name, fingerprint, str(address), frames, case.prompt, case.statements, *given
        )

    def _start(self, case: Case, batch: Batch, key: str) -> Callable[[], Any]:
        from . import protocol
        from .exchange import Exchange, background

        # The SDK is imported on the caller's thread: that takes seconds, no part of the deadline.
        exchange = Exchange(*_connect(batch), batch, self.is_paid(batch))
        settings, in_flight = batch.settings, batch.shared(_in_flight)

        def ask() -> Any:
            with in_flight, batch.cache.exclusive(key, settings.llm_timeout):
                if batch.over.is_set():
                    raise JudgeError("the run was interrupted")
                if answer := batch.recall(key):  # Another worker has just paid for it.
                    return answer
                answer = exchange.ask(protocol.build(case, settings), case.statements)
                kept = batch.cache.put(key, answer, paid=True)
                return answer if kept else answer | {"notices": [NOT_CACHED]}

        return background(ask).result


def _answers(settings: Settings) -> dict[Sample, Callable[[], Any]]:
    """For each sample of a batch, what waits for the critic's reply."""
    return {}


def _in_flight(settings: Settings) -> threading.Semaphore:
    return threading.Semaphore(settings.llm_concurrency)


def _api(client: Any, server: str | None) -> "Api":
    """A user's own client outranks `llm_server`."""
    if hasattr(client, "chat") if client else server:
        from . import chat

        return chat
    from . import messages

    return messages


def _connect(batch: Batch) -> tuple["Api", Any]:
    client, server = batch.client(), batch.settings.llm_server
    api = _api(client, server)
    client = client or _default_client(api, server, _variables())
    if isinstance(client, NoKey):
        raise NoKey(*client.args)
    return api, client


@cache
def _default_client(api: "Api", server: str | None, variables: str) -> Any:
    """One for as long as its variables stay the same, as a client is slow to build."""
    try:
        return api.connect(server)
    except NoKey as error:
        return NoKey(*error.args)


# A client that outlives its SDK's modules prints a traceback as Python exits.
atexit.register(_default_client.cache_clear)


def _variables() -> str:
    prefixes = ("ANTHROPIC_", "OPENAI_", "HOME", KEY_VARIABLE)
    return digest([item for item in os.environ.items() if item[0].startswith(prefixes)])


def opinion(answer: dict[str, Any], fingerprint: str) -> Opinion:
    """The facts in a reply outrank its own verdict, which can only make the vote worse."""
    from .protocol import RUBRIC_VERSION

    unmet = [check_line(c) for c in answer["checks"] if c["essential"] and c["answer"] == "no"]
    major = [defect_line(defect) for defect in answer["defects"] if defect["severity"] == "major"]
    good = answer["verdict"] == "good" and not unmet and not major
    reasons = list(dict.fromkeys([*unmet, *major, *answer["reasons"]]))
    details = {
        "verdict": "good" if good else "bad",
        "score_0_10": answer["score"],
        "reasons": reasons,
        **{key: answer[key] for key in ("checks", "defects", "fix")},
        "model": redact(answer["model"]),  # An older cache holds it as the server sent it.
        "rubric": RUBRIC_VERSION,
        "fingerprint": fingerprint,
        **({"notices": answer["notices"]} if "notices" in answer else {}),
    }
    fix = [f"fix: {answer['fix']}"] if answer["fix"] and not good else []
    return Opinion(
        "good" if good else "bad",
        answer["score"],
        reasons + fix,
        details,
        () if good else _advice(answer),
    )


def _advice(answer: Mapping[str, Any]) -> list[Advice]:
    """The reply has one fix, which is taken to be for its worst finding."""
    advice = [
        Advice("missing", check_line(check), "try another seed, or stress it in the prompt")
        for check in answer["checks"]
        if check["essential"] and check["answer"] == "no" and not check["expected"]
    ]
    advice += [
        Advice(defect["kind"], defect_line(defect), "try another seed")
        for severity in ("major", "moderate")
        for defect in answer["defects"]
        if defect["severity"] == severity
    ]
    evidence = [*answer["reasons"], "the critic voted bad"][0]
    first, *others = advice or [Advice("other", evidence, "try another seed")]
    return [replace(first, suggestion=answer["fix"] or first.suggestion), *others]


def check_line(check: Mapping[str, Any]) -> str:
    """One of the critic's checks that did not come out as yes."""
    wrong = "expected but not so" if check["expected"] else "not as prompted"
    note = f" ({check['note']})" if check["note"] else ""
    return f"{wrong if check['answer'] == 'no' else 'cannot tell'}: {check['statement']}{note}"


def defect_line(defect: Mapping[str, str]) -> str:
    place = f", {defect['place']}" if defect["place"] else ""
    description = f": {defect['description']}" if defect["description"] else ""
    return f"{defect['severity']} {defect['kind']} defect{place}{description}"
