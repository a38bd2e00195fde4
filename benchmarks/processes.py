"""Runs whole processes as a user would, and measures their CPU time and memory."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import psutil
from scipy import stats

ROOT = Path(__file__).resolve().parent.parent
ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "CUDA_VISIBLE_DEVICES": "",
    "COMFYJUDGE_DEVICE": "cpu",
}
AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}


@dataclass(frozen=True)
class Run:
    cpu: float
    """Seconds, with those of its children."""
    clock: float
    peak: float
    """The most resident memory of any one process, in GB, mapped files included."""
    total: float
    """The most memory of all its processes together, in GB, if that was asked for."""
    output: str

    @property
    def json(self):
        return json.loads(self.output.splitlines()[-1])


@dataclass(frozen=True)
class Bench:
    work: Path
    variables: dict[str, str]
    released: Path | None
    """A checkout to compare with."""
    images: int
    """How many a process judges after its first."""
    repeats: int

    def under(self, **variables) -> "Bench":
        return replace(self, variables=self.variables | variables)

    def python(self, *arguments, total=False, exits=(0,)) -> Run:
        environment = {k: v for k, v in os.environ.items() if not k.startswith("COMFYJUDGE_")}
        paths = [self.variables.get("BENCH_CHECKOUT", str(ROOT)), os.environ.get("PYTHONPATH")]
        environment |= {"PYTHONPATH": os.pathsep.join(filter(None, paths)), **self.variables}
        command, totals = [sys.executable, *map(str, arguments)], [0]
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            start = time.perf_counter()
            process = subprocess.Popen(
                command, cwd=self.work, env=environment, stdout=output, stderr=errors
            )
            if total:
                threading.Thread(target=_watch, args=(process.pid, totals), daemon=True).start()
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode, clock = os.waitstatus_to_exitcode(status), time.perf_counter()
            output.seek(0), errors.seek(0)
            text = output.read().decode(errors="replace")
            if process.returncode not in exits:
                print(text[-3000:], errors.read().decode(errors="replace")[-3000:], file=sys.stderr)
                raise subprocess.CalledProcessError(process.returncode, command)
        peak = usage.ru_maxrss / 1e9 * (1 if sys.platform == "darwin" else 1024)
        return Run(usage.ru_utime + usage.ru_stime, clock - start, peak, max(totals) / 1e9, text)

    def probe(self, side: str, work: str, folder: Path) -> Run:
        """See probe.py. The side `released` is `ours` in that checkout."""
        if side == "released":
            return self.under(BENCH_CHECKOUT=str(self.released)).probe("ours", work, folder)
        return self.python(ROOT / "benchmarks" / "probe.py", side, work, folder)


def _watch(pid: int, totals: list[int]) -> None:
    """PSS counts a shared page once across the processes. Only Linux has it; elsewhere, RSS."""
    while psutil.pid_exists(pid):
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            usage = [each.memory_full_info() for each in [process, *process.children(True)]]
            totals.append(sum(getattr(each, "pss", each.rss) for each in usage))
        time.sleep(0.5)


def mean(values, unit: str, digits: int = 2) -> str:
    """With its 95% interval, if there are several."""
    text = f"{np.mean(values):.{digits}f} {unit}"
    if len(values) < 2:
        return text
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{text} ±{half:.{digits}f}"


def ratio(theirs, ours) -> str:
    """How many times as fast ours is, with Welch's 95% interval if both have several values."""
    times = np.mean(theirs) / np.mean(ours)
    if min(len(theirs), len(ours)) < 2:
        return f"{times:.2f}x"
    relative = (np.divide(each, np.mean(each)) for each in (theirs, ours))
    half = stats.ttest_ind(*relative, equal_var=False).confidence_interval().high
    return f"{times:.2f}x ({times / np.exp(half):.2f}-{times * np.exp(half):.2f})"


def table(title: str, header: list[str], rows) -> None:
    """Prints each row as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
