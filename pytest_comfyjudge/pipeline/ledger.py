"""One run's spending, and whether the critic may go on."""

import contextlib
import json
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ..core.files import write_atomically

PAID_CALLS = 200
"""What a run may spend unasked: about four dollars."""
PAID = "paid"
WHOLE_RUN = "run"
FAILURES_IN_A_ROW = 3
FIRST_PAUSE, LONGEST_PAUSE = 15.0, 300.0
"""Seconds until a stopped service is tried again. Each further failure doubles them."""
MOST_PAUSES = 8
LONGEST_LIMIT = 600.0
"""A rate limit lasts once it needs more pauses or seconds than these, with no reply between."""

Caps = Mapping[str, int | None]
"""The accounts that a request is charged to, each with its cap."""


@dataclass
class Usage:
    llm_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_hits: int = 0


@dataclass
class LedgerState:
    """JSON data. The dicts after `calls` are keyed by service: one address, model and key."""

    usage: dict[str, int] = field(default_factory=dict)
    terms: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For the children of each process that runs tests, the settings that bind them now."""
    calls: dict[str, int] = field(default_factory=dict)
    failures: dict[str, int] = field(default_factory=dict)
    stopped: dict[str, tuple[float, str]] = field(default_factory=dict)
    held_until: dict[str, float] = field(default_factory=dict)
    pauses: dict[str, list[float]] = field(default_factory=dict)
    """Those that a rate limit has caused since the last reply."""

    def admit(self, service: str, caps: Caps) -> str | float | None:
        now = time.monotonic()
        until, why = self.stopped.get(service, (-math.inf, None))
        if now < until:
            return why
        for account, cap in caps.items():
            if cap is not None and self.spent(account) >= cap:
                if account == PAID:
                    return f"a run makes {cap} paid calls unasked; its max_llm_calls allows more"
                return f"max_llm_calls={cap} is used up"
        if now < self.held_until.get(service, now):
            return self.held_until[service] - now
        self.calls |= {account: self.spent(account) + 1 for account in caps}
        self.add("llm_calls", 1)
        return None

    def hold(self, service: str, fault: str, seconds: float) -> None:
        now, pauses = time.monotonic(), self.pauses.setdefault(service, [])
        until = self.held_until.get(service, now)
        if pauses and now < until:  # Requests that were in flight together met one limit.
            pauses[-1] += max(now + seconds - until, 0)
        else:
            # A server that has asked for too short a pause three times gets longer ones.
            seconds = max(seconds, min(seconds * 2 ** (len(pauses) - 2), 60))
            pauses.append(seconds)
        if len(pauses) > MOST_PAUSES or sum(pauses) > LONGEST_LIMIT:
            self._stop(service, f"{fault}; the rate limit lasts", LONGEST_PAUSE)
            pauses.clear()
        else:
            self.held_until[service] = max(until, now + seconds)

    def settle(self, service: str, fault: str | None, final: bool) -> None:
        failures = self.failures[service] = self.failures.get(service, 0) + 1 if fault else 0
        if not fault:
            self.pauses.pop(service, None)
        elif final:
            self._stop(service, fault, LONGEST_PAUSE)
        elif failures >= FAILURES_IN_A_ROW:
            rest = min(FIRST_PAUSE * 2 ** min(failures - FAILURES_IN_A_ROW, 10), LONGEST_PAUSE)
            self._stop(service, f"{fault}; {FAILURES_IN_A_ROW} failures in a row", rest)

    def add(self, counter: str, amount: int) -> None:
        self.usage[counter] = self.usage.get(counter, 0) + amount

    def spent(self, account: str) -> int:
        return self.calls.get(account, 0)

    def bind(self, family: str, terms: dict[str, Any]) -> None:
        self.terms[family] = terms

    def _stop(self, service: str, why: str, rest: float) -> None:
        self.stopped[service] = time.monotonic() + rest, f"{why}, so calls are paused"


class Ledger:
    """The ledger of a run that has one process."""

    def __init__(self) -> None:
        self._state, self._lock = LedgerState(), threading.Lock()

    def enter(self, entry: Callable[..., Any], *arguments: Any) -> Any:
        """Call a method of `LedgerState`, under a lock. Raises OSError."""
        with self._lock:
            return entry(self._state, *arguments)

    def read(self) -> LedgerState:
        return self._state

    @property
    def usage(self) -> Usage:
        return Usage(**self.read().usage)


class SharedLedger(Ledger):
    """A ledger in a locked file, which is not created until somebody writes to it."""

    def __init__(self, path: Path, *, exists: bool = False) -> None:
        """If it `exists`, a missing file means that its run is over, or on another machine."""
        self.path, self._exists = path, exists
        self._lock_path = path.with_suffix(".lock")

    def enter(self, entry: Callable[..., Any], *arguments: Any) -> Any:
        with self._opened() as state:
            return entry(state, *arguments)

    def read(self) -> LedgerState:
        try:
            return LedgerState(**json.loads(self.path.read_bytes()))
        except FileNotFoundError:
            if self._exists:
                raise
            return LedgerState()

    def remove(self) -> None:
        for path in (self.path, self._lock_path):
            with contextlib.suppress(OSError):
                path.unlink()

    @contextlib.contextmanager
    def _opened(self) -> Iterator[LedgerState]:
        from filelock import FileLock

        # The lock would make a missing folder, and leave a file behind a run that is over.
        (self.path if self._exists else self.path.parent).stat()
        with FileLock(self._lock_path, timeout=30):
            state = self.read()
            yield state
            write_atomically(self.path, json.dumps(asdict(state)).encode(), private=True)


@dataclass(frozen=True)
class Allowance:
    """What one call may spend of a ledger: the `Budget` that judges see."""

    ledger: Ledger
    caps: Caps
    run_has_a_cap: bool
    """The whole run's `max_llm_calls` is set. Only that takes the place of `PAID_CALLS`."""

    def within(self, caps: Caps) -> "Allowance":
        return replace(self, caps={**self.caps, **caps})

    def unasked_calls_left(self) -> int | None:
        """How many paid calls the run may still make. None if a cap of the user's comes first."""
        if self.run_has_a_cap:
            return None
        left = PAID_CALLS
        with contextlib.suppress(OSError):  # Then none is admitted either.
            left -= int(self.ledger.enter(LedgerState.spent, PAID))
        return None if any(cap is not None and cap <= left for cap in self.caps.values()) else left

    def admit(self, service: str, paid: bool) -> str | float | None:
        unasked = {PAID: None if self.run_has_a_cap else PAID_CALLS} if paid else {}
        try:
            held: str | float | None = self.ledger.enter(
                LedgerState.admit, service, {**self.caps, **unasked}
            )
        except OSError as error:
            return (
                f"not sent: this process cannot reach the budget of the pytest run ({error}); "
                "unset COMFYJUDGE_RUN if it is no part of that run"
            )
        return held

    def hold(self, service: str, fault: str, seconds: float) -> None:
        self._note(LedgerState.hold, service, fault, seconds)

    def settle(self, service: str, fault: str | None, final: bool) -> None:
        self._note(LedgerState.settle, service, fault, final)

    def add(self, counter: str, amount: int) -> None:
        self._note(LedgerState.add, counter, amount)

    def _note(self, entry: Callable[..., None], *arguments: Any) -> None:
        with contextlib.suppress(OSError):
            self.ledger.enter(entry, *arguments)
