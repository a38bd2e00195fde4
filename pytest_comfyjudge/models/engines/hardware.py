"""The device to run on, and the fast number type that it really has."""

import os

import torch

from ...core.errors import JudgeError

CPU = torch.device("cpu")
OUT_OF_MEMORY = ("out of memory", "alloc_failed", "can't allocate memory", "not enough memory")


def choose_device(wanted: str) -> torch.device:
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
    """A 16-bit type only where the hardware multiplies it: emulated, it is slower than fp32."""
    if device.type == "cuda":
        return (
            torch.float16 if torch.cuda.get_device_capability(device) >= (7, 0) else torch.float32
        )
    if device.type == "mps":
        return torch.float16
    return torch.bfloat16 if _cpu_multiplies_bf16() else torch.float32


def _cpu_multiplies_bf16() -> bool:
    # The instructions are reached only through oneDNN, which a user can switch off or hold back.
    ceiling = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA") or "ALL"
    if not any(word in ceiling.upper() for word in ("ALL", "DEFAULT", "BF16", "FP16", "AMX")):
        return False
    if not (torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled):  # type: ignore[no-untyped-call]
        return False
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA's allocator has a class for it; cuBLAS, MPS and the CPU raise RuntimeError."""
    if isinstance(error, MemoryError | torch.cuda.OutOfMemoryError):
        return True
    return any(phrase in str(error).lower() for phrase in OUT_OF_MEMORY)


def release_memory(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.empty_cache()
    elif device.type == "mps":
        torch.mps.empty_cache()
