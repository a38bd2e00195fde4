"""The files that a run leaves, the same from pytest and from the command line."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from html import escape
from pathlib import Path

from ..core.errors import SettingError
from ..core.files import write_atomically
from ..core.text import nearby, one_line
from ..results.tally import Line, Tally
from ..settings.kinds import STDOUT
from ..settings.overwrites import refuse_overwrites
from ..settings.table import OPTIONS, Settings
from .sheet import records_csv, to_csv
from .summary import remarks, step_summary

FORMAT = 1
TITLES = {"json": "JSON results", "csv": "CSV", "html": "HTML report"}
_LOCAL = ("preview", "reference_preview", "path", "frame_pixels")


def results_json(tally: Tally) -> str:
    content = {
        "format": FORMAT,
        "results": [
            {key: value for key, value in record.to_json().items() if key not in _LOCAL}
            for record in tally.records
        ],
        "totals": tally.totals,
        "usage": asdict(tally.usage),
    }
    return json.dumps(content, indent=2, allow_nan=False) + "\n"


def results_html(tally: Tally) -> str:
    from .html import render

    lines = [Line(one_line(text), tone) for text, tone in remarks(tally)]
    return render(tally.records, lines, tally.settings)


def write_files(settings: Settings, makers: Mapping[str, Callable[[], str]]) -> list[Line]:
    """Write each of `json`, `csv` and `html` that was asked for. A bad line tells of a failure."""
    lines = []
    for setting, make in makers.items():
        path: Path | None = settings[OPTIONS[setting]]
        if path == STDOUT:
            sys.stdout.write(make().removeprefix("\ufeff"))
        elif path:
            try:
                _write(path, make())
            except OSError as error:
                lines.append(Line(f"FAILED to write {path}: {error.strerror}", "bad"))
            else:
                lines.append(Line(f"{TITLES[setting]}: {nearby(path)}"))
    return lines


def disown_earlier_files(settings: Settings, why: str, inputs: Iterable[Path] = ()) -> None:
    """After a command that failed, no earlier run's file may speak for it, and none is lost."""
    why = one_line(why, 2000)
    # Each notice's fixed start, by which a second failure knows not to keep it, and its rest.
    notices = {
        Settings.json: (
            f'{{"format": {FORMAT}, "outcome": "unclear", "reason": ',
            json.dumps(why) + "}\n",
        ),
        Settings.csv: ('\ufeff"error"\n', to_csv(["error"], [{"error": why}]).partition("\n")[2]),
        Settings.html: (
            '<!doctype html><meta charset="utf-8"><title>No result</title><h1>No result</h1>',
            f"<p>{escape(why)}</p>\n",
        ),
    }
    with suppress(SettingError, OSError):
        refuse_overwrites(settings, inputs)
        for option, (start, rest) in notices.items():
            if (path := settings[option]) and path != STDOUT:
                if path.is_file() and not (earlier := path.read_bytes()).startswith(start.encode()):
                    write_atomically(path.with_name(f"{path.name}.earlier"), earlier)
                _write(path, start + rest)


def _write(path: Path, text: str) -> None:
    """Whole or not at all, and through a link. A pipe or a device can only be written in place."""
    content = text.encode(errors="replace")
    if path.exists() and not path.is_file():
        path.write_bytes(content)
    else:
        write_atomically(path.resolve(), content, durable=True)


def write_outputs(tally: Tally) -> bool:
    """Write what was asked for, add a remark on each file, and say whether all went well."""
    makers = {
        "json": lambda: results_json(tally),
        "csv": lambda: records_csv(tally.records, tally.ranked),
        "html": lambda: results_html(tally),
    }
    lines = write_files(tally.settings, makers)
    if (page := os.environ.get("GITHUB_STEP_SUMMARY")) and (tally.records or tally.gate):
        try:
            with Path(page).open("a", encoding="utf-8") as file:
                file.write(step_summary(tally))
        except OSError as error:
            lines.append(Line(f"The step summary was not written: {error.strerror}", "warning"))
    tally.remarks += lines
    return all(line.tone != "bad" for line in lines)
