"""A checkpoint's tensors by name, on the device and in the number type that a pass needs.

On a CPU, a matrix is converted to the fast type once and stored in a file. Every process maps that
file, so xdist's workers share one copy in memory.
"""

import contextlib
import logging
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import filelock
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from ..core.errors import JudgeError
from . import hardware, int8

FORMAT = 1
"""Raise this when a converted file would change."""
KEPT_MODELS = 8
LOCK_SECONDS = 120

log = logging.getLogger(__name__)


class Weights:
    """Reads each tensor at its first use. `spec` is the engine's."""

    def __init__(self, spec: dict[str, Any]) -> None:
        self._spec = spec
        path = Path(spec["path"])
        self.mapped: dict[str, Tensor] = {}
        """Every tensor as it is stored. It takes no memory until it is read."""
        self._files: dict[str, Path] = {}
        for file in sorted(path.glob("*.safetensors")) if path.is_dir() else [path]:
            tensors = load_file(file)
            self.mapped |= tensors
            self._files |= dict.fromkeys(tensors, file)
        self.device = hardware.CPU
        self._placed: dict[tuple[str, torch.dtype], Any] = {}

    def place(self, device: torch.device) -> None:
        """Use another device from now on, and free what the last one held."""
        if device != self.device:
            self.device, self._placed = device, {}

    def get(self, name: str, dtype: torch.dtype = torch.float32) -> Tensor:
        """A small tensor, such as a bias, on the device."""
        if (name, dtype) not in self._placed:
            self._placed[name, dtype] = self.stored(name).to(self.device, dtype)
        tensor: Tensor = self._placed[name, dtype]
        return tensor

    def rows(self, name: str, ids: Any) -> Tensor:
        """Rows of an embedding table, in fp32. The table itself never moves to a GPU."""
        return self._read(name)[torch.as_tensor(ids)].to(self.device, torch.float32)

    def linear(self, x: Tensor, layer: str, dtype: torch.dtype, bias: bool = True) -> Tensor:
        """Apply the layer whose tensors are `layer` + "weight" and `layer` + "bias".

        The product is computed in `dtype`. So is the result, but for int8, where it is in fp32.
        """
        return self.linears(x, [layer], dtype, bias)[0]

    def linears(
        self, x: Tensor, layers: Sequence[str], dtype: torch.dtype, bias: bool = True
    ) -> list[Tensor]:
        """`linear` for several layers that take the same input, which is converted only once."""
        matrices = (self._matrix(f"{layer}weight", dtype) for layer in layers)
        if dtype == torch.int8:
            tokens = int8.quantize_tokens(x.flatten(0, -2))
            results = [int8.linear(tokens, each).view(*x.shape[:-1], -1) for each in matrices]
        else:
            x = x.to(dtype)
            results = [hardware.linear(x, each) for each in matrices]
        if bias:  # oneDNN is slower to add it than a separate pass is.
            for result, layer in zip(results, layers, strict=True):
                result += self.get(f"{layer}bias", result.dtype)
        return results

    def _matrix(self, name: str, dtype: torch.dtype) -> Any:
        on_cpu = self.device == hardware.CPU
        if on_cpu and dtype == torch.float32:
            # Beside a fast copy, the original is needed too seldom to stay in memory.
            has_copy = (name, torch.int8) in self._placed or (name, torch.bfloat16) in self._placed
            return (self._read(name) if has_copy else self.stored(name)).float()
        if (name, dtype) not in self._placed:
            if on_cpu and dtype != self.stored(name).dtype:
                parts = self._converted(name, dtype)
                matrix = int8.Matrix(**parts) if dtype == torch.int8 else parts["values"]
            else:
                matrix = (self.stored(name) if on_cpu else self._read(name)).to(self.device, dtype)
            self._placed[name, dtype] = matrix
        return self._placed[name, dtype]

    def stored(self, name: str) -> Tensor:
        """A tensor as its file holds it. Raises JudgeError if the checkpoint lacks it."""
        if name not in self.mapped:
            raise JudgeError(f"{self._spec['path']} lacks {name}; {self._spec['remedy']}")
        return self.mapped[name]

    def _read(self, name: str) -> Tensor:
        """Through a mapping of its own, so that its memory is freed as soon as it is dropped."""
        self.stored(name)
        with safe_open(self._files[name], "pt") as file:
            tensor: Tensor = file.get_tensor(name)
        return tensor

    def _converted(self, name: str, dtype: torch.dtype) -> dict[str, Tensor]:
        if self._spec["converted"]:
            kind = str(dtype).removeprefix("torch.")
            path = Path(self._spec["converted"], f"{name}.{kind}-{FORMAT}.safetensors")
            with contextlib.suppress(OSError, SafetensorError):
                return load_file(path)
            try:
                return self._store(path, name, dtype)
            except (OSError, SafetensorError) as error:
                log.warning("converting in memory, since %s cannot be written: %s", path, error)
                self._spec["converted"] = None
        return self._convert(name, dtype)

    def _store(self, path: Path, name: str, dtype: torch.dtype) -> dict[str, Tensor]:
        if not path.parent.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            log.info("converting %s to %s in %s", self._spec["name"], dtype, path.parent)
            _prune(path.parent.parent)
        with filelock.FileLock(path.with_name("lock"), timeout=LOCK_SECONDS):
            with contextlib.suppress(OSError, SafetensorError):
                return load_file(path)  # Another worker wrote it while this one waited.
            partial = path.with_name("partial")
            save_file(self._convert(name, dtype), partial)
            with partial.open("r+b") as file:
                os.fsync(file.fileno())  # Or a power cut could leave a whole file of zeros.
            partial.replace(path)
        return load_file(path)

    def _convert(self, name: str, dtype: torch.dtype) -> dict[str, Tensor]:
        if dtype == torch.int8:
            return int8.quantize_weight(self._read(name))._asdict()
        return {"values": self._read(name).to(dtype)}


def _prune(folder: Path) -> None:
    """Delete the converted weights of all but the newest models."""
    for old in sorted(folder.glob("*/"), key=os.path.getmtime)[:-KEPT_MODELS]:
        shutil.rmtree(old, ignore_errors=True)
