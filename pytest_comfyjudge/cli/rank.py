"""`comfyjudge rank`."""

import os
from argparse import Namespace
from pathlib import Path

from ..core.errors import InputError, SettingError
from ..core.text import count, nearby
from ..core.verdict import standing
from ..results.picks import copy_into, pick
from ..results.tally import Line
from ..settings.table import Settings
from .console import JUDGING, REPORTING, Commands, Exit
from .sweep import Command, declare_prompts


def declare(commands: Commands) -> None:
    command = commands.add(rank, "list images from best to worst", JUDGING + REPORTING)
    command.add_argument("paths", nargs="+", metavar="PATH", help="an image, a clip or a folder")
    declare_prompts(command)
    command.add_argument("--top", type=int, metavar="N", help="pick the best N")
    command.add_argument("--per-prompt", action="store_true", help="pick N for each prompt")
    command.add_argument("--distinct", action="store_true", help="pick no near duplicates")
    command.add_argument("--copy-to", metavar="DIR", help="copy the picks; never overwrites")


def rank(arguments: Namespace, settings: Settings) -> Exit:
    top, folder = arguments.top, _destination(arguments)
    sweep = Command(settings, arguments.verbose)
    jobs = sweep.jobs(arguments)
    # An earlier run's copies are no candidates, unless they are all there is.
    fresh = [job for job in jobs if not folder or Path(job.name).parent.resolve() != folder]
    if folder and 0 < len(fresh) < len(jobs):
        copies = f"{count(len(jobs) - len(fresh), 'image')} already in {nearby(folder)}"
        sweep.remarks.append(Line(f"Not ranked: {copies}, where the picks go", "warning"))
        jobs = fresh
    sweep.judge(jobs)
    run = sweep.tally()
    run.records.sort(key=standing)
    run.ranked = True

    if len(panels := dict.fromkeys(" and ".join(r.voters) for r in run.records if r.voters)) > 1:
        why = f"Scores from different judges are ranked apart: {'; '.join(panels)}"
        run.remarks.append(Line(why, "warning"))
    if run.records[0].ok and not panels:
        why = "No judge gave a score, so images with one verdict stay in the order given"
        run.remarks.append(Line(why, "warning"))
    elif run.records[0].ok:
        run.remarks.append(Line(f"Best: {run.records[0].name}"))
    if top:
        picks, twins = pick(run.records, top, arguments.per_prompt, arguments.distinct)
        run.listed = None if arguments.verbose else picks
        sweep.warn(f"Left out {count(len(twins), 'near duplicate')}", twins)
        if bad := sum(not record for record in picks):
            run.remarks.append(Line(f"Bad verdicts among the picks: {bad:,}", "warning"))
        if folder:
            try:
                copied = copy_into(folder, [Path(each.path) for each in picks if each.path])
            except OSError as error:
                raise InputError(f"cannot copy to {folder}: {error.strerror}") from None
            there = f" ({len(picks) - copied:,} more were there already)" * (copied < len(picks))
            run.remarks.append(Line(f"Copied {count(copied, 'image')} to {nearby(folder)}{there}"))
    return sweep.report(run, bad=not run.records[0])


def _destination(arguments: Namespace) -> Path | None:
    picking = arguments.copy_to is not None or arguments.per_prompt or arguments.distinct
    if arguments.top is None and picking:
        raise SettingError("--copy-to, --per-prompt and --distinct need --top N")
    if arguments.top is not None and arguments.top < 1:
        raise SettingError(f"--top must be a whole number from 1 up, not {arguments.top}")
    if arguments.copy_to is None:
        return None
    folder = Path(os.path.expanduser(arguments.copy_to)).resolve()  # noqa: PTH111
    if not arguments.copy_to.strip() or os.path.isfile(folder):  # noqa: PTH113
        raise SettingError(f"--copy-to must name a folder, not {arguments.copy_to!r}")
    return folder
