"""The files that a run leaves, the same from pytest and from the command line."""

import json
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path

from ..core.text import nearby, one_line
from ..results.run import Line, Run
from ..settings.kinds import STDOUT
from ..settings.table import Settings
from .sheet import records_csv
from .summary import remarks, step_summary

FORMAT = 1
TITLES = {"json": "JSON results", "csv": "CSV", "html": "HTML report"}
_LOCAL = ("preview", "reference_preview", "path", "frame_pixels")


def results_json(run: Run) -> str:
    content = {
        "format": FORMAT,
        "results": [
            {key: value for key, value in record.to_json().items() if key not in _LOCAL}
            for record in run.records
        ],
        "totals": run.totals,
        "usage": asdict(run.usage),
    }
    return json.dumps(content, indent=2, allow_nan=False) + "\n"


def results_html(run: Run) -> str:
    from .html import render

    return render(run.records, [one_line(line.text) for line in remarks(run)], run.settings)


def write_files(settings: Settings, makers: Mapping[str, Callable[[], str]]) -> list[Line]:
    """Write each of `json`, `csv` and `html` that was asked for. A bad line tells of a failure."""
    lines = []
    for setting, make in makers.items():
        path: Path | None = getattr(settings, setting)
        if path == STDOUT:
            sys.stdout.write(make().removeprefix("\ufeff"))
        elif path:
            try:
                # In place, so that the path may also be a link or a pipe.
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(make(), encoding="utf-8", errors="replace")
            except OSError as error:
                lines.append(Line(f"FAILED to write {path}: {error.strerror}", "bad"))
            else:
                lines.append(Line(f"{TITLES[setting]}: {nearby(path)}"))
    return lines


def write_outputs(run: Run) -> bool:
    """Write what was asked for, add a remark on each file, and say whether all went well."""
    makers = {
        "json": lambda: results_json(run),
        "csv": lambda: records_csv(run.records, run.ranked),
        "html": lambda: results_html(run),
    }
    lines = write_files(run.settings, makers)
    if (page := os.environ.get("GITHUB_STEP_SUMMARY")) and (run.records or run.gate):
        try:
            with Path(page).open("a", encoding="utf-8") as file:
                file.write(step_summary(run))
        except OSError as error:
            lines.append(Line(f"The step summary was not written: {error.strerror}", "warning"))
    run.remarks += lines
    return all(line.tone != "bad" for line in lines)
