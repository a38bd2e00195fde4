"""Programs and files from release 1d974d3 keep working."""

import json
import shutil

import pytest

from pytest_comfyjudge import Panel
from tests.released import project, surface
from tests.support.panels import picture
from tests.support.suites import prose

FROZEN = json.loads((project.FILES / "surface.json").read_text())


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return project.write_clip(tmp_path_factory.mktemp("released-clip", numbered=False))


@pytest.fixture
def run(suite, api, clip):
    suite.pytester.makeconftest(project.CONFTEST)
    suite.pytester.makepyfile(test_it=project.TESTS)
    shutil.copy(project.FILES / "baseline.json", suite.path)
    return lambda *more: suite.run(*project.options(clip), "--judge-baseline=baseline.json", *more)


def holds(now, then):
    """Whether `now` has all that `then` had. Only a dict may have grown."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == (pytest.approx(then, abs=1e-4) if isinstance(then, float) else then)


def test_the_baseline_is_current_and_the_results_keep_their_shape(suite, run):
    result = run()
    assert result.ret == 0
    assert "Baseline: 6 images compared, 0 drifted" in prose(result)
    assert "stale" not in prose(result)
    then = json.loads((project.FILES / "results.json").read_text())
    assert len(suite.json["results"]) == len(then["results"])
    by_prompt = {row["prompt"]: row for row in suite.json["results"]}
    for row in then.pop("results"):
        if row["prompt"] == "hero":
            del row["test"]  # A session fixture's name also says where it is defined.
        assert holds(by_prompt[row["prompt"]], row), row["prompt"]
    assert holds(suite.json, then)


@pytest.mark.parametrize("prompt", ["hero", "night"])
def test_its_entries_for_shared_fixtures_still_gate(run, monkeypatch, prompt):
    monkeypatch.setenv("WORSE", prompt)
    result = run("--judge-panel=brand")
    assert result.ret == 1
    assert "dropped below its baseline: brand 9.00 -> 6.00" in result.stdout.str()


@pytest.mark.parametrize("crop", ["center", "whole"])
def test_fingerprints(api, clip, crop):
    panel = Panel(clip_model=clip, aesthetic_head=project.FILES / "head.pth", crop=crop)
    details = panel(picture(), "colours").details
    frozen = FROZEN["fingerprints"][crop]
    assert {judge: details[judge]["fingerprint"] for judge in frozen} == frozen


@pytest.mark.live
def test_fingerprints_of_the_real_weights():
    details = Panel(skip_llm=True)(picture(), "colours").details
    frozen = FROZEN["fingerprints"]["real"]
    assert {judge: details[judge]["fingerprint"] for judge in frozen} == frozen


@pytest.mark.parametrize("name", FROZEN["signatures"])
def test_arguments(name):
    now, then = surface.signatures()[name], FROZEN["signatures"][name]
    assert [each for each in then if each not in now] == []
    by_place = [each for each in then if each[1] == "POSITIONAL_OR_KEYWORD"]
    assert now[: len(by_place)] == by_place
    assert all(each[2] or each[1].startswith("VAR_") for each in now if each not in then)


@pytest.mark.parametrize("command", surface.COMMANDS)
def test_command_line_flags(command):
    assert set(FROZEN["commands"][command]) <= set(surface.command_flags(command))


def test_pytest_flags_and_ini_keys(pytester):
    shown = pytester.runpytest("--help").stdout.str()
    assert set(FROZEN["pytest"]) <= set(surface.flags(shown, "(?:--judge-|judge_)"))


def test_settings_and_their_defaults():
    settings = Panel().settings
    assert {name: repr(getattr(settings, name)) for name in FROZEN["settings"]} == FROZEN[
        "settings"
    ]
