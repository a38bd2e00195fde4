"""Measurements inside one warm process: `python -m benchmarks.probes NAME IMAGES` prints JSON."""

import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from pytest_comfyjudge import Panel
from pytest_comfyjudge.judges.aesthetic import Aesthetic
from pytest_comfyjudge.judges.registry import from_environment
from pytest_comfyjudge.models.engines import hardware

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
        "stock quality": stock.StockQuality(),
        "match": _ours("match"),
        "stock match": stock.StockMatch(),
    }
    times = {name: [] for name in judges}
    for path in paths:
        for name, judge in judges.items():
            # Or `match` would find the image that `local` has just encoded.
            given = _mirrored(path) if name == "match" else path
            start = time.perf_counter()
            judge(given, prompt(path))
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


def _mirrored(path):
    copy = path.parent.parent / "mirrored.png"
    Image.open(path).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(copy, compress_level=1)
    return copy


class EmulatedBf16(torch.overrides.TorchFunctionMode):
    """Products of bf16 numbers, summed in fp32 and rounded, as the instructions do.

    Torch's own stand-in for a CPU without them takes minutes for one image.
    """

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        if function.__name__ in ("linear", "matmul") and arguments[0].dtype == torch.bfloat16:
            return function(*(each.float() for each in arguments)).bfloat16()
        return function(*arguments, **keywords or {})


def drift(paths):
    """The most that the fast type moves each of CLIP's scores."""
    if hardware.fast_dtype(hardware.choose_device("auto")) == torch.float32:
        hardware.fast_dtype = lambda device: torch.bfloat16
    backbone, head = Aesthetic().models(from_environment())
    crops = np.concatenate([backbone.prepare(Image.open(path), "center") for path in paths])
    exact = backbone.embed_images(crops, exact=True).vectors
    with EmulatedBf16():
        fast = backbone.embed_images(crops, exact=False).vectors
    texts = np.stack([backbone.embed_text(text) for text in PROMPTS])
    return {
        "clip": float(np.abs((fast - exact) @ texts.T).max()),
        "aesthetic": float(np.abs(head.score(fast) - head.score(exact)).max()),
    }


if __name__ == "__main__":
    probe = {"each": each, "drift": drift}[sys.argv[1]]
    print(json.dumps(probe(sorted(Path(sys.argv[2]).iterdir()))))
