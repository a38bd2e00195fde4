"""The pictures that a call's images are checked against."""

from ..core.case import Case
from ..settings.table import Settings
from .cache import Cache


class References:
    """Those of one call, which has `total` images. Safe under threads."""

    def __init__(self, settings: Settings, total: int, cache: Cache) -> None:
        self._settings, self._total, self._cache = settings, total, cache

    def attach(self, case: Case, index: int) -> None:
        """Give the call's image at `index` its references and its mask. Raises InputError."""
