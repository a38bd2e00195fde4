"""Sorting a folder: prompts from a sheet, CSV, the best few, and progress."""

import csv
import io
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from PIL import Image, ImageEnhance

from pytest_comfyjudge.cli import main, progress
from pytest_comfyjudge.metadata.prompt_sheet import read_sheet
from tests.cli.test_cli import results, save
from tests.support.tiny_clip import draw

RED = ("--prompt", "a red circle", "--skip-llm")


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def test_prompts_come_from_a_sheet_and_what_has_no_partner_is_named(cli):
    for name in ("a", "b", "extra"):
        save(f"out/{name}.png", draw("red", "circle"))
    rows = ["file_name,text,seed", "a.png,a red circle,7", "b.png,a blue square,8", "lost.png,x,9"]
    Path("out/metadata.csv").write_text("\n".join(rows))
    code, out = cli(
        "check", "out", "--prompts", "out/metadata.csv", "--skip-llm", "--json", "r.json"
    )
    assert code == 3
    assert {name: (r["prompt"], r["verdict"], r["origin"]) for name, r in results().items()} == {
        "a.png": ("a red circle", "good", {"seed": 7}),
        "b.png": ("a blue square", "bad", {"seed": 8}),
        "extra.png": (None, "good", {}),
        "lost.png": (None, "bad", {}),
    }
    assert "there is no such image for line 4 of metadata.csv" in out
    assert f"1 image with no prompt in metadata.csv: {Path('out/extra.png')}" in out


def test_the_csv_has_a_row_for_each_image_and_no_formulas(cli):
    save("out/a.png", draw("red", "circle"), "a red circle")
    save("out/b.png", draw("red", "circle"), '=HYPERLINK("x"),\n\u732b')
    save("@c.png", Image.new("RGB", (64, 64)))
    cli("rank", "out", "@c.png", "--panel", "aesthetic", "--csv", "r.csv", "--json", "r.json")
    rows = list(csv.DictReader(io.StringIO(Path("r.csv").read_text("utf-8-sig"))))
    assert [(row["rank"], row["verdict"]) for row in rows] == [
        ("1", "good"),
        ("2", "good"),
        ("3", "bad"),
    ]
    assert rows[1]["prompt"] == '\'=HYPERLINK("x"), \u732b'
    assert (rows[2]["image"], rows[2]["score"]) == ("'@c.png", "")
    exact = results()["a.png"]["details"]["aesthetic"]["score_0_10"]
    assert float(rows[0]["aesthetic_score"]) == round(exact, 4)


def test_the_csv_has_no_formula_for_semicolons_and_gives_its_prompts_back(cli):
    prompts = ["a;=1+1", 'a; "=1', "-a cat; +b", "\uff1d1", "it's; fine"]
    for n, prompt in enumerate(prompts):
        save(f"out/{n}.png", draw("red", "circle"), prompt)
    cli("check", "out", "--panel", "screen", "--csv", "r.csv")
    for separator in ",;":
        rows = csv.reader(io.StringIO(Path("r.csv").read_text("utf-8-sig")), delimiter=separator)
        assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))]
    assert [row.prompt for row in read_sheet("r.csv").rows] == prompts


