"""`comfyjudge run`."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from pytest_comfyjudge.cli import main
from tests.support.fake_api import raw
from tests.support.fake_comfyui import node, png, text_to_image
from tests.support.panels import picture


@pytest.fixture
def run(server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setenv("COMFYJUDGE_SERVER", server.url)
    Path("a.json").write_text(json.dumps(text_to_image()))
    server.draw = lambda seed: Image.new("RGB", (48, 48)) if seed == 2 else picture(seed)

    def command(*arguments):
        code = main(["run", "--panel=screen", *arguments])
        return code, capsys.readouterr()

    return command


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ([], 0, "1 image: 1 good"),
        (["--seeds=2,"], 1, "a-seed2.png is bad"),
        (["--pass-rate=3 of 4"], 0, "a.json: 3 of 4 seeds good, 3 needed; bad: seed 2"),
        (["--seeds=4"], 1, "a.json: 3 of 4 seeds good, 4 needed"),
        (["--seeds=4", "--fail-under=50"], 1, "4 needed"),
        (["--seeds=4", "--report-only"], 0, "4 needed"),
    ],
)
def test_the_exit_code_follows_the_pass_rate(run, arguments, code, said):
    found, output = run("a.json", *arguments)
    assert found == code
    assert said in output.out


def test_inputs_uploads_and_saved_files(run, server):
    graph = text_to_image() | {"8": node("LoadImage", "Pose", image="example.png")}
    Path("b.workflow.json").write_text(json.dumps(graph))
    picture(9).save("pose.png")
    edits = ["--prompt=a cat", "--set=Sampler.steps=4", "--set=Negative.text=1984"]
    more = ["--upload=Pose.image=pose.png", "--seeds=5,6", "--save-to=out", "--json=-"]
    code, output = run("b.workflow.json", *edits, *more)
    assert code == 0
    sent = server.graphs[0]
    assert (sent["5"]["inputs"]["steps"], sent["2"]["inputs"]["text"]) == (4, "1984")
    assert server.files["input", *sent["8"]["inputs"]["image"].split("/")] == png(picture(9))
    rows = json.loads(output.out)["results"]
    assert [(row["prompt"], row["origin"]["seed"]) for row in rows] == [("a cat", 5), ("a cat", 6)]
    assert [Path(row["image"]).read_bytes() for row in rows] == [png(picture(n)) for n in (5, 6)]


def test_saving_replaces_no_picture(run, server):
    names = [f"{'a long name ' * 4}{n}.json" for n in (1, 2)]
    for name in names:
        Path(name).write_text(json.dumps(text_to_image()))
    assert run(*names, "--save-to=out")[0] == 0
    first = {path: path.read_bytes() for path in Path("out").iterdir()}
    assert len(first) == 2
    server.draw = lambda seed: picture(99)
    _, output = run(*names, "--save-to=out", "--json=-")
    assert {path: path.read_bytes() for path in first} == first
    rows = json.loads(output.out)["results"]
    assert [Path(row["image"]).read_bytes() for row in rows] == [png(picture(99))] * 2


@pytest.mark.parametrize(
    "command",
    [
        ["pytest_comfyjudge", "run", "--panel=screen", "a.workflow.json"],
        ["pytest", "--judge-panel=screen", "a.workflow.json"],
    ],
    ids=["command", "pytest"],
)
def test_sigterm_cancels_the_job(run, server, command):
    def terminate(handler):
        child.terminate()
        raw("{}")(handler)

    Path("a.json").rename("a.workflow.json")
    server.polls, server.faults["/history"] = 10**9, [terminate]
    with subprocess.Popen([sys.executable, "-m", *command]) as child:
        assert child.wait(300) == -signal.SIGTERM
    assert server.interrupted == [body["prompt_id"] for body in server.sent("/prompt")]


def test_a_failed_job_is_a_row_and_the_next_workflow_still_runs(run, server):
    Path("b.json").write_text(json.dumps(text_to_image()))
    server.faults["/prompt"] = [None, raw("trouble", 500)]
    code, output = run("a.json", "b.json", "--seeds=5-7", "--pass-rate=1 of 3", "--json=-")
    assert code == 3
    assert "a.json: 1 of 3 seeds good, 1 needed; could not judge: seed 6, 7" in output.err
    rows = json.loads(output.out)["results"]
    assert [row["ok"] for row in rows] == [True, False, True, True, True]
    assert rows[1]["error"] == f"a.json, seed 6: {server.url} answered /prompt with 500: trouble"


def test_misuse_is_refused_before_any_job(run, server, monkeypatch):
    picture().save("bare.png")
    for arguments, said in [
        (["bare.png"], "holds no ComfyUI graph"),
        (["gone.json"], "cannot be read"),
        (["--set=Sampler.stepz=4"], "nearest: 'Sampler.steps'"),
        (["--upload=Positive.text=gone.png"], "no such file"),
        (["--json=a.json"], "would overwrite"),
        (["./a.json", "--save-to=out"], "one name"),
        (["--save-to=a.json/out"], "cannot write"),
    ]:
        code, output = run("a.json", *arguments)
        assert (code, said in output.err) == (2, True), output.err
    monkeypatch.delenv("COMFYJUDGE_SERVER")
    code, output = run("a.json")
    assert (code, "--server=" in output.err) == (2, True)
    assert not server.requests


@pytest.mark.parametrize(
    ("drawn", "rate", "code", "said"),
    [
        ([5, 5, 5], "1 of 3", 1, "a.json: the seed changed nothing: 3 seeds gave the same picture"),
        ([5, 6, 5], "3 of 3", 1, "the picture of seed 0 again"),
        ([5, 6, 5], "2 of 3", 0, "2 of 3 seeds good, 2 needed; bad: seed 2"),
    ],
)
def test_a_picture_counts_for_one_seed_only(run, server, drawn, rate, code, said):
    server.draw = lambda seed: picture(drawn[seed])
    found, output = run("a.json", f"--pass-rate={rate}", "--html=r.html", "--csv=r.csv")
    assert (found, said in output.out) == (code, True), output.out
