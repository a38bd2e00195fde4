"""Devices, memory, and the user's own torch settings. GPUs are played by injected faults."""

import contextlib
import multiprocessing
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from pytest_comfyjudge.core.errors import JudgeError
from pytest_comfyjudge.models import hardware, int8
from pytest_comfyjudge.models.clip_backbone import ClipBackbone
from pytest_comfyjudge.models.clip_backbone_engine import PlainTowers

PIXELS = np.random.default_rng(0).integers(0, 256, (10, 32, 32, 3), np.uint8)


@pytest.fixture
def backbone(tiny_clip):
    return ClipBackbone(tiny_clip, "cpu", None)


@pytest.fixture
def expected(tiny_clip):
    return ClipBackbone(tiny_clip, "cpu", None).embed_images(PIXELS, exact=True).vectors


@pytest.fixture
def spy(monkeypatch, expected):
    """Calls `hook(pixels, dtype)` before each batch; a result from it stands for the tower's."""
    encode = PlainTowers.encode_images

    def install(hook):
        def hooked(self, pixels, dtype):
            result = hook(pixels, dtype)
            return encode(self, pixels, dtype) if result is None else result

        monkeypatch.setattr(PlainTowers, "encode_images", hooked)

    return install


@pytest.mark.parametrize(
    ("wanted", "present", "chosen"),
    [
        ("auto", "cuda mps", "cuda"),
        ("auto", "mps", "mps"),
        ("auto", "", "cpu"),
        ("cpu", "cuda", "cpu"),
        ("mps", "cuda mps", "mps"),
        ("cuda", "mps", None),
    ],
)
def test_the_choice_of_device(monkeypatch, wanted, present, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: "cuda" in present)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: "mps" in present)
    if chosen:
        assert hardware.choose_device(wanted).type == chosen
    else:
        with pytest.raises(JudgeError, match=r"device is cuda, but.*device=auto"):
            hardware.choose_device(wanted)


@pytest.mark.parametrize(("level", "dtype"), [((6, 1), torch.float32), ((9, 0), torch.float16)])
def test_fp16_needs_tensor_cores(monkeypatch, level, dtype):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: level)
    assert hardware.fast_dtype(torch.device("cuda")) == dtype


@pytest.mark.parametrize(
    ("flag", "ceiling", "has_int8", "dtype"),
    [
        (True, "", True, torch.bfloat16),
        (False, "", True, torch.int8),
        (True, "AVX2", True, torch.int8),
        (False, "", False, torch.float32),
    ],
)
def test_a_cpus_fast_type_needs_its_instructions(monkeypatch, flag, ceiling, has_int8, dtype):
    monkeypatch.setattr(int8, "is_available", lambda: has_int8)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": flag}, raising=False)
    monkeypatch.setattr(hardware, "_has_onednn", lambda: True)
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", ceiling)
    assert hardware.fast_dtype(hardware.CPU) == dtype


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_either_library_gives_the_same_fp32_products(backbone, expected, monkeypatch):
    other = not hardware._has_onednn()
    monkeypatch.setattr(hardware, "_has_onednn", lambda: other)
    np.testing.assert_allclose(backbone.embed_images(PIXELS, exact=True)[0], expected, atol=1e-6)


@pytest.mark.parametrize(
    "error",
    [
        torch.cuda.OutOfMemoryError("CUDA"),
        RuntimeError("MPS backend out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"),
    ],
)
def test_a_full_gpu_halves_the_batch_and_then_moves(backbone, expected, spy, monkeypatch, error):
    monkeypatch.setattr(hardware, "choose_device", lambda wanted: torch.device("meta"))
    settings = hardware.own_settings
    monkeypatch.setattr(hardware, "own_settings", lambda _: settings(hardware.CPU))
    tried = []

    def full(pixels, dtype):
        if pixels.is_meta:
            tried.append(len(pixels))
            raise error

    spy(full)
    for _ in range(2):
        vectors = backbone.embed_images(PIXELS, exact=True).vectors
        np.testing.assert_allclose(vectors, expected, atol=1e-6)
    assert tried == [10, 5, 2, 1]
    assert backbone.notices == ["tiny-clip ran out of memory on meta and moved to the CPU"]


def test_a_smaller_batch_that_fits_is_enough(backbone, expected, spy):
    def tight(pixels, dtype):
        if len(pixels) > 2:
            raise MemoryError

    spy(tight)
    vectors = backbone.embed_images(PIXELS, exact=True).vectors
    np.testing.assert_allclose(vectors, expected, atol=1e-6)
    assert backbone.notices == []


@pytest.mark.parametrize("error", [MemoryError("full"), RuntimeError("no kernel image")])
def test_an_error_with_no_way_out_names_its_cause(backbone, spy, error):
    def broken(pixels, dtype):
        raise error

    spy(broken)
    with pytest.raises(JudgeError, match=str(error)):
        backbone.embed_images(PIXELS, exact=False)


