"""The panel: images in, verdicts out."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from inspect import isfunction
from pathlib import Path
from typing import Any

from .core.decision import CRITIC
from .core.errors import SettingError
from .core.opinion import Judge
from .core.verdict import Ranking, Verdict, Verdicts, of_batch, standing
from .improvement import MOST_TRIES, Changed, Improvement, NothingLeftToTry, Try
from .judges.contract import Voter
from .pipeline.cache import Cache
from .pipeline.custom import Own, own_judges
from .pipeline.jobs import Job, Prompts, plan
from .pipeline.judging import Judging
from .pipeline.privacy import Privacy
from .pipeline.selection import select, validate, validate_names
from .reports.failure import failure
from .results.records import Record
from .run import Run
from .settings.table import DEFAULTS, OPTIONS, Settings


class Panel:
    """The judges, for use outside pytest or with settings of its own. The `judge` fixture is one.

    In a test it obeys the run's settings and budget, and elsewhere its project's.

    Args:
        judges: Your own judges, which join the built-in ones or replace those of the same name.
        client: An `anthropic` or `openai` client for the critic, or a function that makes one.
        run: For the front ends: the run that gives its settings and takes its records.
        **settings: Any setting. A call's own keywords override these.

    Raises:
        SettingError: A setting or a judge cannot be used. Every method may raise this too.

    Example:
        panel = Panel(skip_llm=True)
        print(panel("output/lion.png", "a lion at sunset").reasons)
    """

    def __init__(
        self,
        judges: Iterable[Judge | Voter] = (),
        *,
        client: Any = None,
        run: Run | None = None,
        **settings: Any,
    ) -> None:
        self._run, self._own = run or Run(), own_judges(judges)
        # It may also be a function, which is asked for one when the critic first needs it.
        self._client = cache(client) if isfunction(client) else client and (lambda: client)
        parsed = DEFAULTS.with_keywords(settings)  # Now, since a test may change directory.
        self._keywords = {n: parsed[OPTIONS[n]] for n in settings if settings[n] is not None}
        if run is None:
            validate_names(self.settings, self.own)

    def __call__(
        self, img: object, prompt: Prompts = None, *, name: str | None = None, **settings: Any
    ) -> Verdict:
        """Judge an image, and raise nothing if it is bad or unreadable.

        Args:
            img: A path, bytes, PIL image, array, tensor or video, or a batch of them.
            prompt: One for all images, or one each. By default, the one stored in the file.
            name: What to call the image in reports and in a baseline.
            **settings: Any setting, for this call.

        Returns:
            One verdict. A batch is good only if every item is.

        Example:
            assert judge(image, "a lion")
        """
        __tracebackhide__ = True
        return of_batch(self.each(img, prompt, name=name, **settings))

    def each(
        self, images: object, prompts: Prompts = None, *, name: str | None = None, **settings: Any
    ) -> Verdicts:
        """Judge several images together, which is faster than a loop.

        It takes the same arguments as a call of the panel.

        Returns:
            A list with a verdict for each image, in order. It is true only if all are good.

        Example:
            assert judge.each([fox, owl], ["a fox", "an owl"])
        """
        __tracebackhide__ = True
        chosen, jobs = self.settings_for(settings), plan(images, prompts, name)
        records = self.submit(list(self.records(jobs, chosen)), jobs, chosen, name)
        return Verdicts(_verdicts(records, jobs))

    def rank(
        self, images: object, prompt: Prompts = None, *, name: str | None = None, **settings: Any
    ) -> Ranking:
        """Judge several candidates. Only the best counts for `fail_under` and the baseline.

        It takes the same arguments as a call of the panel.

        Returns:
            A list of verdicts, good before bad and then by score, each with its `index` and
            `image`. It is true only if the best is good.

        Example:
            best = judge.rank(candidates, "a lion")[0].image
        """
        __tracebackhide__ = True
        chosen, jobs = self.settings_for(settings), plan(images, prompt, name)
        best, *others = sorted(self.records(jobs, chosen), key=standing)
        # Losers do not count. An unjudged image has not lost.
        ranked = [best, *(replace(other, counted=not other.ok) for other in others)]
        return Ranking(_verdicts(self.submit(ranked, jobs, chosen, name), jobs))

    def assert_good_image(
        self, img: object, prompt: Prompts = None, *, name: str | None = None, **settings: Any
    ) -> Verdict:
        """`pytest_comfyjudge.assert_good_image`, with this panel's judges and settings.

        Raises:
            BadImage: The image is bad, or below its baseline.
            CouldNotJudge: No verdict could be reached.
        """
        __tracebackhide__ = True
        chosen, jobs = self.settings_for(settings), plan(img, prompt, name)
        records = self.submit(list(self.records(jobs, chosen)), jobs, chosen, name, asserted=True)
        verdict = of_batch(_verdicts(records, jobs))
        if error := failure(records, chosen, verdict):
            raise error
        return verdict

    def assert_looks_like(self, img: object, name: str | None = None, **settings: Any) -> Verdict:
        """`pytest_comfyjudge.assert_looks_like`, with this panel's settings.

        Raises:
            BadImage: The image is unlike the running test's approved picture.
            CouldNotJudge: No picture is approved yet, or the image cannot be read.
        """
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
        """Generate and judge until an image is good, or another try could not help.

        Args:
            generate: Makes an image. It is given the last verdict, and None the first time.
            prompt: By default, the one stored in the file.
            tries: The most images to make.
            name: What to call the image in reports and in a baseline.
            **settings: Any setting, for this call.

        Returns:
            Every try, and the best, which alone counts for `fail_under` and the baseline.

        Example:
            assert judge.improve(lambda last: render(seed=next(seeds)), "a lion")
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
            while len(made) < tries and (not made or _worth_another_try(made[-1].verdict)):
                image = generate(made[-1].verdict if made else None)
                new = image if isinstance(image, Changed) else Changed(image, {})
                jobs = plan(new.image, prompt, name)
                for job in jobs:
                    job.source.pin()  # The next try may fill the same buffer.
                judged.append((list(self.records(jobs, chosen)), jobs))
                made.append(Try(of_batch(_verdicts(*judged[-1])), new.changes, new.graph))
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
        """Download the judges' models ahead of time, those of your own judges too.

        Returns:
            For each judge, where its models are.

        Example:
            Panel(panel="local").fetch()
        """
        settings = self.settings
        selection = select(settings, self.own)
        judges = {**selection.asked, **selection.fallback}
        return {n: [model.fetch() for model in j.models(settings)] for n, j in judges.items()}

    @property
    def settings(self) -> Settings:
        """The settings in force, below a call's own keywords."""
        settings = self._run.settings()
        if CRITIC in self._own.voters:
            settings = settings.without(Settings.skip_llm)  # That is meant for the run's critic.
        return settings.with_keywords(self._keywords)

    @property
    def own(self) -> Own:
        """The user's judges: the run's and its own. With a client, it drops the run's critic."""
        voters, checks = own_judges(self._run.judges())
        kept = {name: each for name, each in voters.items() if not (each.remote and self._client)}
        return Own({**kept, **self._own.voters}, {**checks, **self._own.checks})

    def settings_for(self, keywords: Mapping[str, object]) -> Settings:
        """Those of one call. Raises SettingError."""
        __tracebackhide__ = True
        try:
            settings = self.settings.with_keywords(keywords)
            validate(settings, self.own)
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
        run, selection = self._run, select(settings, self.own)
        off = settings.no_cache or (settings.screen_only and not selection.checks)
        store = Cache(None if off else settings.cache_dir or run.cache_dir(), settings.cache_size)
        client = self._client or run.client
        privacy = Privacy(settings, run.project, run.test_files(), client)
        return Judging(selection, settings, store, run.allowance(settings), client, privacy)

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


def _worth_another_try(verdict: Verdict) -> bool:
    return verdict.ok and not verdict and all(each.seed_can_help for each in verdict.advice)


def _verdicts(records: Iterable[Record], jobs: Sequence[Job]) -> list[Verdict]:
    return [record.as_verdict(jobs[record.index].source.original) for record in records]
