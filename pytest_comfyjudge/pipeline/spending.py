"""One run's spending, and whether the critic may go on. Under xdist it lives on the controller."""

import math
import threading
import time
from collections import Counter
from dataclasses import dataclass

from ..judges.contract import Budget

FAILURES_IN_A_ROW = 3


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
        self._lock = threading.Lock()

    def admit(self, service: str, cap: int | None) -> str | None:
        with self._lock:
            until, why = self._stopped.get(service, (-math.inf, None))
            if time.monotonic() < until:
                return why
            if cap is not None and self.usage.llm_calls >= cap:
                return f"max_llm_calls={cap} is used up"
            self.usage.llm_calls += 1
            return None

    def settle(self, service: str, fault: str | None, final: bool) -> None:
        with self._lock:
            self._failures[service] = self._failures[service] + 1 if fault else 0
            if final or self._failures[service] >= FAILURES_IN_A_ROW:
                after = "" if final else f" after {FAILURES_IN_A_ROW} failures in a row"
                why = f"{fault}; no more calls are made{after}"
                self._stopped[service] = (time.monotonic() + self._retry_after, why)

    def add(self, counter: str, amount: int) -> None:
        with self._lock:
            setattr(self.usage, counter, getattr(self.usage, counter) + amount)


class Within:
    """A budget of its own, whose requests also count towards a larger run's cap and totals."""

    def __init__(self, own: Budget, run: Budget, run_cap: int | None) -> None:
        self._own, self._run, self._run_cap = own, run, run_cap

    def admit(self, service: str, cap: int | None) -> str | None:
        return self._own.admit(service, cap) or self._run.admit(service, self._run_cap)

    def settle(self, service: str, fault: str | None, final: bool) -> None:
        self._own.settle(service, fault, final)

    def add(self, counter: str, amount: int) -> None:
        self._run.add(counter, amount)
