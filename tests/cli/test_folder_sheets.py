"""A folder's own metadata.csv, and rows that were never rendered."""

import json
from pathlib import Path

import pytest

from pytest_comfyjudge import Panel
from pytest_comfyjudge.cli import main
from pytest_comfyjudge.pipeline.jobs import find_jobs, with_sheet
from tests.cli.test_cli import save
from tests.support.panels import picture

SHEET = "file_name,text\na.png,a fox\nsub/b.png,an owl\n"


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for n, name in enumerate(["out/a.png", "out/sub/b.png", "new/a.png"]):
        save(name, picture(n))
    Path("out/metadata.csv").write_text(SHEET)


def run(*arguments):
    code = main([*arguments, "--panel=screen", "--json=r.json"])
    results = json.loads(Path("r.json").read_text()).get("results", [])
    return code, sorted(each["prompt"] or each["error"] or "" for each in results)


@pytest.mark.parametrize(
    "arguments", [["check", "out"], ["rank", "out"], ["rank", "out", "--top=1"], ["check", "."]]
)
def test_it_is_read(arguments):
    code, prompts = run(*arguments)
    assert (code, prompts[-2:]) == (0, ["a fox", "an owl"])


def test_it_is_read_for_one_file_in_python_too_and_a_given_prompt_wins():
    assert run("check", "out/a.png") == (0, ["a fox"])
    assert run("check", "out", "--prompt=x") == (0, ["x", "x"])
    assert Panel(panel="screen")("out/a.png").prompt == "a fox"
    Path("out/metadata.csv").unlink()
    Path("out/metadata.jsonl").write_text('{"file_name": "a.png", "text": "a red fox"}')
    assert Panel(panel="screen")("out/a.png").prompt == "a red fox"


def test_a_row_never_rendered_cannot_be_judged_whatever_the_gate():
    Path("out/metadata.csv").write_text(SHEET + "c.png,a cat")
    lost = "there is no such image for line 4 of metadata.csv"
    assert run("check", "out", "--fail-under=50") == (3, ["a fox", "an owl", lost])
    assert run("check", "out/a.png", "--prompts=out/metadata.csv") == (3, ["a fox", lost])
    assert run("check", "out/a.png")[0] == 0


def test_an_image_that_was_not_selected_is_not_lost_but_one_from_another_run_does_not_count():
    assert run("check", "out/sub", "--prompts=out/metadata.csv") == (0, ["an owl"])
    assert run("check", "new", "--prompts=out/metadata.csv")[0] == 3


def test_one_without_prompts_is_pointed_out_and_a_damaged_one_refused(capsys):
    Path("out/metadata.csv").write_text("file_name,label\na.png,3")
    assert run("check", "out") == (0, ["", ""])
    assert "2 images with no prompt in metadata.csv" in capsys.readouterr().out
    for damaged in (SHEET.encode("utf-16"), f'{SHEET}c.png,"a cat'.encode()):
        Path("out/metadata.csv").write_bytes(damaged)
        assert run("check", "out")[0] == 2
    Path("out/metadata.csv").write_text('{"file": "a.png"}\n{"file": "b.png", "text": "an owl"}')
    assert run("check", "out")[0] == 2
    Path("p.csv").write_text(SHEET)
    assert run("check", "out", "--prompts=p.csv")[0] == 0


def test_a_report_cannot_replace_it():
    main(["check", "out", "--panel=screen", "--csv=out/scores.csv"])
    ours = Path("out/scores.csv").replace("out/metadata.csv").read_bytes()
    assert main(["check", "out", "--panel=screen", "--csv=out/metadata.csv"]) == 2
    assert Path("out/metadata.csv").read_bytes() == ours


def test_compare_reads_it_and_does_not_pass_over_a_row_that_no_side_rendered():
    save("new/sub/b.png", picture(1))
    command = ["compare", "out", "new", "--panel=screen", "--json=c.json"]
    main(command)
    pairs = json.loads(Path("c.json").read_text())["pairs"]
    assert sorted(pair["prompt"] for pair in pairs) == ["a fox", "an owl"]
    Path("out/metadata.csv").write_text(SHEET + "c.png,a cat")
    assert main(command) == 3
    assert "line 4 of metadata.csv" in Path("c.json").read_text()


def test_a_side_without_one_takes_the_others_prompts_unless_it_has_its_own():
    save("new/sub/b.png", picture(), "a snowy owl")
    sides = ["out", "new"]
    (_, new), _ = with_sheet([find_jobs([side]) for side in sides], None, sides)
    assert [job.prompt for job in new] == ["a fox", None]
