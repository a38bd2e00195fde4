"""The device, the fast number type that it really has, and the torch settings that we run under.

The user's settings stay out of our scores, and our needs stay out of the user's process.
"""

import contextlib
import ctypes
import logging
import os
import platform
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch.nn import functional

from ..core.errors import JudgeError
from . import int8

CPU = torch.device("cpu")
OUT_OF_MEMORY = ("out of memory", "alloc_failed", "can't allocate memory", "not enough memory")

# Some of the settings below belong to the process, so two models must not interleave.
_settings_lock = threading.RLock()
_forked = False


def _after_fork() -> None:
    global _settings_lock, _forked
    _settings_lock, _forked = threading.RLock(), True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def choose_device(wanted: str) -> torch.device:
    """The device for the setting `device`. Raises JudgeError if torch does not find it."""
    if wanted in ("auto", "cuda") and torch.cuda.is_available():
        return torch.device("cuda")
    if wanted in ("auto", "mps") and torch.backends.mps.is_available():
        return torch.device("mps")
    if wanted in ("auto", "cpu"):
        return CPU
    raise JudgeError(
        f"device is {wanted}, but torch {torch.__version__} finds no such device; set device=auto, "
        "or set venv_python to a Python whose torch has it"
    )


def fast_dtype(device: torch.device) -> torch.dtype:
    """The fastest type that the hardware multiplies. An emulated one is slower than fp32."""
    if device.type == "cuda":
        return (
            torch.float16 if torch.cuda.get_device_capability(device) >= (7, 0) else torch.float32
        )
    if device.type == "mps":
        return torch.float16
    if _cpu_multiplies_bf16():
        return torch.bfloat16
    return torch.int8 if _has_onednn() and int8.is_available() else torch.float32


def _has_onednn() -> bool:
    """Whether this is an x86 CPU with at least AVX2, on which torch may use oneDNN."""
    onednn: Any = torch.backends.mkldnn
    is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return bool(is_x86 and onednn.is_available() and onednn.enabled)


def _cpu_multiplies_bf16() -> bool:
    # The instructions are reached only through oneDNN, which a user can switch off or hold back.
    ceiling = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA") or "ALL"
    allowed = any(word in ceiling.upper() for word in ("ALL", "DEFAULT", "BF16", "FP16", "AMX"))
    if not (allowed and _has_onednn()):
        return False
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def linear(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """torch gives fp32 products to MKL, which on AMD's CPUs takes up to twice oneDNN's time."""
    if x.is_cpu and x.dtype == torch.float32 and _has_onednn():
        return functional.linear(x.contiguous().to_mkldnn(), weight, bias).to_dense()
    return functional.linear(x, weight, bias)


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA's allocator has a class for it; cuBLAS, MPS and the CPU raise RuntimeError."""
    if isinstance(error, MemoryError | torch.cuda.OutOfMemoryError):
        return True
    return any(phrase in str(error).lower() for phrase in OUT_OF_MEMORY)


def release_memory(device: torch.device) -> None:
    """Give memory that has been freed back to the system."""
    if device.type == "cuda":
        torch.cuda.empty_cache()
    elif device.type == "mps":
        torch.mps.empty_cache()
    elif platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextlib.contextmanager
def own_settings(device: torch.device) -> Iterator[None]:
    """No gradients, no autocast, fp32 that means fp32, and a fair share of the cores."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(_settings_lock)
        stack.enter_context(torch.inference_mode())
        for kind in {"cpu", device.type}:
            if torch.is_autocast_enabled(kind):
                stack.enter_context(torch.autocast(kind, enabled=False))
        if not torch.empty(0).is_cpu:  # In torch 2.6, `get_default_device` misses a `with`.
            stack.enter_context(torch.device("cpu"))
        if (dtype := torch.get_default_dtype()) != torch.float32:
            stack.callback(torch.set_default_dtype, dtype)
            torch.set_default_dtype(torch.float32)
        if (threads := torch.get_num_threads()) > (share := _share_of_cores()):
            stack.callback(torch.set_num_threads, threads)
            torch.set_num_threads(share)
        _forbid_reduced_fp32(stack, device)
        _forbid_fp16_accumulation(stack)
        yield


def _share_of_cores() -> int:
    if _forked:
        return 1  # OpenMP would wait for ever for the threads of the parent's pool.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) // int(os.environ.get("PYTEST_XDIST_WORKER_COUNT") or 1))


def _forbid_reduced_fp32(stack: contextlib.ExitStack, device: torch.device) -> None:
    """Generators often let torch run fp32 products as TF32 or bf16, by either of its two APIs."""
    backends: Any = torch.backends
    switches: list[Any] = [backends.cuda.matmul, getattr(backends.mkldnn, "matmul", None)]
    switches.append(
        getattr(backends.cudnn if device.type == "cuda" else backends.mkldnn, "conv", 0)
    )
    before = [(each, each.fp32_precision) for each in switches if hasattr(each, "fp32_precision")]
    try:
        overall = torch.get_float32_matmul_precision()
    except RuntimeError:  # The older API refuses to answer once the newer one has been used.
        overall = "highest"
    reduced = [switch for switch, value in before if value not in ("none", "ieee")]
    if overall == "highest" and not reduced:
        return
    for switch, value in before:
        stack.callback(_restore_precision, switch, value)
    if overall != "highest":
        stack.callback(torch.set_float32_matmul_precision, overall)
        torch.set_float32_matmul_precision("highest")
    for switch in reduced:
        switch.fp32_precision = "ieee"


def _forbid_fp16_accumulation(stack: contextlib.ExitStack) -> None:
    """ComfyUI lets attention add up in fp16, and with `--fast` every matrix product too."""
    cuda: Any = torch.backends.cuda
    if getattr(cuda.matmul, "allow_fp16_accumulation", False):  # It came with torch 2.7.
        stack.callback(setattr, cuda.matmul, "allow_fp16_accumulation", True)
        cuda.matmul.allow_fp16_accumulation = False
    if cuda.fp16_bf16_reduction_math_sdp_allowed():
        stack.callback(cuda.allow_fp16_bf16_reduction_math_sdp, True)
        cuda.allow_fp16_bf16_reduction_math_sdp(False)


def _restore_precision(switch: Any, value: str) -> None:
    switch.fp32_precision = "none"  # A value that was inherited must go on being inherited.
    if switch.fp32_precision != value:
        switch.fp32_precision = value


@contextlib.contextmanager
def no_side_effects() -> Iterator[None]:
    """For libraries' imports and loaders, which touch the RNG, logging and the environment."""
    variable = "TOKENIZERS_PARALLELISM"
    before = os.environ.get(variable)
    # While the root logger has a handler, a call to `logging.info` does not install one.
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    try:
        with warnings.catch_warnings(), torch.random.fork_rng(devices=[]):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.root.removeHandler(placeholder)
        if before is None:
            os.environ.pop(variable, None)
        else:
            os.environ[variable] = before
