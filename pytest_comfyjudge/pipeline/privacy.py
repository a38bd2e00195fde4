"""What the projects that hold a case's files allow to be uploaded.

A run obeys its own project through its settings, which a flag or a keyword may override. Any other
project can only forbid, and only for its own files. Nothing overrides that.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from ..core.case import Case
from ..core.errors import SettingError
from ..core.text import nearby
from ..judges.contract import Abstain
from ..settings.project import critic_settings
from ..settings.table import Settings


class Privacy:
    """For one call. `project` gives the run's own settings file, and `sources` has its test's."""

    def __init__(
        self,
        settings: Settings,
        project: Callable[[], Path | None],
        sources: Iterable[Path],
        client: Callable[[], Any],
    ) -> None:
        self._settings, self._sources, self._client = settings, [*sources], client
        own = cache(project)
        self._read = cache(lambda folder: critic_settings(folder, own()))

    def caps(self, case: Case) -> dict[str, int]:
        """Each other project's `max_llm_calls`, by its file. Raises Abstain if one forbids it."""
        caps = {}
        for folder in self._folders(case):
            try:
                projects = self._read(folder)
            except SettingError as error:
                raise Abstain(f"not uploaded, since {error}") from None
            for file, theirs in projects.items():
                if setting := self._forbidding(theirs):
                    raise Abstain(f"not uploaded: judge_{setting} in {nearby(file)} forbids it")
                if theirs.max_llm_calls is not None:
                    caps[str(file.resolve())] = theirs.max_llm_calls
        return caps

    def _folders(self, case: Case) -> Iterator[Path]:
        """Where each file that would be sent lies: both as it was named, and behind any link."""
        others = (path for each in (*case.references, *case.masks) for path in each.paths)
        for path in (*case.paths, *others, *self._sources):
            yield Path(os.path.abspath(path)).parent  # noqa: PTH100  Unlike Path, it folds "..".
            yield path.parent.resolve()
            yield path.resolve().parent

    def _forbidding(self, theirs: Settings) -> str | None:
        if theirs.skip_llm or not theirs.panel_has_the_critic:
            return "skip_llm" if theirs.skip_llm else "panel"
        if theirs.llm_server and (theirs.llm_server != self._settings.llm_server or self._client()):
            return "llm_server"
        return "max_llm_calls" if theirs.max_llm_calls == 0 else None
