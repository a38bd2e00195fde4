"""The base of engines that transformers runs, and their weights in two number types."""

import contextlib
import json
from collections.abc import Iterator
from logging import CRITICAL
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from transformers.utils import logging

from .engine import Engine
from .hardware import linear, no_side_effects


class PretrainedEngine(Engine):
    def __init__(self, device: str, spec: dict[str, Any]) -> None:
        super().__init__(device, spec)
        self.folder = Path(spec["path"])
        self._devices: dict[torch.nn.Module, torch.device | None] = {}

    def pretrained(self, kind: Any, **options: Any) -> Any:
        """The folder's weights in a class of transformers. They follow `device` from then on."""
        # Outside inference mode, since its tensors cannot be given new data by a move.
        with torch.inference_mode(False):
            model, report = kind.from_pretrained(
                self.folder,
                local_files_only=True,
                use_safetensors=True,
                output_loading_info=True,
                **{"dtype": torch.float32} | options,
            )
            if "dtype" not in options:
                keep_stored_matrices(model)
        # transformers fills what is missing with random numbers, and only logs it.
        if missing := sorted(report["missing_keys"]):
            raise ValueError(f"it lacks {len(missing)} tensors, such as {missing[0]}")
        self._devices[model.requires_grad_(False)] = torch.device("cpu")
        return model

    def pixel_values(self, pixels: NDArray[np.uint8]) -> Tensor:
        config = json.loads((self.folder / "preprocessor_config.json").read_bytes())
        return self.normalised(pixels, config["image_mean"], config["image_std"])

    def place(self) -> None:
        for model, device in self._devices.items():
            if device != self.device:
                self._devices[model] = None  # A move that runs out of memory leaves it on both.
                with torch.inference_mode(False):
                    model.to(self.device)
                self._devices[model] = self.device

    @contextlib.contextmanager
    def quiet(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(no_side_effects())
            stack.callback(logging.set_verbosity, logging.get_verbosity())
            logging.set_verbosity(CRITICAL)
            if logging.is_progress_bar_enabled():
                stack.callback(logging.enable_progress_bar)
                logging.disable_progress_bar()  # type: ignore[no-untyped-call]
            yield


class StoredLinear(nn.Linear):
    """Converts its matrix as it is used, and takes the quickest way to an fp32 product."""

    def forward(self, x: Tensor) -> Tensor:
        if torch.is_autocast_enabled(x.device.type):
            return functional.linear(x, self.weight, self.bias)
        return linear(x, self.weight.float(), self.bias)


def keep_stored_matrices(model: nn.Module) -> None:
    """One copy of them, as in their file, then serves both types. The rest becomes fp32."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = StoredLinear
        for name, parameter in module.named_parameters(recurse=False):
            if name == "bias" or not isinstance(module, StoredLinear):
                parameter.data = parameter.data.float()


def products_in(dtype: torch.dtype, device: torch.device) -> torch.autocast:
    """Norms and the residual stream stay in fp32, which keeps rounding from piling up."""
    fast = dtype in (torch.float16, torch.bfloat16)
    return torch.autocast(device.type, dtype if fast else None, enabled=fast)
