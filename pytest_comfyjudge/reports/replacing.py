"""We replace only a file that we wrote and that nobody has changed since.

Each report carries a checksum of its own content. So the rule also holds for a file that was
moved, committed, or restored on another machine.
"""

import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

from ..core.errors import WouldOverwrite

_CHECKSUM = re.compile(rb"comfyjudge-(result|notice)-([0-9a-f]{16})")
_MOST_BYTES = 1_000_000_000


def checksummed(add: Callable[[str], str], kind: str = "result") -> bytes:
    """A file's content. `add` gives its text with a checksum in it, anywhere.

    `kind` is `result`, or `notice` for a file that only says why there is none.
    """
    blank = f"comfyjudge-{kind}-{'0' * 16}"
    content = add(blank).encode(errors="replace")
    before, _, after = content.rpartition(blank.encode())
    return before + f"comfyjudge-{kind}-{_digest(content)}".encode() + after


def check_replaceable(path: Path, writer: str, is_ours: Callable[[bytes], bool]) -> str | None:
    """Say what is at `path`, if it may be replaced.

    Args:
        path: The file that is to be written.
        writer: The setting or flag that names it, for the message.
        is_ours: Tells whether content without a checksum was written by this package.

    Returns:
        `result` or `notice` for a file whose checksum holds, `unverified` for one that only
        `is_ours` vouches for, and None if there is nothing to lose: no file, an empty one, or a
        device.

    Raises:
        WouldOverwrite: The file is someone else's, or has been edited.
    """
    # Unlike Path, os.path survives a name that is too long.
    if not os.path.isfile(path) or not (size := path.stat().st_size):  # noqa: PTH113
        return None
    content = path.read_bytes() if size <= _MOST_BYTES and os.access(path, os.R_OK) else b""
    kinds = {found[2].decode(): found[1].decode() for found in _CHECKSUM.finditer(content)}
    if kind := kinds.get(_digest(content)):
        return kind
    if not kinds and is_ours(content):
        return "unverified"
    why = "has been edited since it was written" if kinds else "is not comfyjudge's, or was edited"
    raise WouldOverwrite(
        f"{writer} would overwrite {path}, which {why}; name another file, or move this one away"
    )


def _digest(content: bytes) -> str:
    """Git may change line endings and a final newline, which is no edit."""
    plain = _CHECKSUM.sub(b"", content).replace(b"\r\n", b"\n").rstrip()
    return hashlib.sha256(plain).hexdigest()[:16]
