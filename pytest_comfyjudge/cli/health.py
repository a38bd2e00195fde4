"""`comfyjudge fetch` and `comfyjudge doctor`."""

from argparse import Namespace
from collections.abc import Callable

from ..core.errors import JudgeError, NoKey, SettingError
from ..core.text import did_you_mean, one_line, redact
from ..judges.contract import BaseJudge, Voter
from ..pipeline.registry import BUILT_IN
from ..pipeline.selection import select
from ..results.tally import Line
from ..settings.table import Settings
from .command import Command
from .console import JUDGING, Commands, Exit, show

State = Callable[[BaseJudge, Settings], tuple[bool, str]]


def declare(commands: Commands) -> None:
    """Add this module's commands."""
    for command in (
        commands.add(fetch, "download the models ahead of time", JUDGING),
        commands.add(doctor, "show each judge's state, without downloading or spending", JUDGING),
    ):
        command.add_argument(
            "also", nargs="*", metavar="JUDGE", help="a check or judge besides those of the panel"
        )


def fetch(arguments: Namespace, settings: Settings) -> Exit:
    """Download the models of the panel, and of any other judge that is named."""

    def fetched(judge: BaseJudge, settings: Settings) -> tuple[bool, str]:
        return True, "; ".join(str(model.fetch()) for model in judge.models(settings))

    wanted = _wanted(arguments, settings).values()
    ready = [_show_state(judge, fetched, settings) for judge in wanted if judge.models(settings)]
    return Exit.GOOD if all(ready) else Exit.COULD_NOT_JUDGE


def doctor(arguments: Namespace, settings: Settings) -> Exit:
    """Print whether each judge is ready."""
    wanted, unasked = _wanted(arguments, settings), select(settings).unasked
    show([_line("screen", "ready", "it needs no model")._replace(tone="good")], settings)
    ready = []
    for name, judge in BUILT_IN.items():
        if name in wanted:
            ready.append(_show_state(judge, type(judge).state, settings))
        else:
            why = "not on the panel" if isinstance(judge, Voter) else "not asked for"
            show(
                [_line(name, "off", "skip_llm" if unasked.get(name) == "skip_llm" else why)],
                settings,
            )
    cache = "off" if settings.no_cache else settings.cache_dir or Command(settings).cache_dir()
    show([_line("cache", "", str(cache))], settings)
    return Exit.GOOD if all(ready) else Exit.COULD_NOT_JUDGE


def _wanted(arguments: Namespace, settings: Settings) -> dict[str, BaseJudge]:
    for name in arguments.also:
        if name not in BUILT_IN:
            raise SettingError(f"there is no judge {name!r}{did_you_mean(name, BUILT_IN)}")
    names = (*select(settings).asked, *select(settings).fallback, *arguments.also)
    return {name: BUILT_IN[name] for name in names}


def _show_state(judge: BaseJudge, state: State, settings: Settings) -> bool:
    try:
        ready, text = state(judge, settings)
    except JudgeError as error:
        if isinstance(error, NoKey) and (fallback := select(settings).fallback):
            how = f"{' and '.join(fallback)} are its fallback; ANTHROPIC_API_KEY brings it in"
            show([_line(judge.name, "no key", how)], settings)
            return judge.name not in (*settings.require, *settings.veto)
        ready, text = False, str(error)
    line = _line(judge.name, "ready" if ready else "not ready", text)
    show([line._replace(tone="good" if ready else "bad")], settings)
    return ready


def _line(name: str, state: str, text: str) -> Line:
    return Line(f"{name:<11}{state:<11}{one_line(redact(text))}")
