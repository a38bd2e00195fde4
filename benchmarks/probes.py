"""Measurements inside one warm process: `python -m benchmarks.probes NAME IMAGES` prints JSON."""

import contextlib
import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from pytest_comfyjudge import Panel
from pytest_comfyjudge.judges.aesthetic import Aesthetic
from pytest_comfyjudge.judges.match import parts, questions, regression
from pytest_comfyjudge.models import hardware
from pytest_comfyjudge.models.smolvlm import SmolVlm
from pytest_comfyjudge.settings.table import from_environment

from . import stock
from .material import PROMPTS, prompt
from .processes import VOTERS


def each(paths):
    """The median time for a new image with a new prompt, after one to warm up.

    Rivals take turns, image by image, so that a noisy spell on the machine hits them alike.
    """
    judges = {
        "default": _ours(VOTERS["default"]),
        "stock default": stock.StockClip(),
        "local": _ours(VOTERS["local"]),
        "stock siglip": stock.StockSiglip(),
        "stock match": stock.StockMatch(),
    }
    times = {name: [] for name in judges}
    for path in paths:
        for name, judge in judges.items():
            start = time.perf_counter()
            judge(path, prompt(path))
            times[name].append(time.perf_counter() - start)
    asked = statistics.mean(len(stock.questions(prompt(path))) for path in paths[1:])
    return {name: statistics.median(each[1:]) for name, each in times.items()} | {"asked": asked}


def _ours(voters):
    # A judge that failed would be quick, and so would flatter us.
    panel = Panel(panel=voters, no_cache=True)

    def judge(path, text):
        verdict = panel(path, text)
        if not all(verdict.votes[name] in ("good", "bad") for name in voters.split(",")):
            raise RuntimeError(f"a judge did not vote: {verdict.reasons}")

    return judge


class EmulatedBf16(TorchDispatchMode):
    """Products of bf16 numbers, summed in fp32 and rounded, as the instructions do.

    Torch's own stand-in for a CPU without them takes minutes for one image.
    """

    PRODUCTS = ("linear", "matmul", "mm", "addmm", "bmm", "conv2d", "scaled_dot_product_attention")

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        name, keywords = function.overloadpacket.__name__, keywords or {}
        if name not in self.PRODUCTS or arguments[0].dtype != torch.bfloat16:
            return function(*arguments, **keywords)
        arguments, keywords = tree_map_only(torch.Tensor, torch.Tensor.float, (arguments, keywords))
        return function(*arguments, **keywords).bfloat16()


def drift(paths):
    """The most that the fast type moves each score."""
    emulation = contextlib.nullcontext()
    if hardware.fast_dtype(hardware.choose_device("auto")) == torch.float32:
        hardware.fast_dtype, emulation = lambda device: torch.bfloat16, EmulatedBf16()
    backbone, head = Aesthetic().models(from_environment())
    crops = np.concatenate([backbone.prepare(Image.open(path), "center") for path in paths])
    exact = backbone.embed_images(crops, exact=True).vectors
    with emulation:
        fast = backbone.embed_images(crops, exact=False).vectors
    texts = np.stack([backbone.embed_text(text) for text in PROMPTS])
    return {
        "clip": float(np.abs((fast - exact) @ texts.T).max()),
        "aesthetic": float(np.abs(head.score(fast) - head.score(exact)).max()),
        "match": max(_match_drift(path, emulation) for path in paths),
    }


def _match_drift(path, emulation):
    """As if the score lay at 0.5, where a change in the odds moves it most."""
    model, image = SmolVlm.shared(None, "auto", None), Image.open(path)
    asked = questions.questions(parts.content(prompt(path)))
    exact = regression.terms(model.ask(image, asked, exact=True).odds)
    with emulation:
        fast = regression.terms(model.ask(image, asked, exact=False).odds)
    return float(abs(np.subtract(fast, exact) @ regression.shipped().blended[:-1])) / 4


if __name__ == "__main__":
    probe = {"each": each, "drift": drift}[sys.argv[1]]
    print(json.dumps(probe(sorted(Path(sys.argv[2]).iterdir()))))
