"""What each command does. Each takes its arguments and the settings, and returns the exit code."""

import json
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable

from ..core.errors import InputError, SettingError
from ..core.text import one_line
from ..panel import ranking
from ..prompts.embedded import read_prompt
from ..reports.failure import describe
from ..reports.outputs import write_outputs, write_report
from ..reports.summary import remarks, summary
from ..reports.table import MOST_ROWS
from ..results.records import Record
from ..results.run import Line, Run
from ..settings.table import Settings
from .console import Exit, show
from .health import doctor, fetch
from .sweep import Sweep

MOST_EXPLAINED = 5


def check(arguments: Namespace, settings: Settings) -> Exit:
    sweep = Sweep(settings)
    records = [result.record for result in sweep.over(arguments.paths, arguments.prompt)]
    # Where failed judges left no verdict, the summary gives their cause, once.
    failing = [r for r in records if r.failing and (r.ok or not r.failures)]
    for record in failing[: None if arguments.verbose else MOST_EXPLAINED]:
        print(describe(record), end="\n\n")
    return _report(Run(records, sweep.ledger.usage, settings, "--"), arguments, ranked=False)


def rank(arguments: Namespace, settings: Settings) -> Exit:
    sweep = Sweep(settings)
    results = ranking(list(sweep.over(arguments.paths, arguments.prompt)))
    run = Run([result.record for result in results], sweep.ledger.usage, settings, "--")
    if results[0].verdict.ok:
        run.remarks.append(Line(f"Best: {results[0].verdict.name}"))
    return _report(run, arguments, ranked=True)


def _report(run: Run, arguments: Namespace, *, ranked: bool) -> Exit:
    written = write_outputs(run)
    width = shutil.get_terminal_size().columns
    show(summary(run, width, None if arguments.verbose else MOST_ROWS, ranked))
    if not written:
        return Exit.USAGE
    if run.totals["could_not_judge"]:
        return Exit.COULD_NOT_JUDGE
    if run.gate:
        return Exit.BAD if run.gate_failed else Exit.GOOD
    return Exit.BAD if run.totals["bad"] and not run.settings.report_only else Exit.GOOD


def prompt(arguments: Namespace, _: Settings) -> Exit:
    try:
        found = read_prompt(arguments.file)
    except InputError as error:
        print(f"comfyjudge: {one_line(str(error))}", file=sys.stderr)
        return Exit.COULD_NOT_JUDGE
    rows = [("source", found.source)]
    rows += [("positive", text) for text in found.positive]
    rows += [("negative", text) for text in found.negative if text.strip()]
    for label, text in rows:
        print(f"{label:<10}" + f"\n{'':<10}".join(map(one_line, text.strip().splitlines())))
    return Exit.GOOD


def calibrate(arguments: Namespace, settings: Settings) -> Exit:
    from .. import calibration

    given = (bool(arguments.scores), bool(arguments.good), bool(arguments.bad))
    if given not in ((True, False, False), (False, True, True)):
        raise SettingError("calibrate takes either --scores FILE, or --good DIR and --bad DIR")
    if arguments.scores:
        labelled = calibration.read_scores(arguments.scores)
    else:
        scored = _score_folders(arguments, settings)
        if not scored:
            return Exit.COULD_NOT_JUDGE
        labelled = calibration.from_records(*scored)
    thresholds = {"aesthetic": settings.threshold, "clip": settings.clip_threshold}
    result = calibration.calibrate(labelled, thresholds, settings.veto)
    print(result.text())
    if settings.json:
        text = json.dumps(result.to_dict(), indent=2, allow_nan=False) + "\n"
        try:
            write_report(settings.json, text)
        except OSError as error:
            raise InputError(f"cannot write {settings.json}: {error.strerror}") from None
    return Exit.GOOD


def _score_folders(
    arguments: Namespace, settings: Settings
) -> tuple[list[Record], list[Record]] | None:
    """The records of both folders, or None when one of them gave no verdict at all."""
    sweep = Sweep(settings)
    sweeps = [sweep.over([folder], arguments.prompt) for folder in (arguments.good, arguments.bad)]
    good, bad = ([result.record for result in results] for results in sweeps)
    for record in [record for record in good + bad if not record.ok][:MOST_EXPLAINED]:
        print(f"Left out: {describe(record).splitlines()[0]}", file=sys.stderr)
    lines = remarks(Run(good + bad, sweep.ledger.usage, settings, "--"))
    show(Line(one_line(line.text), line.tone) for line in lines if line.tone != "warning")
    return (good, bad) if all(any(record.ok for record in side) for side in (good, bad)) else None


COMMANDS: dict[str, Callable[[Namespace, Settings], Exit]] = {
    command.__name__: command for command in (check, rank, prompt, calibrate, fetch, doctor)
}
