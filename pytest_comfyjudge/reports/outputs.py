"""The files that a run leaves, the same from pytest and from the command line."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from ..core.text import nearby, one_line
from ..results.run import Line, Run
from .summary import remarks, step_summary

FORMAT = 1


def results_json(run: Run) -> str:
    content = {
        "format": FORMAT,
        "results": [
            {key: value for key, value in vars(record).items() if key != "preview"}
            for record in run.records
        ],
        "totals": run.totals,
        "usage": asdict(run.usage),
    }
    return json.dumps(content, indent=2, allow_nan=False) + "\n"


def results_html(run: Run) -> str:
    from .html import render

    return render(run.records, [one_line(line.text) for line in remarks(run)])


def write_report(path: Path, text: str) -> None:
    """In place, so that the path may also be a link or `/dev/stdout`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", errors="replace")


def write_outputs(run: Run) -> bool:
    """Write what was asked for, add a remark on each file, and say whether all went well."""
    wanted: list[tuple[str, Path | None, Callable[[Run], str]]] = [
        ("JSON results", run.settings.json, results_json),
        ("HTML report", run.settings.html, results_html),
    ]
    lines = []
    for title, path, render in wanted:
        if path:
            try:
                write_report(path, render(run))
            except OSError as error:
                lines.append(Line(f"FAILED to write {path}: {error.strerror}", "bad"))
            else:
                lines.append(Line(f"{title}: {nearby(path)}"))
    if (page := os.environ.get("GITHUB_STEP_SUMMARY")) and (run.records or run.gate):
        try:
            with Path(page).open("a", encoding="utf-8") as file:
                file.write(step_summary(run))
        except OSError as error:
            lines.append(Line(f"The step summary was not written: {error.strerror}", "warning"))
    run.remarks += lines
    return all(line.tone != "bad" for line in lines)
