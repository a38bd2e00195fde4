"""A pytest run as its child processes see it: its limits, and the way to its budget."""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from ..settings.table import Settings, from_environment
from .mailbox import Mailbox
from .spending import Relay, Spending, awaits_answer, serve

VARIABLE = "COMFYJUDGE_RUN"
"""As JSON: the mailbox's folder, and the terms when the child was started."""
TERMS_FILE = "terms.json"
"""The terms in force, for a pool or a fork server that outlives the test that started it."""


@dataclass(frozen=True)
class Terms:
    skip_llm: bool = False
    max_llm_calls: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    """Those that say whether and where the critic is asked, unless variables already do."""


class Parent(Relay):
    """The run answers calls only while it has a cap. With none, a child keeps its own count."""

    def __init__(self, folder: str, terms: dict[str, Any]) -> None:
        super().__init__(self._deliver)
        self._mailbox, self._terms = Mailbox(Path(folder)), Terms(**terms)
        self._alone = Spending()
        self._lost: str | None = None

    def terms(self) -> Terms:
        try:
            self._terms = Terms(**self._mailbox.read(TERMS_FILE))
        except OSError as error:
            if self._terms.max_llm_calls is not None:
                self._lose(error)
        return self._terms

    def settings(self) -> Settings:
        """For a child that has not inherited the run's."""
        return from_environment().updated(self.terms().settings)

    def limited(self, settings: Settings) -> Settings:
        return settings.updated({"skip_llm": True}) if self.terms().skip_llm else settings

    def admit(self, service: str, cap: int | None) -> str | float | None:
        caps = [each for each in (cap, self.terms().max_llm_calls) if each is not None]
        held = super().admit(service, min(caps, default=None))
        return self._lost or held

    def _deliver(self, call: list[Any]) -> Any:
        if self._lost:
            return None
        try:
            if self._terms.max_llm_calls is not None:
                return self._mailbox.post(call, wait=awaits_answer(call))
            if held := serve(self._alone, call):
                return held
            # Only amounts are reported. A pause or a fault would be out of date when it is read.
            report = ["add", "llm_calls", 1] if awaits_answer(call) else call
            if report[0] == "add":
                self._mailbox.post(report, wait=False)
        except OSError as error:
            self._lose(error)
        return None

    def _lose(self, error: OSError) -> None:
        self._lost = (
            "not sent: this process cannot reach the budget of the pytest run that started it "
            f"({error}); unset {VARIABLE} if it is no part of that run"
        )


@cache
def named(value: str) -> Parent:
    return Parent(*json.loads(value))
