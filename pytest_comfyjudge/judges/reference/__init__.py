"""The reference check."""

from ...settings.table import Settings
from ..contract import Check


class Reference(Check):
    name = "reference"

    def asked(self, settings: Settings) -> bool:
        return False
