"""A command replaces only what it wrote, as it wrote it, and leaves no stale report."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from pytest_comfyjudge.cli import main
from pytest_comfyjudge.cli.command import Command
from pytest_comfyjudge.reports.outputs import FORMATS
from tests.support.panels import picture

RELEASED = Path(__file__).parents[1] / "released" / "files"
CHECK = ["check", "out", "--panel=screen"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("out").mkdir()
    for n in range(2):
        picture(n).save(f"out/{n}.png")


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize("name", FORMATS)
def test_our_own_file_is_replaced_even_when_moved_or_checked_out_on_windows(name):
    assert main([*CHECK, f"--{name}=first"]) == 0
    Path("report").write_bytes(Path("first").read_bytes().replace(b"\n", b"\r\n"))
    Path("out/1.png").rename("out/renamed.png")
    assert main([*CHECK, f"--{name}=report"]) == 0
    assert files().keys() == {"first", "report"}
    assert b"renamed.png" in files()["report"]


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("1.png", "one.png"),
        lambda text: text + "my own note\n",
        lambda text: text.replace("comfyjudge-result-", "", 1).replace("good", "fine") + "!",
        lambda _: "something else",
    ],
    ids=["changed", "added to", "without its checksum", "another file"],
)
def test_an_edited_file_is_refused_before_any_work(name, edit, monkeypatch, capsys):
    main([*CHECK, f"--{name}=report"])
    Path("report").write_text(edit(Path("report").read_text("utf-8")), "utf-8")
    before = files()
    monkeypatch.delattr(Command, "judge")
    assert main([*CHECK, f"--{name}=report"]) == 2
    assert "would overwrite" in capsys.readouterr().err
    assert files() == before


@pytest.mark.parametrize("released", [False, True])
def test_a_csv_with_a_label_column_is_kept_and_the_other_reports_say_why(released):
    main([*CHECK, "--csv=scores.csv", "--json=r.json"])
    if released:
        shutil.copy(RELEASED / "9ba62df/check.csv", "scores.csv")
    head, *rows = Path("scores.csv").read_text("utf-8").splitlines()
    labelled = "\n".join([f'{head},"label"', *(f'{row},"good"' for row in rows), ""]).encode()
    Path("scores.csv").write_bytes(labelled)
    assert main([*CHECK, "--csv=scores.csv", "--json=r.json"]) == 2
    assert files()["scores.csv"] == labelled
    assert "scores.csv" in json.loads(files()["r.json"])["reason"]


@pytest.mark.parametrize("names", [["a.json"], ["a.json", "b.json"]])
def test_a_glob_after_json_costs_no_workflow(names):
    for name in names:
        Path(name).write_text('{"3": {"class_type": "KSampler", "inputs": {}}}')
    before = files()
    with pytest.raises(SystemExit, match="2"):
        raise SystemExit(int(main(["run", "--json", *names])))
    assert files() == before


@pytest.mark.parametrize(
    "file",
    [
        *("results.json", "report.html", "9ba62df/report.html"),
        *(f"9ba62df/{name}.{kind}" for name in ("check", "compare") for kind in ("csv", "json")),
    ],
)
def test_what_a_release_without_checksums_wrote_is_replaced_and_kept_once(file):
    shutil.copy(RELEASED / file, "report")
    for _ in range(2):
        assert main([*CHECK, f"--{Path(file).suffix[1:]}=report"]) == 0
    assert files().keys() == {"report", "report.bak"}
    assert files()["report.bak"] == (RELEASED / file).read_bytes()


@pytest.mark.parametrize("file", ["baseline.json", "9ba62df/marks-9ba62df.csv"])
def test_a_baseline_and_marks_are_no_reports(file):
    shutil.copy(RELEASED / file, "report")
    assert main([*CHECK, f"--{Path(file).suffix[1:]}=report"]) == 2


def test_a_file_that_appears_during_the_run_is_kept_and_so_is_the_result(monkeypatch):
    judge = Command.judge
    monkeypatch.setattr(Command, "judge", lambda *a: Path("r.csv").write_text("mine") and judge(*a))
    assert main([*CHECK, "--csv=r.csv"]) == 2
    assert files()["r.csv"] == b"mine"
    assert len([*csv.DictReader(Path("r-2.csv").read_text("utf-8-sig").splitlines())]) == 2


def test_no_green_report_stands_while_a_run_could_be_killed(monkeypatch):
    main([*CHECK, "--json=r.json"])
    judge, seen = Command.judge, []
    monkeypatch.setattr(Command, "judge", lambda *a: seen.append(files()) or judge(*a))
    main([*CHECK, "--json=r.json"])
    assert json.loads(seen[0]["r.json"])["outcome"] == "unclear"
    assert json.loads(seen[0]["r.json.earlier"])["passed"]
    assert files().keys() == {"r.json"}


def test_a_wrong_command_line_leaves_no_green_report_and_a_users_earlier_file_stays():
    main([*CHECK, "--json=r.json"])
    Path("r.json.earlier").write_text("mine")
    with pytest.raises(SystemExit):
        main([*CHECK, "--json", "r.json", "--no-such-flag"])
    assert json.loads(files()["r.json"])["outcome"] == "unclear"
    assert json.loads(files()["r.json.bak"])["passed"]
    assert main([*CHECK, "--json=r.json"]) == 0
    assert files()["r.json.earlier"] == b"mine"


def test_a_command_that_writes_no_report_leaves_the_one_that_a_variable_names(monkeypatch):
    monkeypatch.setenv("COMFYJUDGE_JSON", "r.json")
    main(CHECK)
    before = files()
    main(["prompt", "out/0.png"])
    assert files() == before


def test_the_results_carry_the_time_commit_version_and_label():
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "first"], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    main([*CHECK, "--json=r.json", "--markdown=r.md", "--label=new VAE"])
    results = json.loads(files()["r.json"])
    assert (results["commit"], results["label"]) == (commit, "new VAE")
    shown = f"new VAE · {results['time']} · {commit[:12]} · version {results['version']}"
    assert shown in files()["r.md"].decode().replace("`", "")
