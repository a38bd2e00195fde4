"""The panel: images in, verdicts out."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .core import vote as voting
from .core.errors import BadImage, CouldNotJudge, InputError, SettingError
from .core.opinion import Judge
from .core.verdict import Verdict
from .judges.aesthetic import Aesthetic
from .judges.clip import Alignment
from .judges.contract import Seat, Sitting
from .judges.critic import Critic
from .judges.custom import Custom
from .pipeline import session
from .pipeline.cache import Cache
from .pipeline.cases import Subject
from .pipeline.jobs import Job, groups, plan
from .pipeline.judging import hear, saw_embeddings
from .pipeline.spending import Accounts, Ledger, Within
from .reports.failure import failure_text
from .results.previews import preview
from .results.records import Record
from .settings.table import Settings, from_environment

Prompts = str | Sequence[str | None] | None
_RESERVED = ("screen", "animation")


@dataclass(frozen=True)
class Result:
    """A verdict with what its reports need. It holds no decoded pixels."""

    verdict: Verdict
    record: Record
    job: Job | None
    frame: int
    """The frame that the verdict is about."""


class Panel:
    """The judges, outside pytest. Settings are the keywords, then `COMFYJUDGE_` variables.

    `judges` join the three built-in ones. `client` is an SDK client for the critic.
    """

    def __init__(self, judges: Iterable[Judge] = (), *, client: Any = None, **settings: Any):
        self._seats = _seats(judges, client)
        self._ledger = Ledger()
        self._caches: dict[tuple[Path | None, float], Cache] = {}
        self._base = self._defaults().with_keywords(settings)
        self._base.check_judges(self._seats)
        self._follows_skip_llm = "skip_llm" not in settings and isinstance(
            self._seats["llm"], Critic
        )

    def __call__(
        self, img: object, prompt: Prompts = None, *, name: str | None = None, **settings: Any
    ) -> Verdict:
        """One verdict. A batch is good only if every item is."""
        __tracebackhide__ = True
        return voting.of_batch(self.each(img, prompt, name=name, **settings))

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
        verdict = voting.of_batch([result.verdict for result in results])
        if error := failure([result.record for result in results], chosen, verdict):
            raise error
        return verdict

    @property
    def settings(self) -> Settings:
        """The settings in force, below a call's own keywords."""
        running = session.current()
        if running and self._follows_skip_llm and running.settings().skip_llm:
            return replace(self._base, skip_llm=True)
        return self._base

    def _accounts(self) -> Accounts:
        """A panel that a test builds for itself still spends the pytest run's money."""
        if running := session.current():
            return Within(self._ledger, running.accounts, running.settings().max_llm_calls)
        return self._ledger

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
            settings.check_judges(self._seats)
        except SettingError as error:
            raise error.with_traceback(None) from None
        return settings

    def _judge(
        self, images: object, prompts: Prompts, name: str | None, settings: Settings
    ) -> list[Result]:
        try:
            jobs = plan(images, prompts, name)
        except InputError as error:
            subject = Subject(name or "image", problem=str(error))
            (verdict,) = hear([subject], self._seats, self._sitting(settings))
            return [Result(replace(verdict, image=images), Record.of(verdict), None, 0)]
        return list(self._results(jobs, settings))

    def _results(self, jobs: Sequence[Job], settings: Settings) -> Iterator[Result]:
        needs_prompt = any(
            seat.needs_prompt and not settings.why_not_asked(judge)
            for judge, seat in self._seats.items()
        )
        index = 0
        for group in groups(jobs, settings, self._cache(settings)):
            for job, subject in group:
                if subject.no_prompt and needs_prompt and not job.prompt_optional:
                    subject.problem = subject.problem or str(subject.no_prompt)
            verdicts = hear([subject for _, subject in group], self._seats, self._sitting(settings))
            for (job, subject), verdict in zip(group, verdicts, strict=True):
                yield _result(replace(verdict, index=index), job, subject, settings)
                index += 1

    def _sitting(self, settings: Settings) -> Sitting:
        return Sitting(settings, self._cache(settings), self._accounts())

    def _cache(self, settings: Settings) -> Cache:
        off = settings.no_cache or settings.screen_only
        where = (
            None if off else settings.cache_dir or self._default_cache_dir(),
            settings.cache_size,
        )
        return self._caches.setdefault(where, Cache(*where))


class RunPanel(Panel):
    """A panel whose settings and spending belong to something larger, such as a pytest run."""

    def __init__(
        self,
        layers: Callable[[], Settings],
        accounts: Accounts,
        judges: Iterable[Judge] = (),
        client: Any = None,
    ) -> None:
        super().__init__(judges, client=client)
        self._layers, self._run_accounts = layers, accounts

    def _accounts(self) -> Accounts:
        return self._run_accounts

    def _defaults(self) -> Settings:
        return Settings()

    @property
    def settings(self) -> Settings:
        return self._layers()


def ranking(results: Sequence[Result]) -> list[Result]:
    """Best first. Losers do not count towards the run. An unjudged image has not lost."""
    ranked = sorted(results, key=lambda result: voting.standing(result.verdict))
    for other in ranked[1:]:
        other.record.counted = not other.record.ok
    return ranked


def failure(
    records: Sequence[Record], settings: Settings, verdict: Verdict | None = None
) -> Exception | None:
    """What an assertion on these records raises."""
    outage = not all(record.ok for record in records)
    if not outage and settings.report_only:
        return None
    if outage or any(c["status"] == "outdated" for r in records for c in r.baseline.values()):
        return CouldNotJudge(failure_text(records), verdict)
    if any(record.failing for record in records):
        return BadImage(failure_text(records), verdict)
    return None


def _result(verdict: Verdict, job: Job, subject: Subject, settings: Settings) -> Result:
    record = Record.of(verdict)
    if not subject.pictures:
        return Result(verdict, record, job, 0)
    shown = verdict.details.get("animation", {}).get("shown")
    picture = next((p for p in subject.pictures if p.index == shown), subject.pictures[-1])
    record.pixels = picture.digest[:16]
    if settings.html:
        record.preview = preview(
            picture.pixels(), settings.crop if saw_embeddings(verdict) else None
        )
    return Result(verdict, record, job, picture.index)


def _seats(judges: Iterable[Judge], client: Any) -> dict[str, Seat]:
    custom: dict[str, Seat] = {}
    for judge in judges:
        if isinstance(judge, type) or not isinstance(judge, Judge):
            raise SettingError(f"a judge is an object with a name and a judge method: {judge!r}")
        name = judge.name
        if not re.fullmatch(r"[a-z][a-z0-9_-]*", str(name)) or name in (*_RESERVED, *custom):
            raise SettingError(
                f"a judge cannot be named {name!r}: use a lower-case word that no other judge "
                f"has, and neither {' nor '.join(_RESERVED)}"
            )
        custom[name] = Custom(judge)
    return {"aesthetic": Aesthetic(), "clip": Alignment(), "llm": Critic(client), **custom}
