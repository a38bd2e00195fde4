"""The text check."""

from ..settings.table import Settings
from .contract import Check


class Text(Check):
    name = "text"

    def asked(self, settings: Settings) -> bool:
        return False