def test_an_overflow_is_computed_again_in_fp32(backbone, expected, spy, monkeypatch):
    monkeypatch.setattr(hardware, "fast_dtype", lambda device: torch.float16)
    spy(lambda x, dtype: torch.full((len(x), 768), torch.inf) if dtype == torch.float16 else None)
    embedded = backbone.embed_images(PIXELS, exact=False)
    assert embedded.exact
    np.testing.assert_allclose(embedded.vectors, expected, atol=1e-6)


def test_workers_share_the_cores(backbone, spy, monkeypatch):
    monkeypatch.setenv("PYTEST_XDIST_WORKER_COUNT", "4096")
    seen, before = set(), torch.get_num_threads()
    spy(lambda pixels, dtype: seen.add(torch.get_num_threads()))
    backbone.embed_images(PIXELS, exact=True)
    assert (seen, torch.get_num_threads()) == ({1}, before)


def in_a_fork(check):
    """Whether `check` is true in a forked process, which is ended if it hangs."""
    process = multiprocessing.get_context("fork").Process(target=lambda: os._exit(not check()))
    process.start()
    process.join(60)
    process.kill()
    return process.exitcode == 0


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_of_a_process_that_has_judged_does_not_hang(tiny_clip, expected):
    def embed():
        return ClipBackbone.shared(tiny_clip, "cpu", None).embed_images(PIXELS, exact=True).vectors

    with setting(torch.get_num_threads, torch.set_num_threads, 2):
        embed()
        with ClipBackbone.shared(tiny_clip, "cpu", None)._runner._lock:
            assert in_a_fork(lambda: np.allclose(embed(), expected, atol=1e-6))


@contextlib.contextmanager
def setting(read, write, value):
    before = read()
    write(value)
    try:
        yield
        assert read() == value
    finally:
        write(before)


@pytest.mark.parametrize(
    "users",
    [
        lambda: torch.autocast("cpu", torch.bfloat16),
        lambda: torch.device("meta"),
        lambda: setting(torch.get_default_dtype, torch.set_default_dtype, torch.bfloat16),
        lambda: setting(
            torch.get_float32_matmul_precision, torch.set_float32_matmul_precision, "medium"
        ),
    ],
    ids=["autocast", "default device", "default dtype", "matmul precision"],
)
def test_exact_is_fp32_whatever_the_user_has_set(backbone, expected, users):
    with users():
        vectors = backbone.embed_images(PIXELS, exact=True).vectors
    np.testing.assert_allclose(vectors, expected, atol=1e-6)


@pytest.mark.skipif(torch.__version__ < "2.7", reason="the switch came with torch 2.7")
def test_comfyuis_fp16_accumulation_is_off_only_while_we_score(backbone, spy, request):
    cuda, seen = torch.backends.cuda, set()
    attention = cuda.fp16_bf16_reduction_math_sdp_allowed
    request.addfinalizer(lambda: setattr(cuda.matmul, "allow_fp16_accumulation", False))
    cuda.matmul.allow_fp16_accumulation = True
    spy(lambda pixels, dtype: seen.add((cuda.matmul.allow_fp16_accumulation, attention())))
    with setting(attention, cuda.allow_fp16_bf16_reduction_math_sdp, True):
        backbone.embed_images(PIXELS, exact=False)
    assert (seen, cuda.matmul.allow_fp16_accumulation) == ({(False, False)}, True)


@pytest.mark.parametrize("towers", ["ours", "stock"])
def test_loading_leaves_the_process_as_it_was(tiny_clip, tiny_head, tmp_path, towers):
    if towers == "stock":
        shutil.copy(tiny_clip / "open_clip_config.json", tmp_path)
        torch.save(load_file(tiny_clip / "open_clip_model.safetensors"), tmp_path / "model.pth")
    folder = tmp_path if towers == "stock" else tiny_clip
    script = f"""if True:
        import logging, os, random, sys, numpy, torch
        from pytest_comfyjudge.models import clip_backbone as backbone
        from pytest_comfyjudge.models import aesthetic_head as head
        precision = getattr(torch.backends, "fp32_precision", None)
        if precision:
            torch.backends.fp32_precision = "tf32"
        def state():
            return (
                torch.get_rng_state().tolist(), random.getstate(), torch.is_grad_enabled(),
                torch.get_num_threads(), logging.root.handlers[:], logging.root.level,
                os.environ.get("TOKENIZERS_PARALLELISM"),
                precision and torch.backends.cuda.matmul.fp32_precision,
            )
        os.environ.pop("TOKENIZERS_PARALLELISM", None)
        before = state()
        clip = backbone.ClipBackbone.shared({str(folder)!r}, "cpu", None)
        clip.embed_text("a cat")
        vectors, _ = clip.embed_images(numpy.ones((1, 32, 32, 3), "uint8"), exact=False)
        head.AestheticHead.shared({str(tiny_head)!r}, "cpu", None).score(vectors)
        assert state() == before
        assert ("open_clip" in sys.modules) == {towers == "stock"}"""
    # torch 2.6 leaves a temporary folder of its own to be cleaned up at exit.
    strict = ("-W", "error", "-W", "ignore:Implicitly cleaning up")
    done = subprocess.run([sys.executable, *strict, "-c", script], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr.decode()) == (0, b"", "")
