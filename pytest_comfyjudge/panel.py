"""The panel: images in, verdicts out."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from inspect import isfunction
from pathlib import Path
from typing import Any

from .core import vote
from .core.case import Case
from .core.errors import InputError, SettingError
from .core.opinion import Judge
from .core.verdict import Verdict
from .judges.contract import Budget
from .judges.roster import Roster
from .pipeline import session
from .pipeline.cache import Cache
from .pipeline.cases import batches
from .pipeline.jobs import Job, plan
from .pipeline.judging import Judging
from .pipeline.spending import Spending, Within
from .reports.failure import failure
from .results.records import Record
from .results.result import Result, ranking
from .settings.table import DEFAULTS, Settings, from_environment

Prompts = str | Sequence[str | None] | None


class Panel:
    """The judges, outside pytest. Settings are the keywords, then `COMFYJUDGE_` variables.

    `judges` join the built-in ones. `client` is an SDK client for the critic.
    """

    def __init__(self, judges: Iterable[Judge] = (), *, client: Any = None, **settings: Any):
        self._roster = Roster(judges)
        # It may also be a function, which is asked for one when the critic first needs it.
        self._client: Callable[[], Any] = cache(client) if isfunction(client) else lambda: client
        self._spending = Spending()
        self._base = self._defaults().with_keywords(settings)
        self._roster.validate_names(self._base)
        own_critic = any(judge.remote for judge in self._roster.custom.values())
        self._follows_skip_llm = "skip_llm" not in settings and not own_critic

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
        chosen = self._settings(settings)
        results = self._judge(images, prompts, name, chosen)
        self._publish(results, chosen, name)
        return [result.verdict for result in results]

    def rank(
        self, images: object, prompt: Prompts = None, *, name: str | None = None, **settings: Any
    ) -> list[Verdict]:
        """Best first: good before bad, then by score. Each keeps its `index` and `image`."""
        __tracebackhide__ = True
        chosen = self._settings(settings)
        results = ranking(self._judge(images, prompt, name, chosen))
        for other in results[1:]:  # Losers do not count. An unjudged image has not lost.
            other.note(counted=not other.verdict.ok)
        self._publish(results, chosen, name)
        return [result.verdict for result in results]

    def assert_good_image(
        self, img: object, prompt: Prompts = None, *, name: str | None = None, **settings: Any
    ) -> Verdict:
        """Raise BadImage unless it is good, and CouldNotJudge when there is no verdict."""
        __tracebackhide__ = True
        chosen = self._settings(settings)
        results = self._judge(img, prompt, name, chosen)
        self._publish(results, chosen, name, asserted=True)
        verdict = vote.of_batch([result.verdict for result in results])
        if error := failure([result.record for result in results], chosen, verdict):
            raise error
        return verdict

    @property
    def settings(self) -> Settings:
        """The settings in force, below a call's own keywords."""
        running, parent = session.current(), session.parent()
        skipped = (running and running.settings().skip_llm) or (parent and parent.terms().skip_llm)
        if skipped and self._follows_skip_llm:
            return self._base.updated({"skip_llm": True})
        return self._base

    def _budget(self) -> Budget:
        """A panel that a test builds for itself still spends the pytest run's money."""
        running, parent = session.current(), session.parent()
        cap = running.settings().max_llm_calls if running else None
        run = parent or (running and running.budget)
        return Within(self._spending, run, cap) if run else self._spending

    def _defaults(self) -> Settings:
        return from_environment()

    def _default_cache_dir(self) -> Path | None:
        return None

    def _publish(
        self, results: list[Result], settings: Settings, name: str | None, asserted: bool = False
    ) -> None:
        """Outside pytest, results go nowhere but to the caller."""

    def _settings(self, keywords: Mapping[str, object]) -> Settings:
        __tracebackhide__ = True
        try:
            settings = self.settings.with_keywords(keywords)
            self._roster.validate(settings)
        except SettingError as error:
            raise error.with_traceback(None) from None
        return settings

    def _judge(
        self, images: object, prompts: Prompts, name: str | None, settings: Settings
    ) -> list[Result]:
        try:
            jobs = plan(images, prompts, name)
        except InputError as error:
            case = Case(name or "image", problem=str(error))
            (verdict,) = self._judging(settings).verdicts([case])
            return [Result(replace(verdict, image=images), Record.of(verdict))]
        return list(self._results(jobs, settings))

    def _results(self, jobs: Sequence[Job], settings: Settings) -> Iterator[Result]:
        judging, numbered = self._judging(settings), enumerate(jobs)
        for cases in batches(jobs, settings, self._cache(settings), judging.needs_prompt):
            for verdict, case in zip(judging.verdicts(cases), cases, strict=True):
                index, job = next(numbered)
                placed = replace(verdict, index=index, image=job.source.original)
                yield Result.of(placed, case, job.source, settings)

    def _judging(self, settings: Settings) -> Judging:
        return Judging(self._roster, settings, self._cache(settings), self._budget(), self._client)

    def _cache(self, settings: Settings) -> Cache:
        off = settings.no_cache or (settings.screen_only and not self._roster.checks(settings))
        return Cache(
            None if off else settings.cache_dir or self._default_cache_dir(), settings.cache_size
        )


class RunPanel(Panel):
    """A panel whose settings and spending belong to something larger, such as a pytest run."""

    def __init__(
        self,
        layers: Callable[[], Settings],
        budget: Budget,
        judges: Iterable[Judge] = (),
        client: Any = None,
    ) -> None:
        super().__init__(judges, client=client)
        self._layers, self._run_budget = layers, budget

    def quiet(self, client: Any) -> Panel:
        """The same judges, settings and cap, recording nothing. A `client` brings the critic."""
        panel = RunPanel(self._layers, self._run_budget, client=client)
        if client:
            panel._roster = Roster(j.judge for j in self._roster.custom.values() if not j.remote)
        else:
            panel._roster, panel._client = self._roster, self._client
        return panel

    def _budget(self) -> Budget:
        running, parent = session.current(), session.parent()
        if not parent:
            return self._run_budget
        # What a fork inherits of the run's budget is a copy, or a channel that is not its own.
        if self._run_budget in (parent, running and running.budget):
            return parent
        return Within(self._run_budget, parent, None)

    def _defaults(self) -> Settings:
        return DEFAULTS

    @property
    def settings(self) -> Settings:
        parent = session.parent()
        return parent.limited(self._layers()) if parent else self._layers()
