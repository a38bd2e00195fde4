"""Small models are made once for a checkout, and not by each worker of each run."""

import hashlib
import inspect
import shutil
from importlib import metadata
from pathlib import Path

from filelock import FileLock

STORE = Path(__file__).parents[2] / ".pytest_cache" / "tiny-models"
LIBRARIES = ("torch", "transformers", "open_clip_torch", "tokenizers", "safetensors")


def kept(write, folder):
    """`folder` as `write(folder)` fills it. It runs again when its module or a library changes."""
    facts = [inspect.getsource(inspect.getmodule(write)), *map(metadata.version, LIBRARIES)]
    stored = STORE / f"{write.__name__}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:12]}"
    STORE.mkdir(parents=True, exist_ok=True)
    with FileLock(stored.with_suffix(".lock")):
        if not stored.exists():
            write(folder)
            partial = shutil.copytree(folder, stored.with_suffix(".partial"), dirs_exist_ok=True)
            partial.rename(stored)
    return shutil.copytree(stored, folder, dirs_exist_ok=True)
