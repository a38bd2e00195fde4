"""Loads a model and runs it in batches, giving way when the device runs out of memory."""

import functools
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor

from ....core.errors import JudgeError
from ..spec import ModelSpec
from ..trouble import HEAD_REMEDY, explained
from . import hardware, layout, tokens
from .isolation import own_settings
from .stock import StockTowers
from .towers import TunedTowers

T = TypeVar("T")

# On a CPU a larger batch falls out of the cache and gains nothing.
CPU_BATCH = 4
GPU_BATCH = 64
HEAD_LAYERS = (0, 2, 4, 6, 7)
RUN_REMEDY = "free some memory, or try device=cpu and precision=fp32"


class Encoder:
    """Serves one thread at a time, and raises only JudgeError."""

    _device: torch.device
    _batch: int

    def __init__(self, device: str) -> None:
        self.notices: list[str] = []
        with explained("cannot load open_clip", "run `pip install open_clip_torch` in that Python"):
            tokens.tokenizer_module()
        self._use(hardware.choose_device(device))
        self._towers: TunedTowers | StockTowers | None = None

    def load(self, spec: ModelSpec) -> None:
        self._spec = spec
        remedy = "replace or delete that file, or set clip_model to another folder"
        with (
            explained(f"cannot load the CLIP weights {spec['checkpoint']}", remedy),
            own_settings(hardware.CPU),
        ):
            self._towers = _tuned_towers(spec) or StockTowers(spec)
            self._tokenizer = tokens.make_tokenizer(spec["model"]["text_cfg"])

    def describe(self) -> str:
        name = str(self._fast_dtype()).removeprefix("torch.")
        return f"device {self._device.type}, fast type {name}"

    def embed_images(
        self, crops: NDArray[np.uint8], exact: bool
    ) -> tuple[NDArray[np.float32], bool]:
        """Unit-length embeddings, and whether all of them were computed in fp32."""
        batches: list[tuple[Tensor, bool]] = []
        done = 0
        with explained("CLIP could not embed the image", RUN_REMEDY):
            while done < len(crops):
                work = functools.partial(self._next_batch, crops[done:], exact)
                batches.append(self._within_memory(work, len(crops) - done))
                done += len(batches[-1][0])
            vectors = np.concatenate([batch.numpy() for batch, _ in batches])
        return self._finite(vectors), all(was_exact for _, was_exact in batches)

    def embed_text(self, text: str) -> NDArray[np.float32]:
        with explained("CLIP could not embed the prompt", RUN_REMEDY):
            parts = tokens.split(self._tokenizer, text)
            return self._finite(self._within_memory(lambda: self._mean_of(parts), 1).numpy())

    def fold_head(self, path: str) -> NDArray[np.float64]:
        """The head's five linear layers as one: a weight for each input, and then the bias."""
        with (
            explained(f"cannot load the aesthetic head {path}", HEAD_REMEDY),
            own_settings(hardware.CPU),
        ):
            try:
                state = torch.load(path, map_location="cpu", weights_only=True)
            except pickle.UnpicklingError:  # torch's own message advises loading it unsafely.
                raise ValueError("it is not a file of plain tensors") from None
            # The variant with ReLUs numbers its layers differently, and cannot be folded.
            names = {f"layers.{n}.{kind}" for n in HEAD_LAYERS for kind in ("weight", "bias")}
            if not isinstance(state, dict) or set(state) != names:
                raise ValueError("it does not hold exactly the linear layers 0, 2, 4, 6 and 7")
            weight, bias = torch.ones(1, 1).double(), torch.zeros(1).double()
            for n in reversed(HEAD_LAYERS):
                bias = bias + weight @ state[f"layers.{n}.bias"].double()
                weight = weight @ state[f"layers.{n}.weight"].double()
            return torch.cat([weight[0], bias]).numpy()

    def _next_batch(self, crops: NDArray[np.uint8], exact: bool) -> tuple[Tensor, bool]:
        assert self._towers
        mean, std = (
            torch.tensor(values, device=self._device).view(-1, 1, 1)
            for values in (self._spec["mean"], self._spec["std"])
        )
        pixels = torch.from_numpy(crops[: self._batch].copy()).to(self._device)
        pixels = (pixels.permute(0, 3, 1, 2) / 255 - mean) / std
        dtype = torch.float32 if exact else self._fast_dtype()
        vectors = _unit(self._towers.encode_images(pixels, dtype))
        if dtype != torch.float32 and not vectors.isfinite().all():  # fp16 can overflow.
            return self._next_batch(crops, exact=True)
        return vectors, dtype == torch.float32

    def _mean_of(self, parts: list[tuple[int, ...]]) -> Tensor:
        assert self._towers
        vectors = {part: _unit(self._towers.encode_text(part, self._device)) for part in set(parts)}
        return _unit(torch.cat([vectors[part] for part in parts]).mean(dim=0))

    def _within_memory(self, work: Callable[[], T], items: int) -> T:
        """The generator usually holds the same GPU: halve the batch, then move to the CPU."""
        assert self._towers
        while True:
            tried = min(items, self._batch)
            try:
                with own_settings(self._device):
                    return work()
            except (RuntimeError, MemoryError) as error:
                if not hardware.is_out_of_memory(error) or (tried, self._device.type) == (1, "cpu"):
                    raise
            # Out here the traceback is gone, and with it the tensors that it held.
            device = self._device
            if tried > 1:
                self._batch = tried // 2
            else:
                self._towers.leave_device()
                self._use(hardware.CPU)
                self.notices.append(f"CLIP ran out of memory on {device.type} and moved to the CPU")
            hardware.release_memory(device)

    def _use(self, device: torch.device) -> None:
        self._device = device
        self._batch = CPU_BATCH if device.type == "cpu" else GPU_BATCH

    def _fast_dtype(self) -> torch.dtype:
        if self._towers and not self._towers.has_fast_path:
            return torch.float32
        return hardware.fast_dtype(self._device)

    def _finite(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        if not np.isfinite(vectors).all():
            raise JudgeError(
                f"the CLIP model {self._spec['name']} gave a NaN or empty embedding; "
                f"its weights are damaged, so replace or delete {self._spec['checkpoint']}"
            )
        return vectors


def _tuned_towers(spec: ModelSpec) -> TunedTowers | None:
    if Path(spec["checkpoint"]).suffix != ".safetensors":
        return None
    tensors = load_file(spec["checkpoint"])
    stacks = layout.recognise(spec["model"], tensors)
    return TunedTowers(tensors, *stacks, spec["copies"]) if stacks else None


def _unit(vectors: Tensor) -> Tensor:
    """With no epsilon, so that a zero vector becomes NaN and is refused rather than scored."""
    vectors = vectors.float().cpu()
    return vectors / vectors.square().sum(dim=-1, keepdim=True).sqrt()
