"""Records as JUnit properties."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from ..core.text import one_line
from ..results.records import Record
from ..results.tally import Tally
from .summary import plain

PREFIX = "comfyjudge"


def case_properties(records: Sequence[Record]) -> Iterator[tuple[str, str]]:
    """Numbered from 1, because a test may judge many images and names must not repeat."""
    for number, record in enumerate(records, 1):
        facts = {
            "image": record.name,
            "prompt": record.prompt,
            "prompt_source": record.prompt_source,
            "verdict": record.outcome,
            "score": f"{record.score:.4f}",
            "error": record.error,
            "panel": "screen" if record.screen_only else None,
            "notes": "; ".join(record.notes),
            "attachment": attachment(record),
            **{key: str(value) for key, value in record.origin.items()},
        }
        for judge, vote in record.answers.items():
            value = record.measure(judge)
            facts[f"{judge}.vote"] = vote
            facts[f"{judge}.score"] = None if value is None else f"{value:.4f}"
        for name, fact in facts.items():
            if fact:
                yield f"{PREFIX}.{number}.{name}", one_line(fact, 1000)


def suite_properties(tally: Tally) -> Iterator[tuple[str, str]]:
    """The run's totals, spending, gate and vote table, by name."""
    for name, total in (tally.totals | asdict(tally.usage)).items():
        yield f"{PREFIX}.{name}", str(total)
    if tally.gate:
        yield f"{PREFIX}.gate", tally.gate.text
    yield f"{PREFIX}.table", plain(tally, width=110, most_rows=200)


def attachment(record: Record) -> str | None:
    """The marker that GitLab and Jenkins look for in a test's output."""
    if not record.saved_as:
        return None
    path, project = Path(record.saved_as), os.environ.get("CI_PROJECT_DIR")
    if project and path.is_relative_to(project):  # GitLab finds it among the job's artifacts.
        return f"[[ATTACHMENT|{path.relative_to(project).as_posix()}]]"
    return f"[[ATTACHMENT|{path}]]"
