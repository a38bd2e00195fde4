"""Each judge's raw results and each file's screening, one small JSON file each.

The cache only ever saves work: whatever goes wrong with it reads as a miss. An entry is a SHA-256
line followed by JSON. The hash covers the key too, so a damaged or misplaced entry is not believed.
"""

import contextlib
import hashlib
import json
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..core.files import write_atomically

log = logging.getLogger(__name__)
_BLOCK = 4096
"""What even the smallest file takes on disk."""
_PAID = ".paid.json"
_OURS = re.compile(r"[0-9a-f]{64}\.(json|paid\.json|lock)(\.\w+\.partial)?")


class Cache:
    """With no folder it stores nothing."""

    def __init__(self, folder: Path | None, megabytes: float) -> None:
        self._folder = folder and folder / "results-1"
        self._bound = megabytes * 1e6

    def __bool__(self) -> bool:
        return self._folder is not None

    def get(self, key: str) -> Any:
        if not self._folder:
            return None
        for path in (self._folder / f"{key}.json", self._folder / f"{key}{_PAID}"):
            try:
                checksum, _, body = path.read_bytes().partition(b"\n")
            except OSError:
                continue
            if checksum == _checksum(key, body):
                with contextlib.suppress(OSError):
                    os.utime(path)  # The least recently used entries leave first.
                return json.loads(body)
        return None

    def put(self, key: str, value: object, *, paid: bool = False) -> bool:
        """Gives False if the folder cannot be written. What was `paid` for is evicted last."""
        if not self._folder:
            return True
        body = json.dumps(value, allow_nan=False).encode()
        path = self._folder / f"{key}{_PAID if paid else '.json'}"
        try:
            write_atomically(path, _checksum(key, body) + b"\n" + body)
        except OSError as error:
            log.log(logging.WARNING if paid else logging.DEBUG, "cannot write the cache: %s", error)
            return False
        # A byte for each block written since the folder was last measured, by any process.
        with contextlib.suppress(OSError), (self._folder / "written").open("ab") as tally:
            tally.write(bytes(len(body) // _BLOCK + 1))
            if tally.tell() * _BLOCK > 0.1 * self._bound:
                tally.truncate(0)
                self._trim(self._folder)
        return True

    @contextlib.contextmanager
    def exclusive(self, key: str, timeout: float) -> Iterator[None]:
        """Keep other threads and workers from computing `key` meanwhile, where that is possible."""
        from filelock import FileLock

        with contextlib.ExitStack() as stack:
            if self._folder:
                with contextlib.suppress(OSError, NotImplementedError):  # A timeout is an OSError.
                    self._folder.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(FileLock(self._folder / f"{key}.lock", timeout=timeout))
            yield

    def _trim(self, folder: Path) -> None:
        """Bring the folder under four fifths of the bound. Only our own files are touched."""
        entries = []
        for path in folder.iterdir():
            if _OURS.fullmatch(path.name):
                with contextlib.suppress(OSError):  # Another worker may be trimming too.
                    stat = path.stat()
                    age = path.name.endswith(_PAID), stat.st_mtime_ns
                    entries.append((age, max(stat.st_size, _BLOCK), path))
        size = sum(entry[1] for entry in entries)
        for _, taken, path in sorted(entries):
            if size <= 0.8 * self._bound:
                break
            with contextlib.suppress(OSError):
                path.unlink()
            size -= taken


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).hexdigest().encode()
