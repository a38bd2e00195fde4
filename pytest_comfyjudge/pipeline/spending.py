"""One run's spending, and whether the critic may go on. Under xdist it lives on the controller."""

import math
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..judges.contract import Budget

FAILURES_IN_A_ROW = 3
MOST_PAUSES = 8
LONGEST_LIMIT = 600.0
"""A rate limit lasts once it needs more pauses or seconds than these, with no reply between."""

_lock = threading.Lock()


def _new_lock() -> None:
    global _lock
    _lock = threading.Lock()  # A thread that held the old one does not exist in a forked child.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_lock)


@dataclass
class Usage:
    llm_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_hits: int = 0


class Spending:
    def __init__(self, retry_after: float = math.inf) -> None:
        """A process that is no single run tries a stopped service again after `retry_after` s."""
        self.usage = Usage()
        self._retry_after = retry_after
        self._failures: Counter[str] = Counter()
        self._stopped: dict[str, tuple[float, str]] = {}
        self._held_until: dict[str, float] = {}
        self._pauses: dict[str, list[float]] = {}
        """Those that a rate limit has caused since the last reply."""

    def admit(self, service: str, cap: int | None) -> str | float | None:
        with _lock:
            now = time.monotonic()
            until, why = self._stopped.get(service, (-math.inf, None))
            if now < until:
                return why
            if cap is not None and self.usage.llm_calls >= cap:
                return f"max_llm_calls={cap} is used up"
            if now < self._held_until.get(service, now):
                return self._held_until[service] - now
            self.usage.llm_calls += 1
            return None

    def hold(self, service: str, fault: str, seconds: float) -> None:
        with _lock:
            now, pauses = time.monotonic(), self._pauses.setdefault(service, [])
            until = self._held_until.get(service, now)
            if pauses and now < until:  # Requests that were in flight together met one limit.
                pauses[-1] += max(now + seconds - until, 0)
            else:
                # A server that has asked for too short a pause three times gets longer ones.
                seconds = max(seconds, min(seconds * 2 ** (len(pauses) - 2), 60))
                pauses.append(seconds)
            if len(pauses) > MOST_PAUSES or sum(pauses) > LONGEST_LIMIT:
                self._stop(service, f"{fault}; the rate limit lasts, so no more calls are made")
                pauses.clear()
            else:
                self._held_until[service] = max(until, now + seconds)

    def settle(self, service: str, fault: str | None, final: bool) -> None:
        with _lock:
            self._failures[service] = self._failures[service] + 1 if fault else 0
            if not fault:
                self._pauses.pop(service, None)
            if final or self._failures[service] >= FAILURES_IN_A_ROW:
                after = "" if final else f" after {FAILURES_IN_A_ROW} failures in a row"
                self._stop(service, f"{fault}; no more calls are made{after}")

    def add(self, counter: str, amount: int) -> None:
        with _lock:
            setattr(self.usage, counter, getattr(self.usage, counter) + amount)

    def _stop(self, service: str, why: str) -> None:
        self._stopped[service] = (time.monotonic() + self._retry_after, why)


class Within:
    """A budget of its own, whose requests also count towards a larger run's cap and totals."""

    def __init__(self, own: Budget, run: Budget, run_cap: int | None) -> None:
        self._own, self._run, self._run_cap = own, run, run_cap

    def admit(self, service: str, cap: int | None) -> str | float | None:
        if held := self._own.admit(service, cap):
            return held
        if held := self._run.admit(service, self._run_cap):
            self._own.add("llm_calls", -1)
        return held

    def hold(self, service: str, fault: str, seconds: float) -> None:
        self._run.hold(service, fault, seconds)

    def settle(self, service: str, fault: str | None, final: bool) -> None:
        self._own.settle(service, fault, final)
        if not fault:
            self._run.settle(service, None, False)

    def add(self, counter: str, amount: int) -> None:
        self._own.add(counter, amount)
        self._run.add(counter, amount)


class Relay:
    """A budget in another process. `send` carries a call there as JSON data, for `serve`."""

    def __init__(self, send: Callable[[list[Any]], Any]) -> None:
        self._send = send

    def admit(self, service: str, cap: int | None) -> str | float | None:
        held: str | float | None = self._send(["admit", service, cap])
        return held

    def hold(self, service: str, fault: str, seconds: float) -> None:
        self._send(["hold", service, fault, seconds])

    def settle(self, service: str, fault: str | None, final: bool) -> None:
        self._send(["settle", service, fault, final])

    def add(self, counter: str, amount: int) -> None:
        self._send(["add", counter, amount])


def serve(budget: Budget, call: Sequence[Any]) -> Any:
    method, *arguments = call
    return getattr(budget, method)(*arguments)


def awaits_answer(call: Sequence[Any]) -> bool:
    return bool(call[0] == "admit")
