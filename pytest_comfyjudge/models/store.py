"""The folder of stored models, and content hashes of model files."""

import contextlib
import hashlib
import os
import re
from pathlib import Path

import platformdirs

SHA256 = re.compile(r"[0-9a-f]{64}")
# A smaller file is hashed or converted in less time than a stored result would save.
LARGE_BYTES = 64 * 2**20


def models_dir() -> Path:
    chosen = os.environ.get("COMFYJUDGE_MODELS_DIR")
    if chosen:
        return absolute(Path(chosen))
    return platformdirs.user_cache_path("comfyjudge", appauthor=False) / "models"


def absolute(path: Path) -> Path:
    """Safe from a later `chdir`. Links stay: a venv's interpreter is one, and so is a hub file."""
    return Path(path).expanduser().absolute()


def content_hash(path: Path) -> str:
    """The file's SHA-256, without reading a large file twice."""
    if path.is_symlink():
        blob = path.readlink()
        if blob.parent.name == "blobs" and SHA256.fullmatch(blob.name):
            return blob.name  # The hub cache names a large file by its hash.
    status = path.stat()
    if status.st_size < LARGE_BYTES:
        return _read_hash(path)
    # The change time catches a copy over the file that keeps its size and modification time.
    identity = ascii((str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    memo = models_dir() / "hashes" / hashlib.sha256(identity.encode()).hexdigest()[:32]
    with contextlib.suppress(OSError, ValueError):
        if SHA256.fullmatch(digest := memo.read_text("ascii")):
            return digest
    digest = _read_hash(path)
    with contextlib.suppress(OSError):
        memo.parent.mkdir(parents=True, exist_ok=True)
        memo.write_text(digest, "ascii")
    return digest


def _read_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
