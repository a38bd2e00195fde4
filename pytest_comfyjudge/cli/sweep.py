"""Judging files and folders, with a progress bar."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from platformdirs import user_cache_path
from tqdm import tqdm

from ..core.errors import InputError
from ..inputs.sources import find_images, split
from ..panel import Result, RunPanel
from ..pipeline.jobs import Job
from ..pipeline.spending import Ledger
from ..prompts.syntax import check_prompt
from ..settings.table import Settings


def default_cache_dir() -> Path:
    return user_cache_path("comfyjudge", appauthor=False)


class Sweep(RunPanel):
    def __init__(self, settings: Settings) -> None:
        self.ledger = Ledger()
        super().__init__(lambda: settings, self.ledger)

    def _default_cache_dir(self) -> Path:
        return default_cache_dir()

    def over(self, paths: Iterable[str], prompt: str | None) -> Iterator[Result]:
        """Raises InputError at once for an unusable prompt or a folder with no image."""
        prompt = prompt if prompt is None else check_prompt(prompt)
        jobs = {}
        for given in paths:
            folder = Path(given).is_dir()
            files = [str(file) for file in find_images(Path(given))] if folder else [given]
            if not files:
                raise InputError(f"{given} holds no images")
            for file, source in zip(files, split(files), strict=True):
                jobs[Path(file).absolute()] = Job(source, file, prompt, prompt_optional=folder)
        results = self._results(list(jobs.values()), self.settings)
        bar: Iterable[Result] = tqdm(
            results, total=len(jobs), unit="image", leave=False, disable=None
        )
        return iter(bar)
