import json
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image, PngImagePlugin

from tests.support.tiny_clip import draw


def save(name, image, prompt=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    text = PngImagePlugin.PngInfo()
    if prompt:
        settings = "Steps: 20, Sampler: Euler, Seed: 1"
        text.add_text("parameters", f"{prompt}\nNegative prompt: blurry\n{settings}")
    image.save(name, pnginfo=text)


def results():
    content = json.loads(Path("r.json").read_text())
    assert content["format"] == 1
    return {Path(result["image"]).name: result for result in content["results"]}


def test_a_folder_is_judged_past_its_bad_files(cli):
    save("out/right.png", draw("red", "circle"), "a red circle")
    save("out/deep/wrong.png", draw("red", "circle"), "a blue square")
    save("out/bare.png", draw("green", "square"))
    Path("out/empty.png").touch()
    Path("out/notes.md").touch()
    code, out = cli("check", "out", "--skip-llm", "--json", "r.json", "--html", "r.html")
    assert code == 3
    assert {name: (r["ok"], r["verdict"], r["prompt"]) for name, r in results().items()} == {
        "right.png": (True, "good", "a red circle"),
        "wrong.png": (True, "bad", "a blue square"),
        "bare.png": (True, "good", None),
        "empty.png": (False, "bad", None),
    }
    assert results()["bare.png"]["votes"]["clip"] == "skipped"
    for told in ("no prompt", "Prompts: 2 from A1111", "2 good, 1 bad, 1 could not be judged"):
        assert told in out
    assert "a blue square" in Path("r.html").read_text()
    assert "cache hits" in cli("check", "out", "--skip-llm")[1]


@pytest.mark.parametrize(
    ("arguments", "code", "told"),
    [
        (["a.png", "--prompt", "a red circle"], 0, "1 good"),
        (["a.png", "--prompt", "a blue square"], 1, "a.png is bad"),
        (["a.png", "--prompt", "a blue square", "--report-only"], 0, "1 bad"),
        (["a.png", "--panel", "aesthetic"], 0, "1 good"),
        (["a.png"], 3, "pass a prompt"),
        (["gone.png", "--prompt", "x"], 3, "gone.png"),
        (["a.png", "--prompt", " "], 2, "empty"),
        (["a.png", "--threshold", "60"], 2, "threshold (--threshold) must be"),
        (["a.png", "--panel", "pretty"], 2, "'pretty'"),
        (["nothing"], 2, "nothing holds no images"),
        ([".", "--panel", "screen", "--fail-under", "50"], 0, "Passed --fail-under=50"),
        ([".", "--panel", "screen", "--fail-under", "51"], 1, "FAILED --fail-under=51"),
    ],
)
def test_exit_codes(cli, arguments, code, told):
    save("a.png", draw("red", "circle"))
    save("black.png", Image.new("RGB", (64, 64)))
    Path("nothing").mkdir()
    actual, out = cli("check", *arguments, "--skip-llm")
    assert (actual, told in out) == (code, True), out


def test_rank(cli):
    for colour in ("blue", "red", "yellow"):
        save(f"out/{colour}.png", draw(colour, "circle"))
    code, out = cli("rank", "out", "--prompt", "a red circle", "--skip-llm", "--json", "r.json")
    assert code == 0
    assert f"Best: {Path('out/red.png')}" in out
    assert "3 images: 1 good, 2 bad" in out
    Path("out/cut.png").touch()
    assert cli("rank", "out", "--prompt", "a red circle", "--skip-llm")[0] == 3


def test_prompt(cli):
    save("a.png", draw("red", "circle"), "a red \x1b[2Jcircle")
    save("bare.png", draw("red", "circle"))
    expected = "source A1111 parameters positive a red \ufffd[2Jcircle negative blurry"
    assert cli("prompt", "a.png") == (0, expected)
    assert cli("prompt", "bare.png")[0] == 3


def test_calibrate_on_folders(cli):
    for n in range(12):
        save(f"good/{n}.png", draw("red", "circle", seed=n))
        save(f"bad/{n}.png", draw("blue", "square", seed=n))
    folders = ("--good", "good", "--bad", "bad", "--prompt", "a red circle")
    code, _ = cli("calibrate", *folders, "--skip-llm", "--json", "r.json")
    assert code == 0
    assert json.loads(Path("r.json").read_text())["judges"]["clip"]["auc"] == 1
    assert cli("calibrate", "--good", "good")[0] == 2
    assert cli("calibrate", *folders, "--skip-llm", "--clip-model", "gone")[0] == 3


def test_calibrate_on_public_ratings(cli, data):
    code, out = cli("calibrate", "--scores", str(data / "tifa160" / "scores.csv"))
    assert code == 0
    assert "0.660" in out


@pytest.fixture
def stand_ins(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(f"COMFYJUDGE_{name}", str(value))


def test_fetch_and_doctor_cover_the_stand_ins(cli, api):
    for command in ("doctor", "fetch"):
        code, out = cli(command)
        assert (code, "quality not ready" in out, "match not ready" in out) == (3, True, True)
        assert cli(command, "--panel=aesthetic,clip")[0] == 0


@pytest.mark.usefixtures("stand_ins")
def test_doctor_spends_nothing(cli, api, monkeypatch):
    code, out = cli("doctor")
    assert (code, out.count("not ready"), api.requests) == (0, 0, [])
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    code, out = cli("doctor")
    assert (code, "llm no key quality and match are its fallback" in out) == (0, True)
    assert cli("doctor", "--veto=llm")[0] == 3
    code, out = cli("doctor", "--panel=llm")
    assert (code, "llm not ready no Anthropic credentials" in out) == (3, True)
    assert cli("doctor", "--skip-llm")[0] == 0


@pytest.mark.usefixtures("stand_ins")
def test_fetch(cli, monkeypatch):
    assert cli("fetch")[0] == 0
    monkeypatch.delenv("COMFYJUDGE_CLIP_MODEL")
    # A process of its own, because the hub's client reads that it is offline when imported.
    fetch = subprocess.run(
        [sys.executable, "-m", "pytest_comfyjudge", "fetch"], capture_output=True, text=True
    )
    assert fetch.returncode == 3
    assert "clip_model" in fetch.stdout


def test_the_screen_alone_imports_no_torch(tmp_path):
    draw("red", "circle").save(tmp_path / "a.png")
    program = """
import sys
from pytest_comfyjudge.cli import main
assert main(["check", sys.argv[1], "--panel", "screen"]) == 0
assert not {"torch", "anthropic", "pytest"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program, tmp_path]).returncode == 0
