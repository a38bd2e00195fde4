"""The files that a run leaves, the same from pytest and from the command line.

`begin` refuses a file that must not be replaced, and `write_files` writes at the end. In between,
an earlier run's report is set aside, so that it cannot speak for a run that gets killed.
"""

import os
import pkgutil
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path

from ..core.errors import WouldOverwrite
from ..core.files import write_atomically, write_new
from ..core.text import nearby, one_line, redact
from ..results.tally import Line, Tally
from ..settings.kinds import STDOUT
from ..settings.overwrites import refuse_overwrites
from ..settings.table import OPTIONS, Settings
from . import formats
from .formats import Format
from .replacing import check_replaceable, checksummed


def _formats() -> Iterator[Format]:
    for module in pkgutil.iter_modules(formats.__path__, f"{formats.__name__}."):
        import_module(module.name)
    return (each() for each in Format.__subclasses__())


FORMATS = {each.name: each for each in _formats()}
"""By the name of the setting that asks for each."""


def requested(settings: Settings) -> dict[Format, Path]:
    """The formats that these settings ask for, each with its path."""
    paths = {each: path for each in FORMATS.values() if (path := each.path(settings))}
    # The job summary gets the Markdown anyway, appended to what other steps wrote there.
    page = FORMATS["markdown"], Path(os.environ.get("GITHUB_STEP_SUMMARY", ""))
    return {each: path for each, path in paths.items() if (each, path) != page}


def only(settings: Settings, names: Iterable[str]) -> Settings:
    """The settings without any format but those named."""
    return settings.without(*(OPTIONS[name] for name in FORMATS.keys() - set(names)))


def begin(
    settings: Settings, inputs: Sequence[Path] = (), others: Mapping[str, Path] | None = None
) -> None:
    """Call this before any work. The arguments are those of `refuse_overwrites`.

    Raises:
        WouldOverwrite: A report's path is an input's, or holds a file that is not ours to replace.
    """
    refuse_overwrites(settings, inputs, others)
    for each, path in requested(settings).items():
        _found_at(path, each)
    disown_earlier_files(settings, "the run has not finished, or was stopped", create=False)


def disown_earlier_files(
    settings: Settings, why: str, inputs: Sequence[Path] = (), *, create: bool = True
) -> None:
    """Replace each earlier report with the reason that there is no new one.

    The earlier one is kept as `FILE.earlier`. Inputs and other people's files are left alone.
    With `create`, the reason is also written where there was no report.
    """
    for each, path in requested(settings).items():
        with suppress(WouldOverwrite, OSError):
            refuse_overwrites(only(settings, [each.name]), inputs)
            found = _found_at(path, each)
            if found in ("result", "unverified"):
                _keep(path, each, found)
            if found or (create and path != STDOUT):
                text = each.no_result(one_line(redact(why), 2000))
                _write(path, checksummed(partial(each.with_checksum, text), "notice"))


def write_outputs(tally: Tally) -> bool:
    """Write what was asked for, add a remark on each file, and say whether all went well."""
    makers = {name: partial(each.render, tally) for name, each in FORMATS.items()}
    lines = write_files(tally.settings, makers)
    tally.remarks += lines
    return all(line.tone != "bad" for line in lines)


def write_files(settings: Settings, makers: Mapping[str, Callable[[], str]]) -> list[Line]:
    """Write each format that was asked for. Markdown also goes to GitHub's job summary.

    Args:
        settings: They hold the paths.
        makers: By a format's name, a function that makes its text.

    Returns:
        A line about each file. A bad one tells of a failure.
    """
    makers = {name: cache(make) for name, make in makers.items()}
    lines = []
    for each, path in requested(settings).items():
        if path == STDOUT:
            sys.stdout.write(makers[each.name]().removeprefix("\ufeff"))
        else:
            lines.append(_write_report(path, each, makers[each.name]()))
    page = os.environ.get("GITHUB_STEP_SUMMARY")
    if page and "markdown" in makers:
        try:
            with Path(page).open("a", encoding="utf-8") as file:
                file.write(f"\n{makers['markdown']()}\n")
        except OSError as error:
            lines.append(Line(f"The job summary was not written: {error.strerror}", "warning"))
    return lines


def _write_report(path: Path, format_: Format, text: str) -> Line:
    content = checksummed(partial(format_.with_checksum, text))
    try:
        try:
            found = _found_at(path, format_)
        except WouldOverwrite:
            other = nearby(write_new(path, content)[0])
            return Line(f"FAILED to write {path}, which changed during the run; see {other}", "bad")
        if found == "unverified":
            _keep(path, format_, found)
        _write(path, content)
    except OSError as error:
        return Line(f"FAILED to write {path}: {error.strerror}", "bad")
    with suppress(WouldOverwrite, OSError):
        if found == "notice" and _found_at(_earlier(path), format_) == "result":
            _earlier(path).unlink()
    return Line(f"{format_.title}: {nearby(path)}")


def _found_at(path: Path, format_: Format) -> str | None:
    def is_ours(content: bytes) -> bool:
        return format_.predates_checksums(content.decode(errors="replace").replace("\r\n", "\n"))

    return None if path == STDOUT else check_replaceable(path, format_.name, is_ours)


def _keep(path: Path, format_: Format, found: str) -> None:
    """Copy a report before it is replaced. One with no checksum may hold edits, so it stays."""
    content, copy = path.read_bytes(), _earlier(path)
    try:
        taken = _found_at(copy, format_) == "unverified"
    except WouldOverwrite:
        taken = True
    if taken or found == "unverified":
        copy, _ = write_new(path.with_name(f"{path.name}.bak"), content)
    else:
        write_atomically(copy, content)
    shutil.copymode(path, copy)


def _earlier(path: Path) -> Path:
    return path.with_name(f"{path.name}.earlier")


def _write(path: Path, content: bytes) -> None:
    """Whole or not at all, and through a link. A pipe or a device can only be written in place."""
    if path.exists() and not path.is_file():
        path.write_bytes(content)
    else:
        write_atomically(path.resolve(), content, durable=True)
