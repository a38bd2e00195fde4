"""One job on the server: queueing it, waiting for it, and cancelling it."""

import logging
import signal
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Literal

from ..comfyui_graph.workflow import Workflow
from ..core.errors import WorkflowError
from .transport import REPLY_SECONDS, NoAnswer, NotConnected, Transport

logger = logging.getLogger(__name__)

OUTAGE_SECONDS = 15.0
"""How long a server may be silent while a job is on it."""
CANCEL_SECONDS = 5.0
_LONGEST_PAUSE = 0.5
_LISTED_ERRORS = 10

History = dict[str, Any]
Place = Literal["running", "pending"] | None

_ENDINGS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
_waiting: "set[QueuedJob]" = set()


class _Terminated(BaseException):
    """A signal that ends the process, with its number."""


@contextmanager
def cancelling_when_terminated() -> Iterator[None]:
    """Lets SIGTERM and SIGHUP end the process only once its jobs are cancelled, in every thread.

    A program's own handler is left alone, and only the main thread can set one.
    """

    def interrupt(number: int, _: object) -> None:
        raise _Terminated(number)

    in_main = threading.current_thread() is threading.main_thread()
    taken = [each for each in _ENDINGS if in_main and signal.getsignal(each) is signal.SIG_DFL]
    try:
        try:
            for each in taken:
                signal.signal(each, interrupt)
            yield
        finally:
            for each in taken:
                signal.signal(each, signal.SIG_DFL)
    except _Terminated as ending:
        if not taken:
            raise
        for job in list(_waiting):
            job.cancel()
        signal.raise_signal(ending.args[0])
        raise KeyboardInterrupt from None  # PID 1 in a container ignores the signal.


def check_history_route(transport: Transport) -> None:
    """Refuse a server that would run a job, perhaps for money, and never tell its result."""
    try:
        transport.get(f"/history/{uuid.uuid4()}", CANCEL_SECONDS)
    except NotConnected:
        raise
    except NoAnswer as error:  # A busy server may be slow to answer. It says nothing of the route.
        logger.info("going on, although %s", error)
    except WorkflowError as error:
        error.add_note(
            "Nothing was queued. A job's result is read from /history/{id}, which a self-hosted"
            " ComfyUI has and Comfy Cloud has not."
        )
        raise


