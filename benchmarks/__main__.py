"""Measure the local judges against stock open_clip and transformers, and print a Markdown table."""

import argparse
import contextlib
import os
import platform
import tempfile
from importlib.metadata import version
from pathlib import Path

from huggingface_hub import hf_hub_download

from pytest_comfyjudge.models.aesthetic_head import AestheticHead
from pytest_comfyjudge.models.clip_backbone import ClipBackbone
from pytest_comfyjudge.models.siglip import Siglip
from pytest_comfyjudge.models.vlm import Vlm

from .processes import Bench
from .scenarios import SCENARIOS, USUAL

# The peer's processors read these, which we do not need.
PEER_FILES = {
    Vlm: ("preprocessor_config.json", "processor_config.json", "chat_template.json"),
    Siglip: ("tokenizer_config.json",),
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    about = f"any of {', '.join(SCENARIOS)}; default: {', '.join(USUAL)}"
    parser.add_argument("scenarios", nargs="*", help=about)
    parser.add_argument("--head", type=Path, help="the aesthetic head, if it is not to be fetched")
    parser.add_argument("--images", type=int, default=10, help="how many to time; default: 10")
    options = parser.parse_args()
    if unknown := [name for name in options.scenarios if name not in SCENARIOS]:
        parser.error(f"no scenario {', '.join(unknown)}; choose from {', '.join(SCENARIOS)}")
    with tempfile.TemporaryDirectory(prefix="comfyjudge-bench-") as work:
        bench = Bench(Path(work), _models(options.head), options.images)
        print(f"Machine: {_machine()}.\n", flush=True)
        bench.ours("clip", 1)  # So that no scenario pays for converting the weights.
        print("| Measure | Peer | comfyjudge | Result | Goal |\n|---|---|---|---|---|")
        for name in options.scenarios or USUAL:
            for row in SCENARIOS[name](bench):
                print(f"| {' | '.join(row)} |", flush=True)


def _models(head):
    """The real weights, downloaded if need be, so that both sides read the same files."""
    for kind, names in PEER_FILES.items():
        model = kind.shared(None, "auto", None)
        for name in names:
            hf_hub_download(model.name, name, revision=model.fetch().name)
    return {
        "BENCH_CLIP": str(ClipBackbone.shared(None, "auto", None).fetch()),
        "BENCH_SIGLIP": str(Siglip.shared(None, "auto", None).fetch()),
        "BENCH_VLM": str(Vlm.shared(None, "auto", None).fetch()),
        "COMFYJUDGE_AESTHETIC_HEAD": str(AestheticHead.shared(head, "cpu", None).fetch()),
    }


def _machine():
    processor = platform.processor() or platform.machine()
    with contextlib.suppress(OSError, IndexError):
        processor = Path("/proc/cpuinfo").read_text().split("model name")[1].splitlines()[0]
    software = [f"{name} {version(name)}" for name in ("torch", "open_clip_torch", "transformers")]
    hardware = [processor.strip(":\t "), f"{os.cpu_count()} cores", platform.system()]
    return ", ".join([*hardware, f"Python {platform.python_version()}", *software])


if __name__ == "__main__":
    main()
