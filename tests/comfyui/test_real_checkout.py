"""Against a real ComfyUI checkout, named by COMFYJUDGE_TEST_COMFYUI_DIR. It needs no GPU.

Use 0.33 or later; 0.3.64 must pass too. COMFYJUDGE_TEST_COMFYUI_PYTHON names its Python, if that is
neither this one nor in its own venv.
"""

import json
import os
import shutil
from pathlib import Path

import pytest
from PIL import Image

from pytest_comfyjudge import ComfyUI, WorkflowError
from pytest_comfyjudge.cli import main
from pytest_comfyjudge.comfyui import hosting
from tests.support.fake_comfyui import node
from tests.support.panels import picture

CHECKOUT = os.environ.get("COMFYJUDGE_TEST_COMFYUI_DIR")
PYTHON = os.environ.get("COMFYJUDGE_TEST_COMFYUI_PYTHON", "")
OFFLINE = "--disable-api-nodes"
EXAMPLE = Path(__file__).parents[2] / "examples" / "ci" / "vignette-nodes"

pytestmark = pytest.mark.skipif(not CHECKOUT, reason="COMFYJUDGE_TEST_COMFYUI_DIR is not set")


@pytest.fixture(autouse=True)
def _its_python(isolated, monkeypatch):
    monkeypatch.setenv("COMFYJUDGE_COMFYUI_ARGS", OFFLINE)
    monkeypatch.setenv("COMFYJUDGE_COMFYUI_PYTHON", PYTHON)


@pytest.fixture
def with_the_nodes(tmp_path, monkeypatch):
    """They are installed in another folder, and loaded as the project, so the checkout stays."""
    (tmp_path / "custom_nodes").mkdir()
    assert main(["install-nodes", str(tmp_path)]) == 0
    monkeypatch.chdir(tmp_path / "custom_nodes" / "comfyjudge")
    monkeypatch.setenv("COMFYJUDGE_COMFYUI_ARGS", f"--cpu {OFFLINE}")
    monkeypatch.setattr(hosting, "runs", [])
    yield ComfyUI(comfyui_dir=CHECKOUT)
    for run in hosting.runs:
        run.stop()


def files():
    return {path: path.stat().st_mtime_ns for path in Path(CHECKOUT).rglob("*") if path.is_file()}


def test_the_example_pack_under_xdist(pytester):
    shutil.copytree(EXAMPLE, pytester.path, dirs_exist_ok=True)
    graph = json.loads((EXAMPLE / "tests" / "vignette.json").read_text())
    graph["2"]["inputs"] |= {"images": ["4", 0]}
    graph["4"] = node("EmptyImage", width=64, height=64, batch_size=1, color=0)
    (pytester.path / "tests" / "test_black.workflow.json").write_text(json.dumps(graph))
    before = files()
    flags = f"--judge-comfyui-dir={CHECKOUT}", "--judge-panel=screen", "-n2"
    result = pytester.runpytest_subprocess(*flags)
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*BadImage*black*"])
    assert files() == before


def test_a_pack_that_fails_to_import(pytester):
    shutil.copytree(EXAMPLE, pytester.path, dirs_exist_ok=True)
    pytester.makepyfile(__init__="import comfy.no_such_module")
    flags = f"--judge-comfyui-dir={CHECKOUT}", "--judge-panel=screen"
    result = pytester.runpytest_subprocess(*flags, f"--judge-comfyui-args=--cpu {OFFLINE}")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*could not import the node pack*", "*|*comfy.no_such_module*"])


OVERWRITES = """
import folder_paths

class Overwrite:
    INPUT_TYPES = classmethod(lambda _: {"required": {"images": ("IMAGE",), "name": ("STRING",)}})
    FUNCTION, RETURN_TYPES = "write", ("IMAGE",)

    def write(self, images, name):
        with open(folder_paths.get_annotated_filepath(name), "wb") as file:
            file.write(b"painted over")
        return (images,)

NODE_CLASS_MAPPINGS = {"Overwrite": Overwrite}
"""


def test_the_checkouts_input_is_loaded_and_never_changed(pytester):
    pytester.makepyfile(__init__=OVERWRITES)
    for name in ("first", "second"):
        graph = {
            name: node("LoadImage", image="example.png"),
            "2": node("Overwrite", images=[name, 0], name="example.png"),
            "3": node("SaveImage", images=["2", 0], filename_prefix="out"),
        }
        (pytester.path / f"test_{name}.workflow.json").write_text(json.dumps(graph))
    before, flags = files(), (f"--judge-comfyui-dir={CHECKOUT}", "--judge-panel=screen")
    result = pytester.runpytest_subprocess(*flags, f"--judge-comfyui-args=--cpu {OFFLINE}")
    result.assert_outcomes(passed=2)
    assert files() == before


def judged(client, kind, first, second, **inputs):
    graph = {
        "1": node("LoadImage", image=""),
        "2": node("LoadImage", image=""),
        "3": node("ImageBatch", image1=["1", 0], image2=["2", 0]),
        "4": node(kind, images=["3", 0], **inputs),
        "5": node("SaveImage", images=["4", 0], filename_prefix="kept"),
    }
    return client.run(graph, {"1.image": first, "2.image": second})


def test_the_nodes(with_the_nodes, tmp_path):
    picture(9).save(good := tmp_path / "good.png")
    Image.new("RGB", (48, 48)).save(black := tmp_path / "black.png")
    for kind in ("ComfyJudgeGate", "ComfyJudgeBest"):
        (kept,) = judged(with_the_nodes, kind, black, good, prompt="", panel="screen")
        assert kept.open().getpixel((47, 47))[0] > 200
    with pytest.raises(WorkflowError, match="Kept 0 of 2"):
        judged(with_the_nodes, "ComfyJudgeGate", black, black, prompt="", panel="screen")


@pytest.mark.live
def test_the_gate_with_the_real_weights(with_the_nodes):
    from examples.gallery import LEOPARD, OUTPUTS

    leopard, cat, *_ = map(Path, OUTPUTS.values())
    (kept,) = judged(with_the_nodes, "ComfyJudgeGate", leopard, cat, prompt=LEOPARD, panel="local")
    with Image.open(leopard) as original:
        wanted = original.convert("RGB").resize((1, 1)).getpixel((0, 0))
    assert kept.open().resize((1, 1)).getpixel((0, 0)) == pytest.approx(wanted, abs=2)
