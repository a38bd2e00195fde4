"""The nodes, with the two modules of ComfyUI that they import stood in for, and `install-nodes`."""

import importlib
import runpy
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

from pytest_comfyjudge import CouldNotJudge, InputError, Opinion, SettingError
from pytest_comfyjudge.cli import main
from tests.support.fake_comfyui import node, text_to_image
from tests.support.panels import picture


@dataclass
class Blocked:
    message: str | None


class Blue:
    """The more blue, the better."""

    name = "blue"

    def __init__(self):
        self.prompts = []

    def judge(self, image, prompt):
        self.prompts.append(prompt)
        blue = image.getpixel((0, 0))[2]
        if blue == 13:
            raise RuntimeError("it broke")
        return Opinion("good" if blue >= 50 else "bad", blue / 10, ["too little blue"])


@pytest.fixture
def comfy():
    return Mock(get_torch_device=lambda: SimpleNamespace(type="cuda"))


@pytest.fixture
def blue():
    return Blue()


@pytest.fixture
def nodes(monkeypatch, tmp_path, comfy, blue):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "comfy", SimpleNamespace(model_management=comfy))
    graph = SimpleNamespace(ExecutionBlocker=Blocked)
    monkeypatch.setitem(sys.modules, "comfy_execution.graph", graph)
    module = importlib.import_module("pytest_comfyjudge.nodes")
    module.release_gpu_memory, module._RUN.judges = comfy.released, lambda: [blue]
    yield module
    del sys.modules[module.__name__]


def batch(*blues):
    """None is a black picture."""
    return np.stack([np.asarray(picture(n or 0)) * bool(n) for n in blues]).astype("float32") / 255


def test_the_gate_passes_on_the_good_images_in_their_order(nodes):
    images = batch(60, 20, None, 90)
    answer = nodes.ComfyJudgeGate().judge(images, "a ramp", "blue")
    kept, latents, text = answer["result"]
    assert np.array_equal(kept, images[[0, 3]])
    assert "no latents" in latents.message
    assert answer["ui"] == {"text": [text]}
    assert text.startswith("Kept 2 of 4 images.\nkept: image 1 is good")
    assert "dropped: image 3 is bad: it is entirely black" in text
    assert "try: " in text


def test_with_no_good_image_it_blocks_quietly(nodes):
    *passed, text = nodes.ComfyJudgeGate().judge(batch(None), "", "screen")["result"]
    assert passed == [Blocked(None), Blocked(None)]
    assert "What follows does not run" in text


@pytest.mark.parametrize(("top", "places"), [(1, [3]), (3, [3, 0, 1]), (9, [3, 0, 1, 2])])
def test_the_best_come_first_with_their_latents(nodes, top, places):
    images, each = batch(60, 20, None, 90), np.arange(4).reshape(4, 1, 1, 1)
    latents = {"samples": each, "noise_mask": -each, "batch_index": [10, 11, 12, 13], "more": 1}
    kept, chosen, _ = nodes.ComfyJudgeBest().judge(images, "x", "blue", latents, top)["result"]
    assert np.array_equal(kept, images[places])
    assert [*chosen["samples"].flat] == [*(-chosen["noise_mask"]).flat] == places
    assert (chosen["batch_index"], chosen["more"]) == ([10 + n for n in places], 1)


def test_latents_of_another_batch_are_refused(nodes):
    with pytest.raises(InputError, match="1 latent for 2 images"):
        nodes.ComfyJudgeBest().judge(batch(60, 70), "x", "blue", {"samples": np.zeros((1, 4))})


def test_an_empty_prompt_is_the_graphs(nodes, blue):
    graph = text_to_image("a fox") | {"8": node("ComfyJudgeGate", images=["6", 0], prompt="")}
    nodes.ComfyJudgeGate().judge(batch(60), " ", "blue", graph=graph, node="8")
    assert blue.prompts == ["a fox"]
    graph["3"]["inputs"]["text"] = ["9", 0]
    graph["9"] = node("SomeChatModel", seed=1)
    with pytest.raises(InputError, match="fill in this node's prompt"):
        nodes.ComfyJudgeGate().judge(batch(60), "", "blue", graph=graph, node="8")


@pytest.mark.parametrize("kind", ["ComfyJudgeGate", "ComfyJudgeBest"])
def test_no_verdict_stops_the_job_and_still_frees_the_gpu(nodes, comfy, kind):
    judging = nodes.NODE_CLASS_MAPPINGS[kind]
    assert judging.INPUT_TYPES()["required"]["panel"][1]["default"] == "local"
    with pytest.raises(CouldNotJudge, match=r"(?s)image 2.*it broke"):
        judging().judge(batch(60, 13), "x", "blue")
    assert [call[0] for call in comfy.method_calls] == ["free_memory", "released"]


def test_a_misspelt_panel(nodes):
    with pytest.raises(SettingError, match="locl"):
        nodes.ComfyJudgeGate().judge(batch(60), "x", "locl")


@pytest.fixture
def home(tmp_path):
    (tmp_path / "ComfyUI" / "custom_nodes").mkdir(parents=True)
    return tmp_path / "ComfyUI"


def test_installing_twice_gives_one_file_that_loads_the_nodes(nodes, home, capsys):
    assert [main(["install-nodes", str(folder)]) for folder in (home, home.parent)] == [0, 0]
    assert "Already there" in capsys.readouterr().out
    (loader,) = (path for path in home.rglob("*") if path.is_file())
    loaded = runpy.run_path(str(loader))
    assert [*loaded["NODE_CLASS_MAPPINGS"]] == ["ComfyJudgeGate", "ComfyJudgeBest"]
    assert [*Path(loaded["WEB_DIRECTORY"]).glob("*.js")]


@pytest.mark.parametrize("name", ["comfyjudge", "comfyjudge/__init__.py", "comfyjudge/mine.py"])
def test_installing_replaces_nothing(home, capsys, name):
    mine = home / "custom_nodes" / name
    mine.parent.mkdir(exist_ok=True)
    mine.write_text("mine")
    assert main(["install-nodes", str(home)]) == 2
    assert "left as it is" in capsys.readouterr().err
    assert {path: path.read_text() for path in home.rglob("*") if path.is_file()} == {mine: "mine"}


def test_installing_in_a_folder_that_is_no_comfyui(tmp_path, capsys):
    assert main(["install-nodes", str(tmp_path)]) == 2
    assert "is no ComfyUI" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_a_python_without_it_gets_a_line_that_keeps_its_torch(home, capsys, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / "venv"], check=True)
    (about := home.parent / "torch-2.6.0.dist-info").mkdir()
    (about / "METADATA").write_text("Name: torch\nVersion: 2.6.0+cu124\n")
    monkeypatch.setenv("PYTHONPATH", str(home.parent))
    assert main(["install-nodes", str(home)]) == 0
    line = capsys.readouterr().out.splitlines()[-1]
    assert str(home / "venv") in line
    assert line.endswith(" torch==2.6.0+cu124")


def test_the_checks_come_from_the_variables_but_for_the_run_time(nodes, monkeypatch):
    monkeypatch.setenv("COMFYJUDGE_MAX_SECONDS", "60")
    assert "Kept 1 of 1" in nodes.ComfyJudgeGate().judge(batch(60), "", "screen")["result"][2]
    monkeypatch.setenv("COMFYJUDGE_SIZE", "64x64")
    text = nodes.ComfyJudgeGate().judge(batch(60), "", "screen")["result"][2]
    assert "Kept 0 of 1" in text
    assert "64x64" in text
