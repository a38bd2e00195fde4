"""What engines share: the device, batches, and retrying when the device runs out of memory."""

import contextlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..core.errors import JudgeError
from . import hardware
from .weights import Weights

T = TypeVar("T")


class Engine(ABC):
    """Serves one thread at a time. The host turns whatever it raises into a JudgeError."""

    # On a CPU a larger batch falls out of the cache and gains nothing.
    cpu_batch = 4
    gpu_batch = 64

    def __init__(self, device: str, spec: dict[str, Any]) -> None:
        self.spec = spec
        self.name: str = spec["name"]
        self.folder = Path(spec["path"])
        self.notices: list[str] = []
        self._batch: int
        self._chosen = hardware.choose_device(device)
        self._use(self._chosen)

    @abstractmethod
    def load(self) -> None:
        """Read the weights, on the CPU."""

    @abstractmethod
    def place(self) -> None:
        """Have the weights on `device`, and nowhere else. Called before each piece of work."""

    def quiet(self) -> contextlib.AbstractContextManager[None]:
        """Surrounds loading and every call, for a library that logs or warns."""
        return contextlib.nullcontext()

    def fast_dtype(self) -> torch.dtype:
        """The type of results that need not be exact."""
        return torch.float32

    def describe(self) -> str:
        """A line for `comfyjudge doctor` and the log."""
        return f"device {self.device.type}, fast type {str(self.fast_dtype()).split('.')[1]}"

    def batch_size(self) -> int:
        """How many items it takes at once. Running out of memory lowers it."""
        return self._batch

    def release(self) -> None:
        """Leave the GPU until the next piece of work, which tries it again even if it was full."""
        if self._chosen != hardware.CPU:
            self._use(hardware.CPU)
            with hardware.own_settings(hardware.CPU):
                self.place()
            self._use(self._chosen)
            self.notices.clear()
            hardware.release_memory(self._chosen)

    def at_precision(
        self, work: Callable[[Any, torch.dtype], Tensor], items: Any, exact: bool
    ) -> tuple[NDArray[np.float32], bool]:
        """`work` on batches, in the fast type unless `exact`; and whether all were in fp32."""

        def batch(some: Any) -> tuple[Tensor, bool]:
            if not exact and (dtype := self.fast_dtype()) != torch.float32:
                result = work(some, dtype)
                if result.isfinite().all():  # fp16 can overflow.
                    return result, False
            return work(some, torch.float32), True

        batches = self.in_batches(batch, items)
        return self.joined([each for each, _ in batches]), all(each for _, each in batches)

    def in_batches(self, work: Callable[[Any], T], items: Any) -> list[T]:
        """`work` on successive slices of `items`, each as long as fits in memory."""
        results, done = [], 0

        def next_batch() -> T:
            return work(items[done : done + self._batch])

        while done < len(items):
            results.append(self.within_memory(next_batch, len(items) - done))
            done += self._batch
        return results

    def within_memory(self, work: Callable[[], T], items: int = 1) -> T:
        """The generator usually holds the same GPU: halve the batch, then move to the CPU."""
        while True:
            tried = min(items, self._batch)
            try:
                with hardware.own_settings(self.device):
                    self.place()
                    return work()
            except (RuntimeError, MemoryError) as error:
                if not hardware.is_out_of_memory(error) or (tried, self.device.type) == (1, "cpu"):
                    raise
            # Out here the traceback is gone, and with it the tensors that it held.
            device = self.device
            if tried > 1:
                self._batch = tried // 2
            else:
                self._use(hardware.CPU)
                self.place()
                self.notices.append(
                    f"{self.name} ran out of memory on {device.type} and moved to the CPU"
                )
            hardware.release_memory(device)

    def normalised(self, pixels: NDArray[np.uint8], mean: list[float], std: list[float]) -> Tensor:
        """[images, height, width, 3] as the [images, 3, height, width] that a model takes."""
        shift, scale = (
            torch.tensor(each, device=self.device).view(-1, 1, 1) for each in (mean, std)
        )
        tensor = torch.from_numpy(pixels.copy()).to(self.device)
        return (tensor.permute(0, 3, 1, 2) / 255 - shift) / scale

    def pixel_values(self, pixels: NDArray[np.uint8]) -> Tensor:
        """`normalised` as the folder's preprocessor_config.json says."""
        config = self.read_json("preprocessor_config.json")
        return self.normalised(pixels, config["image_mean"], config["image_std"])

    def read_json(self, name: str) -> Any:
        """The content of a JSON file in the model's folder."""
        return json.loads((self.folder / name).read_bytes())

    def joined(self, batches: list[Tensor]) -> NDArray[np.float32]:
        """Results as one array, which is refused unless every number in it is finite."""
        array: NDArray[np.float32] = np.concatenate([b.float().cpu().numpy() for b in batches])
        if not np.isfinite(array).all():
            raise JudgeError(
                f"the model {self.name} gave a NaN or empty result; "
                f"its weights are damaged, so replace or delete {self.spec['path']}"
            )
        return array

    def _use(self, device: torch.device) -> None:
        self.device = device
        self._batch = self.cpu_batch if device.type == "cpu" else self.gpu_batch


class TransformerEngine(Engine):
    """An engine that runs a folder's weights through `transformer.py`, in the fast type too."""

    def load(self) -> None:
        self.weights = Weights(self.spec)

    def place(self) -> None:
        self.weights.place(self.device)

    def fast_dtype(self) -> torch.dtype:
        return hardware.fast_dtype(self.device)


def unit(vectors: Tensor) -> Tensor:
    """L2-normalise with no epsilon, so that a zero vector becomes NaN and is refused."""
    vectors = vectors.float().cpu()
    return vectors / vectors.square().sum(dim=-1, keepdim=True).sqrt()