def test_a_dash_is_standard_output_and_nothing_else_goes_there(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save("black.png", Image.new("RGB", (64, 64)))
    assert main(["check", "black.png", "--panel", "screen", "--json", "-"]) == 1
    out, err = capsys.readouterr()
    assert json.loads(out)["totals"]["bad"] == 1
    assert "black.png is bad" in err
    assert names(".") == ["black.png"]


@pytest.mark.parametrize(
    ("arguments", "code", "told"),
    [
        (["check", ""], 2, "a path is empty"),
        (["check", "x" * 300 + ".png"], 3, "too long"),
        (["check", "a.png", "--json", "x" * 300], 2, "FAILED to write"),
        (["check", "a.png", "--json", "-", "--csv", "-"], 2, "would overwrite"),
        (["check", "a.png", "--json", "r", "--html", "sub/../r"], 2, "would overwrite"),
        (["check", "a.png", "--csv", "a.txt"], 2, "would overwrite a.txt"),
        (["check", "a.png", "--csv", "link.csv"], 2, "would overwrite a.png"),
        (["check", "a.png", "--prompts", "p.csv", "--csv", "./p.csv"], 2, "would overwrite"),
        (["rank", "a.png", "--copy-to", "best"], 2, "need --top"),
        (["rank", "a.png", "--top", "0"], 2, "from 1 up"),
        (["rank", "a.png", "--top", "1", "--copy-to", "a.png"], 2, "must name a folder"),
    ],
)
def test_slips_get_a_message(cli, arguments, code, told):
    save("a.png", draw("red", "circle"))
    Path("p.csv").write_text("file,prompt\na.png,a circle")
    Path("link.csv").symlink_to("a.png")
    actual, out = cli(*arguments, "--panel", "screen")
    assert (actual, told in out) == (code, True), out


def test_a_closed_pipe_is_no_traceback_and_costs_no_file(tmp_path):
    save(tmp_path / "a.png", draw("red", "circle"))
    reader, writer = os.pipe()
    os.close(reader)
    command = ["-m", "pytest_comfyjudge", "check", ".", "--panel=screen", "--json=r.json"]
    done = subprocess.run(
        [sys.executable, *command], cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE, text=True
    )
    os.close(writer)
    assert done.returncode == 141
    assert "Error" not in done.stderr
    assert (tmp_path / "r.json").exists()


def test_the_best_are_copied_and_nothing_is_moved_or_overwritten(cli):
    save("out/one/a.png", draw("red", "circle", seed=1))
    save("out/two/a.png", draw("red", "circle", seed=2))
    save("out/wrong.png", draw("blue", "square"))
    Path("out/best").mkdir()
    Path("out/best/a.png").write_text("mine")
    for told in ("Copied 2 images", "Copied 0 images"):
        code, out = cli("rank", "out", *RED, "--top", "2", "--copy-to", "out/best")
        assert (code, told in out, "3 images: 2 good, 1 bad" in out) == (0, True, True), out
        assert names("out/best") == ["a-2.png", "a-3.png", "a.png"]
    assert f"Not ranked: 3 images already in {Path('out/best')}" in out
    assert Path("out/best/a.png").read_text() == "mine"
    copies = {Path(f"out/best/a-{n}.png").read_bytes() for n in (2, 3)}
    assert copies == {Path(f"out/{each}/a.png").read_bytes() for each in ("one", "two")}


def test_picks_for_each_prompt_leave_out_near_duplicates_and_broken_images(cli):
    circle = draw("red", "circle")
    save("out/a.png", circle, "first")
    save(
        "out/a_again.png", ImageEnhance.Brightness(circle.resize((200, 200))).enhance(0.95), "first"
    )
    save("out/b.png", draw("red", "square"), "first")
    save("out/c.png", draw("blue", "circle"), "first")
    save("out/d.png", circle, "second")
    save("out/e.png", Image.new("RGB", (64, 64)), "second")
    picking = ("--top", "2", "--per-prompt", "--distinct", "--copy-to", "best")
    _, out = cli("rank", "out", "--panel", "screen", *picking)
    assert names("best") == ["a.png", "b.png", "d.png"]
    assert ("No judge gave a score" in out, "Best:" in out) == (True, False)
    assert f"Left out 1 near duplicate: {Path('out/a_again.png')}" in out


def test_images_that_lack_a_vote_are_ranked_apart(cli):
    save("out/bare.png", draw("red", "circle"))
    save("out/prompted.png", draw("red", "circle"), "a blue square")
    _, out = cli(
        "rank",
        "out",
        "--skip-llm",
        "--weights",
        "aesthetic=0.01",
        "--clip-threshold",
        "0",
        "--threshold",
        "10",
        "--json",
        "r.json",
    )
    assert list(results()) == ["prompted.png", "bare.png"]
    assert results()["prompted.png"]["score"] < results()["bare.png"]["score"]
    assert "ranked apart: aesthetic and clip; aesthetic" in out


class Log(io.StringIO):
    def __init__(self):
        super().__init__()
        self.shown = threading.Event()

    def flush(self):
        if self.getvalue():
            self.shown.set()


def test_a_log_shows_progress_while_the_first_image_is_still_being_judged(monkeypatch):
    def slow():
        yield sys.stderr.shown.wait(60)

    monkeypatch.setattr(sys, "stderr", Log())
    monkeypatch.setattr(progress, "FIRST_SECONDS", 0.01)
    assert list(progress.with_progress(slow(), 1)) == [True]
    assert sys.stderr.getvalue().startswith("Judging: 0 of 1 images")


@pytest.mark.parametrize("command", [["check"], ["compare", "."]], ids=lambda words: words[0])
def test_a_folder_that_is_slow_to_list_is_announced(tmp_path, monkeypatch, command):
    def slow(folder):
        sys.stderr.shown.wait(60)
        return []

    monkeypatch.setattr(sys, "stderr", Log())
    monkeypatch.setattr("pytest_comfyjudge.inputs.splitting._entries", slow)
    assert main([*command, str(tmp_path), "--panel", "screen"]) == 2
    assert sys.stderr.getvalue().startswith("Looking for images")


def test_an_interrupted_run_resumes_from_the_cache(cli, monkeypatch):
    for n in range(6):
        save(f"out/{n}.png", draw("red", "circle", seed=n))

    def interrupted(items, total):
        yield from (next(items) for _ in range(4))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("pytest_comfyjudge.cli.command.with_progress", interrupted)
        assert cli("rank", "out", *RED)[0] == 130
    assert "8 cache hits" in cli("rank", "out", *RED)[1]
