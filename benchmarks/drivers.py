"""Callers of the interfaces that have no command: `python -m benchmarks.drivers NAME FOLDER`."""

import contextlib
import io
import json
import os
import sys
import time
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
from PIL import Image

from .material import read


def nodes(folder):
    """As ComfyUI calls the gate, one image at a time. Only its two modules are stood in for."""
    import torch

    device = Mock(get_torch_device=lambda: torch.device("cpu"))
    sys.modules["comfy"] = SimpleNamespace(model_management=device)
    sys.modules["comfy_execution.graph"] = Mock()
    from pytest_comfyjudge.nodes import ComfyJudgeGate

    panel = os.environ.get("COMFYJUDGE_PANEL", "aesthetic,clip,quality,match")
    for path, prompt in read(folder):
        ComfyJudgeGate().judge(torch.tensor(np.array(Image.open(path)))[None] / 255, prompt, panel)


def mcp(folder):
    """The SDK's client and the real server. The time is that of both."""
    import anyio
    from mcp import Client, StdioServerParameters

    async def talk():
        arguments = ["-m", "pytest_comfyjudge", "mcp"]
        server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        async with Client(server) as client:
            for path, prompt in read(folder):
                answer = await client.call_tool(
                    "judge_image", {"image": str(path), "prompt": prompt}
                )
                assert not answer.is_error, answer

    anyio.run(talk)


def checks(folder):
    """Prints the milliseconds of each call. A check may fail, but must give a verdict."""
    from pytest_comfyjudge import Opinion, Panel

    def like(keep, side):
        return lambda path: {"reference": Image.open(path).resize((side, side)), "keep": keep}

    asked = {
        "none": {},
        "size": {"size": "1024x1024"},
        "alpha": {"alpha": False},
        "max_colors": {"max_colors": 256},
        "frame_count": {"frame_count": 1},
        "tileable": {"tileable": True},
        "keep=upscale": like("upscale", 512),
        "keep=structure": like("structure", 1024),
        "keep=first_frame": like("first_frame", 1024),
        "keep=look": like("look", 1024),
        "defects, with a judge that is free": {"panel": "free"},
        "negative": {"negative": "people, watermark"},
        "expect, a count": {"expect": "two people"},
        "text": {"text": "OPEN"},
    }
    free = SimpleNamespace(name="free", judge=lambda image, prompt: Opinion("good", 10))

    judges, found = Panel(judges=[free], no_cache=True), {}
    for name, settings in asked.items():
        for path, prompt in read(folder):
            given = {"panel": "screen"} | (settings(path) if callable(settings) else settings)
            start = time.process_time()
            verdict = judges(path, prompt, **given)
            found.setdefault(name, []).append(1000 * (time.process_time() - start))
            assert verdict.ok, (name, verdict.reasons)
    print(json.dumps(found))


def gpu_sweeps(folder, repeats, option):
    """Prints the seconds of `check` once its models are loaded, and the GPU memory that it took."""
    import torch

    from pytest_comfyjudge.cli import main

    seconds = []
    for _ in range(int(repeats) + 1):
        start = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()) as output:
            code = main(["check", folder, *option.split(), "--no-cache"])
        assert code in (0, 1), output.getvalue()
        seconds.append(time.perf_counter() - start)
    free, total = torch.cuda.mem_get_info()
    print(json.dumps({"seconds": seconds[1:], "peak": (total - free) / 1e9}))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
