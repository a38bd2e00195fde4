"""Runs whole processes as a user would, and measures their time and memory."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from . import material

ROOT = Path(__file__).resolve().parent.parent
ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
SUITE = """\
from pathlib import Path
import pytest
from benchmarks.material import prompt
{imports}

@pytest.mark.parametrize("path", sorted(Path({folder!r}).iterdir()), ids=lambda path: path.stem)
def test_image(path, {fixture}):
    {body}
"""
OURS = {
    "imports": "from pytest_comfyjudge import assert_good_image",
    "fixture": "",
    # A judge that failed would be quick, and so would flatter us.
    "body": "votes = list(assert_good_image(path, prompt(path)).votes.values())\n"
    "    assert 'failed' not in votes and {'good', 'bad'} & set(votes)",
}
PEER = {"imports": "", "fixture": "stock_judge", "body": "assert stock_judge(path, prompt(path))"}


@dataclass(frozen=True)
class Run:
    seconds: float
    gigabytes: float
    output: str


@dataclass(frozen=True)
class Bench:
    work: Path
    variables: dict[str, str]
    """Where the models are."""
    images: int
    """How many a probe times."""
    probed: dict = field(default_factory=dict)

    def python(self, *arguments, memory=False, exits=(0,), **variables) -> Run:
        environment = {k: v for k, v in os.environ.items() if not k.startswith("COMFYJUDGE_")}
        environment |= {"PYTHONPATH": str(ROOT), **self.variables, **variables}
        command = [sys.executable, *map(str, arguments)]
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            start, most = time.perf_counter(), 0
            process = psutil.Popen(
                command, cwd=self.work, env=environment, stdout=output, stderr=errors
            )
            while memory and process.poll() is None:
                most = max(most, _memory(process))
                with contextlib.suppress(psutil.TimeoutExpired):
                    process.wait(0.25)
            code, seconds = process.wait(), time.perf_counter() - start
            output.seek(0), errors.seek(0)
            text = output.read().decode(errors="replace")
            if code not in exits:
                print(text[-3000:], errors.read().decode(errors="replace")[-3000:], file=sys.stderr)
                raise subprocess.CalledProcessError(code, command)
        return Run(seconds, most / 1e9, text)

    def probe(self, side, panel):
        """On one thread of the CPU. It runs once, whichever scenarios need it."""
        if (side, panel) not in self.probed:
            command = ("-m", "benchmarks.probes", side, panel)
            folder = material.images(self.work, self.images + 1)
            cpu = {"CUDA_VISIBLE_DEVICES": "", "COMFYJUDGE_DEVICE": "cpu", **ONE_THREAD}
            output = self.python(*command, folder, **cpu).output
            self.probed[side, panel] = json.loads(output.splitlines()[-1])
        return self.probed[side, panel]

    def ours(self, panel, count, *options, cache=None, **keywords) -> Run:
        storage = f"--judge-cache-dir={cache}" if cache else "--judge-no-cache"
        options = ("--judge-report-only", storage, *options)
        return self._pytest(OURS, count, options, keywords | _variables(panel))

    def peer(self, panel, count, *options, **keywords) -> Run:
        options = ("-p", "no:pytest_comfyjudge.plugin", "-p", "benchmarks.stock", *options)
        return self._pytest(PEER, count, options, keywords | {"BENCH_PANEL": panel})

    def check(self, panel, folder, **keywords) -> Run:
        """A sweep by the command line. Exit 1 is a bad verdict, since the prompt is unrelated."""
        options = ("--prompt", material.PROMPTS[0], "--no-cache")
        options += ("--require", ",".join(material.PANELS[panel][1]))
        command = ("-m", "pytest_comfyjudge", "check", folder, *options)
        return self.python(*command, exits=(0, 1), **keywords, **_variables(panel))

    def loop(self, panel, folder) -> Run:
        """The peer's sweep."""
        return self.python("-m", "benchmarks.stock", folder, material.PROMPTS[0], BENCH_PANEL=panel)

    def _pytest(self, suite, count, options, keywords) -> Run:
        folder = str(material.images(self.work, count))
        (self.work / "pytest.ini").write_text("[pytest]\n")
        test = self.work / f"test_{'ours' if suite is OURS else 'peer'}_{count}.py"
        test.write_text(SUITE.format(folder=folder, **suite), "utf-8")
        return self.python("-m", "pytest", "-q", test, *options, **keywords)


def _variables(panel):
    options, _ = material.PANELS[panel]
    return {f"COMFYJUDGE_{name.upper()}": str(value) for name, value in options.items()}


def _memory(process: psutil.Popen) -> int:
    """PSS counts a shared page once across the processes. Only Linux has it; elsewhere, RSS."""
    total = 0
    with contextlib.suppress(psutil.Error):
        for each in [process, *process.children(recursive=True)]:
            usage = each.memory_full_info()
            total += getattr(usage, "pss", usage.rss)
    return total
