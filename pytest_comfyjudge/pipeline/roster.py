"""To be deleted once nothing imports it."""

from typing import Any

from ..core.vote import Rules
from . import selection
from .custom import own_judges


class Roster:
    panel_names = selection.PANEL_NAMES

    def __init__(self, judges: Any = ()) -> None:
        self.own = own_judges(judges)

    def asked(self, settings: Any) -> Any:
        return selection.select(settings, self.own).asked

    def stand_ins(self, settings: Any) -> Any:
        return selection.select(settings, self.own).fallback

    def rules(self, settings: Any) -> Rules:
        chosen = selection.select(settings, self.own)
        return Rules(chosen.rules.veto, unasked=chosen.unasked)

    def validate(self, settings: Any) -> None:
        selection.validate(settings, self.own)

    def validate_names(self, settings: Any, strict: bool) -> None:
        selection.validate_names(settings, self.own, strict=strict)

    def validate_demands(self, settings: Any) -> None:
        selection.validate_demands(settings, self.own)
