"""How the terminal and the Markdown summary name an image and show a vote."""

import re

from ..core.text import one_line
from ..results.records import Record

_UNNAMED = re.compile(r"image(\[\d+\])?")


def full_name(record: Record) -> str:
    """The test's id as pytest takes it, and then the image.

    An in-memory image has no name. It goes by its test, with the number of the call if that is
    not the first, and its place in a batch.
    """
    name = record.name
    if record.test and (unnamed := _UNNAMED.fullmatch(name)):
        call = re.match(r"#\d+", record.slot or "")
        name = f"{call[0] if call and call[0] != '#1' else ''}{unnamed[1] or ''}"
    return one_line(f"{record.test or ''} {name}")


def short_name(record: Record) -> str:
    """The image's own name, or for one that has none its test's, without the file."""
    if record.test and _UNNAMED.fullmatch(record.name):
        return full_name(record).split("::", 1)[-1]
    return one_line(record.name)


def vote_cell(record: Record, judge: str) -> str:
    """A judge's number and vote, such as `5.41 bad`, or `-` if it was not asked."""
    vote, figure = record.answers.get(judge, "skipped"), record.figure(judge)
    silent = vote == "skipped" or record.excuses(judge)
    return "-" if silent else f"{figure} {vote}" if figure else vote
