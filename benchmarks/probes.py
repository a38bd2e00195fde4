"""Measurements inside one warm process: `python -m benchmarks.probes NAME IMAGES` prints JSON.

Rivals take turns, image by image, so that a noisy spell on the machine hits them alike.
"""

import json
import os
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from pytest_comfyjudge import Panel
from pytest_comfyjudge.models.clip.backbone import get_backbone
from pytest_comfyjudge.models.clip.config import DEFAULT_MODEL
from pytest_comfyjudge.models.clip.head import get_head
from pytest_comfyjudge.models.clip.runtime import hardware, tokens

from .models import PROMPT

MODEL = Path(os.environ["COMFYJUDGE_CLIP_MODEL"])
HEAD = Path(os.environ["COMFYJUDGE_AESTHETIC_HEAD"])


def seconds(work, *arguments, **keywords):
    start = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - start


def race(paths, **judges):
    """Each judge's median time for a new image with a new prompt, after one to warm up."""
    times = {name: [] for name in judges}
    for index, path in enumerate(paths):
        for name, judge in judges.items():
            times[name].append(seconds(judge, path, f"{PROMPT}, take {index}"))
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def ours():
    panel = Panel(skip_llm=True, no_cache=True, clip_model=MODEL, aesthetic_head=HEAD)

    def judge(path, prompt):
        verdict = panel(path, prompt)
        if not {verdict.votes["aesthetic"], verdict.votes["clip"]} <= {"good", "bad"}:
            raise RuntimeError(
                f"a judge did not vote, so its time means nothing: {verdict.reasons}"
            )

    return judge


def each(paths):
    from .stock import StockJudge

    times = race(paths, ours=ours(), peer=StockJudge())
    return times | {"hardware": get_backbone(MODEL, "auto", None).state()[1].partition("; ")[2]}


def torchmetrics(paths):
    import transformers
    from torchmetrics.multimodal import CLIPScore

    bpe = tokens.make_tokenizer({})
    names = {"<start_of_text>": "<|startoftext|>", "<end_of_text>": "<|endoftext|>"}
    vocabulary = {names.get(piece, piece): number for piece, number in bpe.encoder.items()}
    tokenizer = transformers.CLIPTokenizer(vocab=vocabulary, merges=list(bpe.bpe_ranks))
    processor = transformers.CLIPProcessor(transformers.CLIPImageProcessor(), tokenizer)

    def tower(width, layers):
        return {
            "hidden_size": width,
            "intermediate_size": 4 * width,
            "num_hidden_layers": layers,
            "num_attention_heads": width // 64,
        }

    config = transformers.CLIPConfig(
        text_config=tower(768, 12),
        vision_config=tower(1024, 24) | {"patch_size": 14},
        projection_dim=768,
    )

    class Model(transformers.CLIPModel):
        """torchmetrics expects bare tensors, which transformers 5 wraps in an object."""

        def get_image_features(self, *arguments):
            return super().get_image_features(*arguments).pooler_output

        def get_text_features(self, *arguments):
            return super().get_text_features(*arguments).pooler_output

    device = hardware.choose_device("auto")
    metric = CLIPScore(lambda: (Model(config).eval(), processor)).to(device)

    @torch.inference_mode()
    def peer(path, prompt):
        # `update` alone, because calling the metric may run the model twice.
        with Image.open(path) as image:
            pixels = torch.from_numpy(np.array(image.convert("RGB"))).permute(2, 0, 1)
        metric.reset()
        metric.update(pixels.to(device), prompt)
        return metric.compute().item()

    return race(paths, ours=ours(), peer=peer)


def peak(paths):
    """GFLOP/s of the CPU image tower, and of the best plain matrix product in the same type."""
    backbone = get_backbone(MODEL, "cpu", None)
    crops = backbone.prepare(Image.open(paths[0]), "center")
    dtype = hardware.fast_dtype(hardware.CPU)
    squares = [torch.randn(side, side).to(dtype) for side in (1024, 2048, 4096)]
    tower, best = [], []
    for _ in range(6):
        tower.append(_tower_flop() / seconds(backbone.embed_images, crops, exact=False))
        best += [2 * len(square) ** 3 / seconds(torch.mm, square, square) for square in squares]
    return {"tower": max(tower) / 1e9, "peak": max(best) / 1e9}


def _tower_flop():
    """The products really computed: in the last block, most run for the class token alone."""
    vision = DEFAULT_MODEL["vision_cfg"]
    width, patch = vision["width"], vision["patch_size"]
    places = (vision["image_size"] // patch) ** 2 + 1
    qkv, rest = 6 * width**2, 18 * width**2 + 4 * places * width
    blocks = vision["layers"] * places * qkv + ((vision["layers"] - 1) * places + 1) * rest
    return blocks + (places - 1) * 6 * patch**2 * width


def drift(paths):
    """The most that the fast type moves each score, and that fp32 differs from stock."""
    from .stock import StockJudge

    if hardware.fast_dtype(hardware.choose_device("auto")) == torch.float32:
        hardware.fast_dtype = lambda device: torch.bfloat16  # Emulated: slow, but it rounds alike.
    backbone, head = get_backbone(MODEL, "auto", None), get_head(HEAD)
    crops = np.concatenate([backbone.prepare(Image.open(path), "center") for path in paths])
    fast, exact = (backbone.embed_images(crops, exact=flag).vectors for flag in (False, True))
    prompts = [PROMPT, "a photo of a cat", "an oil painting of a harbour", "abstract colour clouds"]
    texts = np.stack([backbone.embed_text(prompt) for prompt in prompts])
    aesthetic, cosine = StockJudge()(paths[0], PROMPT)
    return {
        "cosine": float(np.abs((fast - exact) @ texts.T).max()),
        "aesthetic": float(np.abs(head.score(fast) - head.score(exact)).max()),
        "stock_cosine": abs(float(exact[0] @ texts[0]) - cosine),
        "stock_aesthetic": abs(float(head.score(exact)[0]) - aesthetic),
    }


if __name__ == "__main__":
    probe = {probe.__name__: probe for probe in (each, torchmetrics, peak, drift)}[sys.argv[1]]
    print(json.dumps(probe(sorted(Path(sys.argv[2]).iterdir()))))
