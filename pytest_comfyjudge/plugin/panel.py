"""The panel behind the `judge` fixture: its verdicts become records of the running test."""

import contextlib
import re
import tempfile
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

from ..core.errors import InputError
from ..core.hashing import digest
from ..panel import RunPanel
from ..reports.failure import failure
from ..results import baseline
from ..results.result import Result
from ..settings.table import Settings
from .options import custom_judges
from .recorder import Owner, Recorder

MOST_SAVED = 20
"""For one test, so that a failing sweep does not fill the disk."""


class SessionPanel(RunPanel):
    def __init__(self, recorder: Recorder) -> None:
        config = recorder.config
        self._recorder = recorder
        super().__init__(recorder.settings, recorder.budget, custom_judges(config))
        # Building a client imports the SDK, which skip_llm promises not to do.
        self._client = cache(lambda: config.hook.pytest_comfyjudge_client(config=config))

    def _default_cache_dir(self) -> Path | None:
        return self._pytest_folder

    @cached_property
    def _pytest_folder(self) -> Path | None:
        with contextlib.suppress(OSError):
            if store := getattr(self._recorder.config, "cache", None):
                return Path(store.mkdir("comfyjudge"))
        return None

    def _publish(
        self, results: list[Result], settings: Settings, name: str | None, asserted: bool = False
    ) -> None:
        recorder = self._recorder
        with recorder.lock:
            owner = recorder.owner
            owner.calls[name] += 1
            number = owner.calls[name]
        # File names are no use as keys: ComfyUI numbers its outputs anew in every run.
        slot = f"#{number}" if name is None else name + (f" #{number}" if number > 1 else "")
        for result in results:
            result.note(
                test=owner.id,
                former_test=owner.former_id,
                phase=recorder.phase,
                report_only=settings.report_only,
            )
        counted = [result for result in results if result.record.counted]
        for place, result in enumerate(counted):
            # The first keeps the plain key, so that it stays tracked when a batch grows.
            result.note(slot=slot + (f"[{place}]" if place else ""))
            self._compare(result, settings)
            if result.record.pixels and result.record.failing:
                result.note(saved_as=self._save(result, owner, settings))
        for result in results:
            recorder.add(result.record, owner)

        drifted = [result.record for result in counted if result.record.drifted]
        if not asserted and drifted and (error := failure(drifted, settings)):
            recorder.deferred.append(error)

    def _compare(self, result: Result, settings: Settings) -> None:
        context = self._recorder.context
        changes = baseline.compare(result.record, context.baseline, settings.tolerance)
        if context.settings.update_baseline:
            for change in changes.values():
                change["status"] = "ok"
        result.note(baseline=changes)

    def _save(self, result: Result, owner: Owner, settings: Settings) -> str | None:
        """Write a failing image that exists only in memory, so that someone can look at it."""
        if not result.source or result.source.path or owner.saved >= MOST_SAVED:
            return None
        owner.saved += 1
        # The name is the same in every run, so old failures are overwritten and do not pile up.
        key = f"{owner.id} {result.record.slot}"
        stem = re.sub(r"[^A-Za-z0-9]+", "-", key.partition("::")[2] or key).strip("-")[:80]
        try:
            path = self._failures_folder(settings) / f"{stem}-{digest(key)[:8]}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            frame = next(islice(result.source.frames(), result.frame, None))
            frame.image.save(path, compress_level=1)
        except (OSError, InputError) as error:
            result.note(notes=(*result.record.notes, f"the image could not be saved ({error})"))
            return None
        return str(path)

    def _failures_folder(self, settings: Settings) -> Path:
        if settings.failures_dir:
            return settings.failures_dir
        return self._pytest_folder / "failures" if self._pytest_folder else self._temporary_folder

    @cached_property
    def _temporary_folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="comfyjudge-"))