class QueuedJob:
    def __init__(self, transport: Transport, workflow: Workflow, uncached: bool = False) -> None:
        """With `uncached`, the server does the work again even if it has the result."""
        # Our own id lets us cancel a job whose reply never came.
        self.id = str(uuid.uuid4())
        self._transport, self.workflow = transport, workflow.for_job(self.id[:8], uncached)
        self.seconds = 0.0
        """How long it ran, without its wait in the queue."""
        self.cached = False
        """Whether the server skipped some of the work, so that `seconds` is too short."""
        self._may_be_queued = False

    def run(self, timeout: float, queue_timeout: float) -> History:
        """The history of a job that succeeded. Whatever else ends the wait cancels the job."""
        with cancelling_when_terminated():
            _waiting.add(self)
            try:
                self._submit()
                history = self._wait(timeout, queue_timeout)
            except BaseException as error:
                if self._may_be_queued and not self.cancel() and isinstance(error, WorkflowError):
                    error.add_note(f"Job {self.id} could not be cancelled, if the server has it.")
                raise
            finally:
                _waiting.discard(self)
        self._check(history.get("status") or {})
        logger.info("job %s of %s ran for %.1f s", self.id, self.workflow.name, self.seconds)
        return history

    def _submit(self) -> None:
        self._may_be_queued = True
        # Some versions drop a cached node's outputs when there is no client_id.
        request = {"prompt": self.workflow.nodes, "prompt_id": self.id, "client_id": self.id}
        try:
            reply = self._transport.queue(request)
        except NotConnected:
            self._may_be_queued = False
            raise
        self._may_be_queued = not 300 <= reply.status < 500
        content = reply.json() or {}
        if reply.status == 400 and (content.get("error") or content.get("node_errors")):
            raise WorkflowError(self._refusal("ComfyUI refused the graph", content))
        # A server before 0.3.45 picks its own id.
        self.id = self._transport.content("/prompt", reply, needs=["prompt_id"])["prompt_id"]
        if content.get("node_errors"):
            raise WorkflowError(self._refusal("ComfyUI would run only some outputs", content))

    def _wait(self, timeout: float, queue_timeout: float) -> History:
        queued = time.monotonic()
        started: float | None = None
        silent_since: float | None = None
        while True:
            asked = time.monotonic()
            deadline = queued + queue_timeout if started is None else started + timeout
            seconds = min(REPLY_SECONDS, max(deadline - asked, CANCEL_SECONDS))
            try:
                history, place = self._state(seconds)
            except NoAnswer as error:
                logger.info("asking again about job %s: %s", self.id, error)
                silent_since = silent_since or time.monotonic()
                if time.monotonic() >= min(silent_since + OUTAGE_SECONDS, deadline):
                    raise WorkflowError(f"the job was lost or cut off: {error}") from None
            else:
                silent_since = None
                if history:
                    self.seconds = time.monotonic() - (started or queued)
                    return history
                if place is None:
                    self._may_be_queued = False
                    raise WorkflowError(
                        f"the job was lost: {self._transport.url} has it in neither its queue nor"
                        " its history, so it restarted or the job was deleted"
                    )
                if place == "running" and started is None:
                    started = asked
                elif asked >= deadline:
                    raise WorkflowError(
                        f"timed out after waiting {queue_timeout:g} s in the queue (queue_timeout)"
                        if started is None
                        else f"timed out after running for {timeout:g} s (server_timeout)"
                    )
            time.sleep(min(0.01 + (asked - queued) / 10, _LONGEST_PAUSE))

    def _state(self, seconds: float) -> tuple[History | None, Place]:
        def history() -> History | None:
            return self._transport.get(f"/history/{self.id}", seconds).get(self.id)

        if ended := history():
            return ended, None
        place = self._place(seconds)
        # The job may have ended between the two requests.
        return None if place else history(), place

    def _place(self, seconds: float) -> Place:
        queue = self._transport.get("/queue", seconds, needs=("queue_running", "queue_pending"))
        if any(job[1] == self.id for job in queue["queue_running"]):
            return "running"
        return "pending" if any(job[1] == self.id for job in queue["queue_pending"]) else None

    def cancel(self) -> bool:
        logger.info("cancelling job %s", self.id)
        with suppress(WorkflowError):
            self._transport.post("/queue", {"delete": [self.id]}, CANCEL_SECONDS)
            place = self._place(CANCEL_SECONDS)
            # A server before 0.3.57 ignores the id and stops whatever is running.
            if place == "running":
                stop = self._transport.post("/interrupt", {"prompt_id": self.id}, CANCEL_SECONDS)
                return stop.status == 200
            return place is None
        return False

    def _check(self, status: Mapping[str, Any]) -> None:
        events = dict(status.get("messages") or ())
        if status.get("status_str") == "success":
            skipped = (events.get("execution_cached") or {}).get("nodes") or ()
            self.cached = not self.workflow.working_nodes().isdisjoint(skipped)
            with suppress(LookupError, TypeError):
                ends = events["execution_start"], events["execution_success"]
                self.seconds = (ends[1]["timestamp"] - ends[0]["timestamp"]) / 1000
            return
        event = events.get("execution_error") or events.get("execution_interrupted")
        if not event:
            raise WorkflowError("the job did not succeed, and ComfyUI gave no cause")
        node = self.workflow.label(str(event.get("node_id")), event.get("node_type"))
        if "execution_error" not in events:
            raise WorkflowError(f"the job was interrupted on the server, at {node}")
        said = f"{event.get('exception_type')}: {event.get('exception_message')}"
        raise WorkflowError(f"{node} failed: {self._transport.quote(said, 600)}")

    def _refusal(self, heading: str, content: Mapping[str, Any]) -> str:
        causes = list(self._causes(content))
        if len(causes) > _LISTED_ERRORS:
            causes[_LISTED_ERRORS:] = [f"and {len(causes) - _LISTED_ERRORS} more"]
        return f"{heading}: " + "\n  ".join(causes)

    def _causes(self, content: Mapping[str, Any]) -> Iterator[str]:
        for key, node in (content.get("node_errors") or {}).items():
            label = self.workflow.label(key, node.get("class_type"))
            yield from (f"{label}: {self._words(error)}" for error in node.get("errors", ()))
        if content.get("error"):
            yield self._words(content["error"])

    def _words(self, error: object) -> str:
        if not isinstance(error, Mapping):
            return self._transport.quote(error)
        parts = (str(error[name]) for name in ("message", "details") if error.get(name))
        return self._transport.quote(": ".join(part.rstrip(".") for part in parts))
