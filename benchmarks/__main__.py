"""Time the models and every interface, and print Markdown. It needs Linux or macOS.

Times are CPU seconds on one thread, and ± and brackets hold 95% intervals. A CPU with AVX-512 is
measured twice: with its libraries held to AVX2, and as it is.
"""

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

from . import interfaces, material, models
from .processes import AVX2, ONE_THREAD, Bench

# The stock processors read these, which we do not need.
STOCK_FILES = {
    Vlm: ("preprocessor_config.json", "processor_config.json", "chat_template.json"),
    Siglip: ("tokenizer_config.json",),
}
PARTS = ("panels", "forward", "screen", "interfaces", "checks", "gpu")
ABOUT = """\
import json, torch
from pytest_comfyjudge.models.hardware import CPU, fast_dtype
print(json.dumps([torch.backends.cpu.get_cpu_capability(), str(fast_dtype(CPU))[6:],
    torch.cuda.is_available() and torch.cuda.get_device_name()]))"""


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument("--released", type=Path, help="a checkout to compare with")
    parser.add_argument("--images", type=int, default=8, help="timed in each process; default: 8")
    parser.add_argument("--repeats", type=int, default=3, help="of each process; default: 3")
    parser.add_argument("--cpu", choices=["avx2", "native"], help="only one of the two")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    parts, released = options.parts or PARTS, options.released and options.released.resolve()
    with tempfile.TemporaryDirectory(prefix="comfyjudge-bench-") as work:
        bench = Bench(Path(work), _models(), released, options.images, options.repeats)
        print(f"Machine: {_machine()}.", flush=True)
        capability, _, gpu = bench.python("-c", ABOUT).json
        kinds = {"avx2": AVX2, "native": {}} if capability == "AVX512" else {"native": {}}
        if "screen" in parts:
            interfaces.screen(bench.under(**ONE_THREAD))
        for kind in kinds if set(parts) - {"screen", "gpu"} else ():
            if options.cpu in (None, kind) or len(kinds) == 1:
                _on_the_cpu(bench.under(**ONE_THREAD, **kinds[kind]), parts, kind)
        if "gpu" in parts:
            print(f"\n## {gpu or 'No GPU'}")
            if gpu:
                models.gpu(bench)
    spent = os.times()
    print(f"\nThis took {sum(spent[:4]) / 60:.1f} core-minutes.")


def _on_the_cpu(bench, parts, kind):
    capability, fast, _ = bench.python("-c", ABOUT).json
    print(f"\n## {capability}{', held to it' * (kind == 'avx2')}; the fast type is {fast}")
    # So that nothing below pays for converting the weights.
    one = material.folder(bench.work, 1)
    bench.probe("ours", "default", one)
    if "panels" in parts:
        if bench.released and fast != "int8":
            bench.probe("released", "clip", one)
        models.panels(bench)
    if "forward" in parts:
        bench.probe("ours", "SmolVLM", one)
        models.forward(bench)
    if "interfaces" in parts:
        interfaces.default(bench, 1 if kind == "avx2" else bench.repeats)
    if "checks" in parts:
        interfaces.checks(bench)


def _models():
    """The real weights, downloaded if need be, so that both sides read the same files."""
    head = os.environ.get("COMFYJUDGE_AESTHETIC_HEAD")
    for kind, names in STOCK_FILES.items():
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
