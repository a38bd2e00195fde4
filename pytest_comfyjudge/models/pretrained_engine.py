"""The base of engines that transformers runs."""

import contextlib
from collections.abc import Iterator
from logging import CRITICAL
from typing import Any

import torch
from torch import Tensor, nn
from transformers.utils import logging

from .engine import Engine
from .hardware import linear, no_side_effects


class PretrainedEngine(Engine):
    def __init__(self, device: str, spec: dict[str, Any]) -> None:
        super().__init__(device, spec)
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
        for module in model.modules():
            if type(module) is nn.Linear:
                module.__class__ = FastLinear
        # transformers fills what is missing with random numbers, and only logs it.
        if missing := sorted(report["missing_keys"]):
            raise ValueError(f"it lacks {len(missing)} tensors, such as {missing[0]}")
        self._devices[model.requires_grad_(False)] = torch.device("cpu")
        return model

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


class FastLinear(nn.Linear):
    """Takes the quickest way to an fp32 product."""

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)
