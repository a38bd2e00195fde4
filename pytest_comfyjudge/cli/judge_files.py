"""The commands on files: `check`, `rank` and `prompt`."""

import os
from argparse import Namespace
from pathlib import Path

from ..core.errors import InputError, SettingError
from ..core.text import count, nearby, one_line
from ..core.verdict import leading_scores, standing
from ..metadata.embedded import read_prompt
from ..picking import Picking, copy_picks, judge_for_picks
from ..results.records import Record
from ..results.tally import Line
from ..settings.table import Settings
from .command import Command, declare_prompts
from .console import JUDGING, REPORTING, Commands, Exit, complain, say
from .progress import with_progress


def declare(commands: Commands) -> None:
    """Add this module's commands."""
    checking = commands.add(check, "judge files and folders", JUDGING + REPORTING)
    ranking = commands.add(rank, "list images from best to worst", JUDGING + REPORTING)
    for command in (checking, ranking):
        command.add_argument(
            "paths", nargs="+", metavar="PATH", help="an image, a clip or a folder"
        )
        declare_prompts(command)
    ranking.add_argument("--top", type=int, metavar="N", help="pick the best N, which is quicker")
    ranking.add_argument("--per-prompt", action="store_true", help="pick N for each prompt")
    ranking.add_argument("--distinct", action="store_true", help="pick no near copies")
    ranking.add_argument("--copy-to", metavar="DIR", help="copy the picks; never overwrites")
    reading = commands.add(prompt, "show the prompt that a file was generated from")
    reading.add_argument("file", type=Path, metavar="FILE")


def check(arguments: Namespace, settings: Settings) -> Exit:
    """Judge every file. The exit code is 1 if any is bad."""
    command = Command(settings, arguments.verbose)
    records = command.judge(command.jobs(arguments))
    return command.report(command.tally(), bad=not all(records))


def rank(arguments: Namespace, settings: Settings) -> Exit:
    """List the files from best to worst, and pick the best. Exit with 1 if the best is bad."""
    folder = _destination(arguments)
    picking = arguments.top and Picking(arguments.top, arguments.per_prompt, arguments.distinct)
    command = Command(settings, arguments.verbose)
    jobs, remarks = command.jobs(arguments), command.remarks
    # Files already in the destination are not ranked, unless there are no others.
    fresh = [job for job in jobs if not folder or Path(job.name).parent.resolve() != folder]
    if folder and 0 < len(fresh) < len(jobs):
        copies = f"{count(len(jobs) - len(fresh), 'image')} already in {nearby(folder)}"
        remarks.append(Line(f"Not ranked: {copies}, where the picks go", "warning"))
        jobs = fresh
    # `fail_under` is about the share of all the pictures, so then every one is judged in full.
    if picking and settings.fail_under is None:
        command.protect(jobs)
        command.records += judge_for_picks(command.panel, jobs, picking, with_progress)
    else:
        command.judge(jobs)
    tally = command.tally()
    tally.records.sort(key=standing)
    tally.ranked, best = True, tally.records[0]

    panels = dict.fromkeys(" and ".join(r.voters) for r in tally.records if r.voters and r.ok)
    if len(panels) > 1:
        why = f"Scores from different judges are ranked apart: {'; '.join(panels)}"
        remarks.append(Line(why, "warning"))
    if best.ok and not (panels or leading_scores(best)):
        why = "No judge gave a score, so images with one verdict stay in the order given"
        remarks.append(Line(why, "warning"))
    elif best.ok:
        remarks.append(Line(f"Best: {best.name}"))
    if picking:
        groups, duplicates = picking.among(tally.records)
        picks = [pick for group in groups.values() for pick in group]
        tally.listed = None if arguments.verbose else picks
        command.warn(f"Left out {count(len(duplicates), 'near duplicate')}", duplicates)
        if bad := sum(not record for record in picks):
            remarks.append(Line(f"Bad verdicts among the picks: {bad:,}", "warning"))
        if folder:
            _copy(picks, folder, command)
    return command.report(tally, bad=not best)


def _copy(picks: list[Record], folder: Path, command: Command) -> None:
    try:
        copied, displaced = copy_picks(picks, folder)
    except OSError as error:
        raise InputError(f"cannot copy to {folder}: {error.strerror}") from None
    there = f" ({len(picks) - copied:,} more were there already)" * (copied < len(picks))
    command.remarks.append(Line(f"Copied {count(copied, 'image')} to {nearby(folder)}{there}"))
    command.warn(f"Displaced from the picks, and still in {nearby(folder)}", displaced)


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


def prompt(arguments: Namespace, settings: Settings) -> Exit:
    """Print the prompt that a file carries, and where it was found."""
    try:
        found = read_prompt(arguments.file)
    except InputError as error:
        complain(str(error))
        return Exit.COULD_NOT_JUDGE
    rows = [("source", found.source)]
    rows += [("positive", text) for text in found.positive]
    rows += [("negative", text) for text in found.negative if text.strip()]
    for label, text in rows:
        lines = map(one_line, text.strip().splitlines())
        say(f"{label:<10}" + f"\n{'':<10}".join(lines), settings)
    return Exit.GOOD
