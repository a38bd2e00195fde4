"""Engines in another interpreter, where this package is not installed."""

import json
import os
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

from pytest_comfyjudge.core.errors import JudgeError
from pytest_comfyjudge.models import runners
from pytest_comfyjudge.models.aesthetic_head import AestheticHead
from pytest_comfyjudge.models.clip_backbone import ClipBackbone
from pytest_comfyjudge.models.dino import Dino
from tests.models.test_hardware import in_a_fork

PIXELS = np.full((3, 32, 32, 3), 90, np.uint8)
PICTURE = Image.fromarray(PIXELS[0])
TEXT = "a red circle\n猫 \ud800"


def make_python(folder, *lines):
    """A new venv. `lines` go in a .pth file: folders to import from, or code to run at start."""
    venv.create(folder, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
    Path(paths["purelib"], "test.pth").write_text("\n".join(lines))
    return Path(paths["scripts"], "python.exe" if os.name == "nt" else "python")


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    noise = "import sys; print('noise', end='', flush=True); print('x' * 99999, file=sys.stderr)"
    return make_python(tmp_path_factory.mktemp("a venv"), sysconfig.get_path("purelib"), noise)


def test_the_same_scores_with_no_torch_here_and_no_orphan(python, tiny_clip, tiny_head):
    script = f"""if True:
        import json, os, sys, numpy
        from pytest_comfyjudge.models import clip_backbone as backbone
        from pytest_comfyjudge.models import aesthetic_head as head
        clip = backbone.ClipBackbone.shared({str(tiny_clip)!r}, "cpu", {str(python)!r})
        vectors, _ = clip.embed_images(numpy.full((3, 32, 32, 3), 90, "uint8"), exact=True)
        laion = head.AestheticHead.shared({str(tiny_head)!r}, "cpu", {str(python)!r})
        scores = laion.score(vectors)
        print(json.dumps([*scores, *(vectors @ clip.embed_text({TEXT!a})).tolist()]))
        print("torch" in sys.modules, flush=True)
        sys.stdin.read()"""
    command = [sys.executable, "-W", "error", "-c", script]
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        numbers, torch_imported = parent.stdout.readline(), parent.stdout.readline()
        children = parent.children(recursive=True)
        parent.kill()
    local = ClipBackbone(tiny_clip, "cpu", None)
    vectors = local.embed_images(PIXELS, exact=True).vectors
    wanted = [*AestheticHead(tiny_head).score(vectors), *(vectors @ local.embed_text(TEXT))]
    assert json.loads(numbers) == pytest.approx(wanted, abs=1e-5)
    assert torch_imported.strip() == b"False"
    assert len(children) == 1
    deadline = time.monotonic() + 30
    while any(map(is_alive, children)):
        assert time.monotonic() < deadline, "the child outlived its parent"
        time.sleep(0.05)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_one_child_through_an_error_an_interruption_and_its_death(
    python, tiny_clip, tiny_dino, tmp_path, monkeypatch, request, an_hour_passes
):
    request.addfinalizer(runners.subprocess_runner.cache_clear)
    backbone, local = ClipBackbone(tiny_clip, "cpu", python), ClipBackbone(tiny_clip, "cpu", None)
    assert str(python) in backbone.state()[1]
    child = runners.subprocess_runner(python)._process
    (tmp_path / "empty.pth").touch()
    assert (
        "cannot load the aesthetic head"
        in AestheticHead(tmp_path / "empty.pth", "cpu", python).state()[1]
    )
    there, here = (Dino(tiny_dino, "cpu", each).embed([PICTURE]) for each in (python, None))
    np.testing.assert_allclose(there.patches, here.patches, atol=1e-5)
    backbone.embed_images(PIXELS, exact=False)
    assert runners.subprocess_runner(python)._process is child

    def interrupt(stream):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(runners, "receive", interrupt)
        with pytest.raises(KeyboardInterrupt):
            backbone.embed_text("a blue square")
    np.testing.assert_allclose(backbone.embed_text(TEXT), local.embed_text(TEXT), atol=1e-6)

    if hasattr(os, "fork"):
        assert in_a_fork(lambda: runners.subprocess_runner(python) is not backbone._runner)
        assert backbone.state()[0]

    runners.subprocess_runner(python)._process.kill()
    for _ in range(2):
        with pytest.raises(JudgeError, match=r"killed by signal|exited with code"):
            backbone.embed_images(PIXELS, exact=False)
    an_hour_passes()
    assert backbone.state()[0]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], r"No module named '(numpy|torch)'.*transformers and open_clip_torch"),
        (
            [sysconfig.get_path("purelib"), "import sys; sys.modules['open_clip'] = None"],
            "No module named 'open_clip'.*install torch, transformers and open_clip_torch",
        ),
        (["import os; os._exit(7)"], "exited with code 7"),
    ],
    ids=["bare", "no open_clip", "crash"],
)
def test_an_unfit_python_names_the_cause(tiny_clip, tmp_path, lines, message):
    backbone = ClipBackbone(tiny_clip, "cpu", make_python(tmp_path, *lines))
    with pytest.raises(JudgeError, match=message):
        backbone.embed_text("a")


def test_a_python_that_hangs_is_ended(tiny_clip, tmp_path, monkeypatch):
    monkeypatch.setattr(runners, "START_SECONDS", 0.2)
    backbone = ClipBackbone(tiny_clip, "cpu", make_python(tmp_path, "import time; time.sleep(60)"))
    with pytest.raises(JudgeError, match="stopped answering"):
        backbone.embed_text("a")


def test_a_missing_python(tiny_clip, tmp_path):
    with pytest.raises(JudgeError, match=r"cannot run venv_python .*absent"):
        ClipBackbone(tiny_clip, "cpu", tmp_path / "absent").embed_text("a")
