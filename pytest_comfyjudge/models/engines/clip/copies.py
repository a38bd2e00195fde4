"""Weights in another number type, kept on disk so that every worker maps the same pages."""

import contextlib
import os
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

KEPT_COPIES = 4
LOCK_SECONDS = 120


def converted(
    tensors: dict[str, Tensor], dtype: torch.dtype, stem: str | None
) -> dict[str, Tensor]:
    """`tensors` as `dtype`: mapped from a file that starts with `stem`, or else in memory."""
    if stem and any(tensor.dtype != dtype for tensor in tensors.values()):
        path = Path(f"{stem}-{str(dtype).removeprefix('torch.')}.safetensors")
        # A full or read-only disk costs the sharing, never the verdict.
        with contextlib.suppress(OSError, SafetensorError):
            return _read(path, tensors, dtype) or _write(path, tensors, dtype)
    return {name: tensor.to(dtype) for name, tensor in tensors.items()}


def _read(path: Path, tensors: dict[str, Tensor], dtype: torch.dtype) -> dict[str, Tensor] | None:
    try:
        copy = load_file(path)
    except (OSError, SafetensorError):
        return None
    wanted = {name: (tensor.shape, dtype) for name, tensor in tensors.items()}
    found = {name: (tensor.shape, tensor.dtype) for name, tensor in copy.items()}
    return copy if found == wanted else None


def _write(path: Path, tensors: dict[str, Tensor], dtype: torch.dtype) -> dict[str, Tensor]:
    import filelock

    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path.parent / "lock", timeout=LOCK_SECONDS):
        if copy := _read(path, tensors, dtype):
            return copy  # Another worker wrote it while this one waited.
        _prune(path.parent)
        partial = path.parent / "partial"
        try:
            save_file({name: tensor.to(dtype) for name, tensor in tensors.items()}, partial)
            with partial.open("r+b") as file:
                os.fsync(file.fileno())  # Or a power cut could leave a whole file of zeros.
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    return load_file(path)


def _prune(folder: Path) -> None:
    newest_first = sorted(folder.glob("*.safetensors"), key=os.path.getmtime, reverse=True)
    for old in newest_first[KEPT_COPIES - 1 :]:
        with contextlib.suppress(OSError):  # Windows keeps a file that someone has mapped.
            old.unlink()
