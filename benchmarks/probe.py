"""Times each image of a folder in a fresh process: `probe.py SIDE WORK FOLDER` prints JSON.

SIDE is `ours`, `exact`, `stock` or `stock-fast`. WORK is a panel, or one model's forward pass.
It is run as a script, so that PYTHONPATH can put a released checkout in place of this one.
"""

import json
import sys
import time
from importlib.util import find_spec

from material import read
from PIL import Image

PANELS = {
    "clip": {"panel": "aesthetic,clip"},
    "local": {"panel": "local"},
    "default": {"skip_llm": True},
}
VOTERS = {"clip": ["aesthetic", "clip"], "local": ["quality", "match"]}
VOTERS["default"] = VOTERS["clip"] + VOTERS["local"]


def questions(prompt):
    return [f"Does this image show: {prompt}? Please answer yes or no.", "Can you see a person?"]


def panel(name, precision):
    from pytest_comfyjudge import Panel

    # Stock code has no check for defects, and an older release has none to leave out.
    alone = name == "clip" and find_spec("pytest_comfyjudge.core.decision") is not None
    judges = Panel(
        **PANELS[name], allow=["defects"] if alone else [], precision=precision, no_cache=True
    )

    def judge(path, prompt):
        verdict = judges(path, prompt)
        # A judge that failed would be quick, and so would flatter us.
        if not all(verdict.votes.get(each) in ("good", "bad") for each in VOTERS[name]):
            raise RuntimeError(f"a judge did not vote on {path}: {verdict.reasons}")
        scores = {
            judge: [score, detail["threshold"]]
            for judge, detail in verdict.details.items()
            if "threshold" in detail
            and (score := detail.get("score_0_1", detail.get("score_0_10"))) is not None
        }
        return scores

    return judge


def forward_pass(name):
    """The same work as the class of that name in stock.py."""
    from pytest_comfyjudge.models.clip_backbone import ClipBackbone
    from pytest_comfyjudge.models.siglip import Siglip
    from pytest_comfyjudge.models.vlm import Vlm

    model = {"CLIP": ClipBackbone, "SigLIP": Siglip, "SmolVLM": Vlm}[name](None, "auto", None)

    def run(path, prompt):
        image = Image.open(path).convert("RGB")
        if name == "CLIP":
            model.embed_images(model.prepare(image, "center"), exact=False)
            model.embed_text(prompt)
        elif name == "SigLIP":
            model.embed_each([model.prepare(image)], exact=False)
            model.embed_texts([prompt], exact=False)
        else:
            model.ask(image, questions(prompt), exact=False)

    return run


def main(side, work, folder):
    if side.startswith("stock"):
        from stock import stock

        judge = stock(work, fast=side == "stock-fast")
    elif work in PANELS:
        judge = panel(work, "fp32" if side == "exact" else "auto")
    else:
        judge = forward_pass(work)
    found = {"cpu": [], "clock": [], "scores": []}
    for path, prompt in read(folder):
        found["scores"].append(judge(path, prompt))
        found["cpu"].append(time.process_time())
        found["clock"].append(time.perf_counter())
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
