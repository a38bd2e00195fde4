"""What is kept on disk: the hash that names it, and writing it whole or not at all."""

import contextlib
import hashlib
import itertools
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path


def digest(*parts: object) -> str:
    """Behind every cache key and fingerprint. Stored baselines depend on it."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def write_atomically(
    path: Path, content: bytes, *, durable: bool = False, private: bool = False
) -> None:
    """`durable` waits for the disk, for a file that cannot be made again."""
    with _partial(path, content, durable, 0o600 if private else 0o666) as partial:
        with contextlib.suppress(OSError):
            shutil.copymode(path, partial)
        partial.replace(path)


def write_new(path: Path, content: bytes) -> tuple[Path, bool]:
    """Never replaces a file: a taken name gets a number, unless that file is the same already.

    Gives where the content now is, and whether it had to be written.
    """
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    while True:
        target = path
        while os.path.lexists(target):
            if _holds(target, content):
                return target, False
            target = next(numbered)
        with _partial(target, content, durable=True) as partial:
            try:
                os.link(partial, target)  # Unlike a rename, it fails if another run was first.
            except FileExistsError:
                continue
            except OSError:  # FAT and some network drives have no links.
                partial.rename(target)
        return target, True


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


@contextlib.contextmanager
def _partial(path: Path, content: bytes, durable: bool, mode: int = 0o666) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name[:80]}.{uuid.uuid4().hex}.partial")
    try:
        partial.touch(mode, exist_ok=False)
        with partial.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        yield partial
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
