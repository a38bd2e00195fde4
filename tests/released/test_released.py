"""What releases 1d974d3, 9ba62df and 3ee5a18 stored opens whole, and means what it meant."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from pytest_comfyjudge import Panel
from pytest_comfyjudge.calibration import read_scores
from pytest_comfyjudge.cli import main
from pytest_comfyjudge.results.migrations import old_mark_keys, upgraded_record
from tests.released import project
from tests.released.project import FILES, SECOND, THIRD
from tests.reports import marked_suite
from tests.support.panels import picture
from tests.support.report_records import by_blue, scoring
from tests.support.suites import prose

FINGERPRINTS = {
    "center": {"aesthetic": "d8ff1ac11050564c", "clip": "d256fb202831e1b1"},
    "whole": {"aesthetic": "22ffd16a37f96a2e", "clip": "69baffaa1b785991"},
    "real": {"aesthetic": "568e8aacc7ca2586", "clip": "99f98108b0cac178"},
}
NO_CRITIC = "--judge-panel=aesthetic,clip,brand"
REFITTED = {"siglip_model": SECOND / "siglip", "quality_head": SECOND / "head.npz"}


def stored(path):
    return json.loads(path.read_text("utf-8"))


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def missing(now, then, place=""):
    """Where `now` lacks what `then` had. Words may be better put, and a dict may have grown."""
    if place.endswith((".reasons", ".reason", ".summary", ".path", ".thumbprint")):
        return []
    if isinstance(then, dict):
        parts = [(now.get(key, "absent"), value, f"{place}.{key}") for key, value in then.items()]
    elif isinstance(then, list) and len(now) == len(then):
        parts = [(*both, place) for both in zip(now, then, strict=True)]
    else:
        same = now == (pytest.approx(then, abs=1e-4) if isinstance(then, float) else then)
        return [] if same else [f"{place}: {now!r}, not {then!r}"]
    return [each for part in parts for each in missing(*part)]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return project.write_clip(tmp_path_factory.mktemp("released-clip", numbered=False))


@pytest.fixture
def run(suite, clip):
    suite.pytester.makeconftest(project.CONFTEST)
    suite.pytester.makepyfile(test_it=project.TESTS)

    def run(release, *more):
        shutil.copy(release / "baseline.json", suite.path)
        return suite.run(*project.options(clip), "--judge-baseline=baseline.json", *more)

    return run


@pytest.mark.parametrize(("release", "panel"), [(FILES, []), (SECOND, [NO_CRITIC])], ids="12")
def test_the_baseline_is_current_and_the_results_keep_their_shape(suite, api, run, release, panel):
    result = run(release, *panel)
    assert result.ret == 0
    assert "Baseline: 6 images compared, 0 drifted" in prose(result)
    assert "stale" not in prose(result)
    then, now = stored(release / "results.json"), suite.json
    for results in (then["results"], now["results"]):
        results.sort(key=lambda row: row["prompt"])
    for row in then["results"]:
        # The critic is never gated, and a session fixture's name now says where it is defined.
        row["details"]["llm"].pop("fingerprint", None)
        if row["prompt"] == "hero" and release == FILES:
            del row["test"]
    assert missing(now, then) == []


@pytest.mark.parametrize("release", [FILES, SECOND], ids="12")
@pytest.mark.parametrize("prompt", ["hero", "night"])
def test_its_entries_for_shared_fixtures_still_gate(run, monkeypatch, release, prompt):
    monkeypatch.setenv("WORSE", prompt)
    result = run(release, "--judge-panel=brand")
    assert result.ret == 1
    assert "dropped below its baseline: brand 9.00 -> 6.00" in result.stdout.str()


@pytest.mark.parametrize("crop", ["center", "whole", pytest.param("real", marks=pytest.mark.live)])
def test_fingerprints(clip, crop):
    small = {"clip_model": clip, "aesthetic_head": FILES / "head.pth", "crop": crop}
    panel = Panel(panel="aesthetic,clip", **({} if crop == "real" else small))
    details = panel(picture(), "colours").details
    assert {j: details[j]["fingerprint"] for j in ("aesthetic", "clip")} == FINGERPRINTS[crop]


def test_a_refitted_head_gives_its_old_score_and_says_what_to_run_on_other_weights(tiny_siglip):
    then = stored(SECOND / "quality.json")["tests"]["test_rated.py::test_rated"]["#1"]["quality"]
    panel = Panel(panel="quality", precision="fp32", **REFITTED)
    now = panel(picture(6), "rated").details["quality"]
    assert now["score_0_10"] == pytest.approx(then["score"], abs=1e-3)
    error = panel(picture(6), "rated", siglip_model=tiny_siglip).error
    assert "siglip_model" in error
    assert "accuracy.fit_quality" in error


def test_a_baseline_of_another_model_is_red_until_it_is_updated(
    suite, tiny_siglip, tiny_quality_head
):
    suite.real_judges()
    suite.pytester.makepyfile(test_rated=project.RATED)
    shutil.copy(SECOND / "quality.json", suite.path)
    options = f"--judge-siglip-model={tiny_siglip}", f"--judge-quality-head={tiny_quality_head}"
    options += ("--judge-baseline=quality.json",)
    result = suite.run(*options)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*CouldNotJudge*quality has changed*--judge-update-baseline"])
    assert [suite.run(*options, "--judge-update-baseline").ret, suite.run(*options).ret] == [0, 0]


def test_approved_pictures_compare_and_gain_their_alpha_when_approved(suite, monkeypatch):
    suite.pytester.makepyfile(test_looks=project.LOOKS)
    shutil.copytree(SECOND / "approved", suite.path / "approved")
    result = suite.run()
    result.assert_outcomes(passed=2)
    assert "stale" not in result.stdout.str()
    assert suite.json["results"][-1]["notes"] == ["approved on white"]
    monkeypatch.setenv("WORSE", "turned")
    suite.run().stdout.fnmatch_lines(["*approved picture: rotated by 180 degrees"])

    monkeypatch.delenv("WORSE")
    suite.run("--judge-approve").stdout.fnmatch_lines(
        ["Approved 1 picture; 3 left unchanged", "*test_logo.png (it now keeps its transparency)"]
    )
    monkeypatch.setenv("WORSE", "opaque")
    suite.run().stdout.fnmatch_lines(["*approved picture: its transparency is lost"])


@pytest.mark.parametrize("release", ["1d974d3", "9ba62df"])
def test_each_mark_finds_its_picture_and_its_csv_opens(suite, release):
    suite.real_judges()
    suite.pytester.makepyfile(test_it=marked_suite.TESTS)
    with scoring(aesthetic=by_blue, clip=0.3):
        suite.run("--judge-panel=aesthetic,clip", "--judge-no-cache", "--judge-allow=frozen")
    records = [*map(upgraded_record, suite.json["results"])]
    storage = stored(SECOND / f"marks-{release}.json")
    found = []
    for record, keys in zip(records, old_mark_keys(records), strict=True):
        mark = next(filter(None, (storage.get(f"comfyjudge:{key}") for key in keys)))
        found.append((record.measure("aesthetic"), mark == "good"))
    rows = read_scores(SECOND / f"marks-{release}.csv").rows
    assert sorted(found) == sorted((row.scores["aesthetic"], row.good) for row in rows)
    assert len(found) == len(project.MARKS)


@pytest.fixture
def command(clip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project.write_sides(tmp_path)
    outputs = "--json=now.json", "--csv=now.csv"
    return lambda *words: main([*map(str, words), *project.command_options(clip), *outputs])


@pytest.mark.parametrize("words", [["check", "old"], ["compare", "old", "new"]], ids=min)
def test_a_command_still_writes_all_that_it_wrote(command, words):
    command(*words)
    assert missing(stored(Path("now.json")), stored(SECOND / f"{words[0]}.json")) == []
    now, then = table(Path("now.csv")), table(SECOND / f"{words[0]}.csv")
    assert missing(now, then) == []


def test_stored_results_compare_as_their_pictures_did(command):
    command("compare", SECOND / "check.json", "new")
    assert (
        missing(stored(Path("now.json"))["judges"], stored(SECOND / "compare.json")["judges"]) == []
    )


def test_a_taste_gives_its_old_scores(command):
    main(
        [
            "check",
            "old",
            "--panel=taste",
            f"--taste={THIRD / 'taste.npz'}",
            *project.SIGLIP,
            "--json=now.json",
        ]
    )
    now, then = stored(Path("now.json"))["results"], stored(THIRD / "taste.json")["results"]
    assert missing(*([row["details"]["taste"] for row in rows] for rows in (now, then))) == []


def test_approved_pictures_keep_their_alpha(suite, monkeypatch):
    suite.pytester.makepyfile(test_looks=project.LOOKS)
    shutil.copytree(THIRD / "approved", suite.path / "approved")
    suite.run().assert_outcomes(passed=2)
    monkeypatch.setenv("WORSE", "opaque")
    suite.run().stdout.fnmatch_lines(["*approved picture: its transparency is lost"])


def test_a_leaderboard_still_writes_all_that_it_wrote(command):
    shutil.copytree("old", "again")
    command("compare", "old", "new", "again")
    assert missing(stored(Path("now.json")), stored(THIRD / "board.json")) == []
