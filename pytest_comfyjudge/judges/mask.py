"""The mask check."""

from ..settings.table import Settings
from .contract import Check


class Mask(Check):
    name = "mask"

    def asked(self, settings: Settings) -> bool:
        return False
