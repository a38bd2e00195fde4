"""The panel: images in, verdicts out."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from inspect import isfunction
from pathlib import Path
from typing import Any

from .core import vote
from .core.errors import SettingError
from .core.opinion import Judge
from .core.verdict import Verdict, standing
from .improvement import MOST_TRIES, Changed, Improvement, NothingLeftToTry, Try
from .judges.contract import Voter
from .pipeline.cache import Cache
from .pipeline.jobs import Job, Prompts, plan
from .pipeline.judging import Judging
from .pipeline.roster import Roster
from .reports.failure import failure
from .results.records import Record
from .run import Run
from .settings.table import DEFAULTS, OPTIONS, Settings


class Panel:
    """The judges. Its settings are its keywords, over those of its run.

    `judges` join the built-in ones. `client` is an SDK client for the critic. With no `run` it
    obeys the pytest run that it is used in, or else the project's settings, and adds no rows.
    """

    def __init__(
        self,
        judges: Iterable[Judge | Voter] = (),
        *,
        client: Any = None,
        run: Run | None = None,
        **settings: Any,
    ) -> None:
        self._run, self._own = run or Run(), Roster(judges)
        # It may also be a function, which is asked for one when the critic first needs it.
        self._client = cache(client) if isfunction(client) else client and (lambda: client)
        parsed = DEFAULTS.with_keywords(settings)  # Now, since a test may change directory.
        self._keywords = {n: parsed[OPTIONS[n]] for n in settings if settings[n] is not None}
        if run is None:
            self.roster.validate_names(self.settings)

    def __call__(
        self, img: object, prompt: Prompts = None, *, name: str | None = None, **settings: Any
    ) -> Verdict:
        """One verdict. A batch is good only if every item is."""
        __tracebackhide__ = True
        return vote.of_batch(self.each(img, prompt, name=name, **settings))

    def each(
        self, images: object, prompts: Prompts = None, *, name: str | None = None, **settings: Any
    ) -> list[Verdict]:
        """A verdict for each item, in order. There is one prompt for all, or one each."""
        __tracebackhide__ = True
        chosen, jobs = self.settings_for(settings), plan(images, prompts, name)
        return _verdicts(self.submit(list(self.records(jobs, chosen)), jobs, chosen, name), jobs)

    def rank(
        self, images: object, prompt: Prompts = None, *, name: str | None = None, **settings: Any
    ) -> list[Verdict]:
        """Best first: good before bad, then by score. Each keeps its `index` and `image`."""
        __tracebackhide__ = True
        chosen, jobs = self.settings_for(settings), plan(images, prompt, name)
        best, *others = sorted(self.records(jobs, chosen), key=standing)
        # Losers do not count. An unjudged image has not lost.
        ranked = [best, *(replace(other, counted=not other.ok) for other in others)]
        return _verdicts(self.submit(ranked, jobs, chosen, name), jobs)

    def assert_good_image(
        self, img: object, prompt: Prompts = None, *, name: str | None = None, **settings: Any
    ) -> Verdict:
        """Raise BadImage unless it is good, and CouldNotJudge when there is no verdict."""
        __tracebackhide__ = True
        chosen, jobs = self.settings_for(settings), plan(img, prompt, name)
        records = self.submit(list(self.records(jobs, chosen)), jobs, chosen, name, asserted=True)
        verdict = vote.of_batch(_verdicts(records, jobs))
        if error := failure(records, chosen, verdict):
            raise error
        return verdict

    def assert_looks_like(self, img: object, name: str | None = None, **settings: Any) -> Verdict:
        """Raise BadImage unless the image looks like the running test's approved picture."""
        __tracebackhide__ = True
        for setting in settings.keys() & {"reference", "keep", "mask"}:
            raise SettingError(f"assert_looks_like takes no {setting}; assert_good_image does")
        if not isinstance(name, str | None):
            raise SettingError(f"name must be a string, not {name!r:.200}")
        # What a suite demands of its voters cannot be met here, where none is asked.
        settings = {"panel": "screen", "require": (), "veto": (), "expect": ()} | settings
        approved, good = self._run.approved(name, self.settings.with_keywords(settings)), False
        try:
            verdict = self.assert_good_image(
                img, name=name, reference=approved, keep="look", **settings
            )
            good = bool(verdict)
            return verdict
        finally:
            self._run.reviewed(approved, good)

    def improve(
        self,
        generate: Callable[[Verdict | None], object],
        prompt: Prompts = None,
        tries: int = 4,
        *,
        name: str | None = None,
        **settings: Any,
    ) -> Improvement:
        """Judge what `generate` makes of the last verdict, until that is good or there is none.

        Only the best try counts for `fail_under` and the baseline.
        """
        __tracebackhide__ = True
        if type(tries) is not int or not 1 <= tries <= MOST_TRIES:
            raise SettingError(
                f"tries must be a whole number from 1 to {MOST_TRIES}, not {tries!r}"
            )
        chosen = self.settings_for(settings)
        made: list[Try] = []
        judged: list[tuple[list[Record], list[Job]]] = []
        try:
            while len(made) < tries and (not made or (made[-1].verdict.ok and not made[-1])):
                image = generate(made[-1].verdict if made else None)
                new = image if isinstance(image, Changed) else Changed(image, {})
                jobs = plan(new.image, prompt, name)
                for job in jobs:
                    job.source.pin()  # The next try may fill the same buffer.
                judged.append((list(self.records(jobs, chosen)), jobs))
                made.append(Try(vote.of_batch(_verdicts(*judged[-1])), new.changes, new.graph))
        except NothingLeftToTry:
            if not made:
                raise
        finally:
            kept = Improvement(made).kept if made else None
            for place, (records, jobs) in enumerate(judged):
                note = f"try {place + 1}" + f": {made[place].changed}" * bool(made[place].changes)
                noted = [replace(r, counted=place == kept, notes=(*r.notes, note)) for r in records]
                self.submit(noted, jobs, chosen, name)
        return Improvement(made)

    def fetch(self) -> dict[str, list[Path]]:
        """Download its judges' models ahead of time, the user's own too. Gives where they are."""
        settings, roster = self.settings, self.roster
        judges = roster.asked(settings) | roster.stand_ins(settings)
        return {n: [model.fetch() for model in j.models(settings)] for n, j in judges.items()}

    @property
    def settings(self) -> Settings:
        """The settings in force, below a call's own keywords."""
        settings = self._run.settings()
        if any(judge.remote and judge.group for judge in self._own.custom.values()):
            settings = settings.without(Settings.skip_llm)  # That is meant for the run's critic.
        return settings.with_keywords(self._keywords)

    @property
    def roster(self) -> Roster:
        """Its judges. A client of its own brings the built-in critic back."""
        inherited = Roster(self._run.judges()).custom
        kept = {n: j for n, j in inherited.items() if not (j.remote and self._client)}
        return Roster((kept | self._own.custom).values())

    def settings_for(self, keywords: Mapping[str, object]) -> Settings:
        """Those of one call. Raises SettingError."""
        __tracebackhide__ = True
        try:
            settings = self.settings.with_keywords(keywords)
            self.roster.validate(settings)
        except SettingError as error:
            raise error.with_traceback(None) from None
        return settings

    def records(self, jobs: Sequence[Job], settings: Settings) -> Iterator[Record]:
        """Judge each job in turn, and submit nothing."""
        judging = self.judging(settings)
        judging.check_the_bill(jobs)
        for index, (case, verdict) in enumerate(judging.verdicts(jobs)):
            yield Record.of(verdict, index, case, jobs[index].source, settings)

    def judging(self, settings: Settings) -> Judging:
        roster = self.roster
        off = settings.no_cache or (settings.screen_only and not roster.checks(settings))
        folder = None if off else settings.cache_dir or self._run.cache_dir()
        return Judging(
            roster,
            settings,
            Cache(folder, settings.cache_size),
            self._run.allowance(settings),
            self._client or self._run.client,
        )

    def submit(
        self,
        records: list[Record],
        jobs: Sequence[Job],
        settings: Settings,
        name: str | None,
        asserted: bool = False,
    ) -> list[Record]:
        """Give one call's records to the run, which adds what it knows of them."""
        return self._run.submit(records, [job.source for job in jobs], settings, name, asserted)


def _verdicts(records: Iterable[Record], jobs: Sequence[Job]) -> list[Verdict]:
    return [record.as_verdict(jobs[record.index].source.original) for record in records]
