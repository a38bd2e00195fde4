"""Records as JUnit properties."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from ..records import Record
from ..run import Run
from ..text import one_line
from .summary import plain

PREFIX = "comfyjudge"


def case_properties(records: Sequence[Record]) -> Iterator[tuple[str, str]]:
    """Numbered from 1, because a test may judge many images and names must not repeat."""
    for number, record in enumerate(records, 1):
        facts = {
            "image": record.image,
            "prompt": record.prompt,
            "prompt_source": record.prompt_source,
            "verdict": record.outcome,
            "score": f"{record.score:.4f}",
            "error": record.error,
            "panel": "screen" if record.screen_only else None,
            "notes": "; ".join(record.notes),
            "attachment": attachment(record),
        }
        for judge, vote in record.votes.items():
            value = record.measure(judge)
            facts[f"{judge}.vote"] = vote
            facts[f"{judge}.score"] = None if value is None else f"{value:.4f}"
        for name, fact in facts.items():
            if fact:
                yield f"{PREFIX}.{number}.{name}", one_line(fact, 1000)


def suite_properties(run: Run) -> Iterator[tuple[str, str]]:
    for name, total in (run.totals | asdict(run.usage)).items():
        yield f"{PREFIX}.{name}", str(total)
    if run.gate:
        yield f"{PREFIX}.gate", run.gate.text
    yield f"{PREFIX}.table", plain(run, width=110, most_rows=200)


def attachment(record: Record) -> str | None:
    """The marker that GitLab and Jenkins look for in a test's output."""
    return record.saved_as and f"[[ATTACHMENT|{record.saved_as}]]"
