"""`comfyjudge calibrate`."""

import json
import sys
from argparse import Namespace
from pathlib import Path

from ..core.errors import InputError, SettingError
from ..core.text import inert, one_line
from ..pipeline.jobs import find_jobs
from ..pipeline.registry import BUILT_IN
from ..pipeline.selection import select
from ..reports.failure import headline
from ..reports.outputs import write_files
from ..reports.remarks import remarks
from ..results.records import Record
from ..results.tally import Line
from ..settings.table import Settings
from .command import MOST_EXPLAINED, Command
from .console import JUDGING, Commands, Exit, say, show


def declare(commands: Commands) -> None:
    settings = [name for name in JUDGING if name != "report_only"]
    command = commands.add(calibrate, "fit the thresholds to your own labels", [*settings, "json"])
    command.add_argument("--scores", type=Path, metavar="FILE", help="the HTML report's CSV")
    command.add_argument("--good", metavar="DIR", help="a folder of images that you accept")
    command.add_argument("--bad", metavar="DIR", help="a folder of images that you reject")
    command.add_argument("--prompt", metavar="TEXT", help="default: the one in each file")


def calibrate(arguments: Namespace, settings: Settings) -> Exit:
    """Fit the thresholds to a labelled CSV, or to a good and a bad folder."""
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
    options = {name: judge.scale.threshold for name, judge in BUILT_IN.items()}
    thresholds = {name: settings[option] for name, option in options.items() if option}
    chosen = select(settings)
    result = calibration.calibrate(labelled, thresholds, [*chosen.rules.veto], [*chosen.fallback])
    text = json.dumps(result.to_dict(), indent=2, allow_nan=False) + "\n"
    written = write_files(settings, {"json": lambda: text})
    say(result.text(), settings)
    for line in written:
        if line.tone == "bad":
            raise InputError(line.text)
    return Exit.GOOD


def _score_folders(
    arguments: Namespace, settings: Settings
) -> tuple[list[Record], list[Record]] | None:
    """The records of both folders, or None when one of them gave no verdict at all."""
    command = Command(settings)
    liked, disliked = (
        find_jobs([each], arguments.prompt) for each in (arguments.good, arguments.bad)
    )
    command.judge(liked + disliked)
    run = command.tally()
    for record in [record for record in run.records if not record.ok][:MOST_EXPLAINED]:
        print(inert(f"Left out: {headline(record)}"), file=sys.stderr)
    lines = [line for line in remarks(run) if line.tone != "warning"]
    show((Line(one_line(line.text), line.tone) for line in lines), settings)
    sides = run.records[: len(liked)], run.records[len(liked) :]
    return sides if all(any(record.ok for record in side) for side in sides) else None
