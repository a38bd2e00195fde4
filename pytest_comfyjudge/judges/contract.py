"""How the panel drives a judge: first all begin, then all finish, so that their work overlaps."""

import threading
from collections.abc import Callable
from typing import Any, Protocol

from ..core.opinion import Opinion
from ..pipeline.cache import Cache
from ..pipeline.cases import Subject
from ..pipeline.spending import Accounts
from ..settings.table import Settings
from .embeddings import Embeddings

Pending = Callable[[], list[Opinion]]
"""Waits for, or computes, one opinion for each of a subject's pictures."""


class Sitting:
    """What the judges share while they work through one group of images."""

    def __init__(self, settings: Settings, cache: Cache, accounts: Accounts) -> None:
        self.settings, self.cache, self.accounts = settings, cache, accounts
        self.embeddings = Embeddings(settings)
        self.requests = threading.Semaphore(settings.llm_concurrency)
        self.adjourned = threading.Event()
        """Set once nobody waits for an answer any more, so that queued requests are not sent."""

    def recall(self, key: str) -> Any:
        stored = self.cache.get(key)
        if stored is not None:
            self.accounts.add("cache_hits", 1)
        return stored


class Seat(Protocol):
    needs_prompt: bool

    def begin(self, subject: Subject, sitting: Sitting) -> Pending: ...


def abstain(subject: Subject, why: str) -> Pending:
    return lambda: [Opinion("skipped", reasons=[why])] * len(subject.pictures)
