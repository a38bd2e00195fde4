import re
from pathlib import Path

import pytest

from pytest_comfyjudge import SettingError
from pytest_comfyjudge.reports.outputs import FORMATS
from pytest_comfyjudge.settings.table import DEFAULTS, OPTIONS


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("skip_llm", " Yes", True),
        ("skip_llm", "0", False),
        ("panel", "Aesthetic, clip", ("aesthetic", "clip")),
        ("panel", ["aesthetic,clip", "llm"], ("aesthetic", "clip", "llm")),
        ("weights", "aesthetic = 2, clip=.5", {"aesthetic": 2, "clip": 0.5}),
        ("expect", "a sign, in red", ("a sign, in red",)),
        ("expect", "one\r\n\r\ntwo\n", ("one", "two")),
        ("fail_under", "90 %", 90),
        ("max_llm_calls", "0", 0),
        ("clip_model", "local-dir:models/clip", Path("models/clip").absolute()),
    ],
)
def test_values_as_people_type_them(name, typed, value):
    assert getattr(DEFAULTS.updated({name: typed}), name) == value


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("threshold", "6,5"),
        ("threshold", float("nan")),
        ("threshold", True),
        ("clip_threshold", 24),
        ("skip_llm", "maybe"),
        ("weights", {"clip": -1}),
        ("weights", "clip"),
        ("frames", 2.5),
        ("frames", 0),
        ("llm_timeout", 0),
        ("allow", "blnk"),
        ("expect", [""]),
        ("model", ""),
        ("json", "."),
        ("json", "out/ComfyUI_00001_.PNG"),
        ("html", "test_lion.py"),
    ],
)
def test_a_bad_value_names_its_setting(name, typed):
    with pytest.raises(SettingError, match=f"^{name} must be"):
        DEFAULTS.updated({name: typed})


def test_a_preset_yields_to_a_threshold_beside_it_and_overrides_one_below_it():
    below = DEFAULTS.updated({"threshold": 7, "clip_threshold": 0.3})
    chosen = below.updated({"preset": "relaxed", "threshold": 5.5})
    assert (chosen.threshold, chosen.clip_threshold) == (5.5, 0.18)


def test_an_empty_variable_is_unset():
    assert DEFAULTS.with_environment({"COMFYJUDGE_THRESHOLD": ""}) == DEFAULTS


def test_a_call_can_lower_the_cap_and_never_raise_it():
    run = DEFAULTS.updated({"max_llm_calls": 5})
    assert [run.with_keywords({"max_llm_calls": n}).max_llm_calls for n in (2, 9)] == [2, 5]


def test_a_call_cannot_set_what_belongs_to_the_run():
    with pytest.raises(SettingError, match="--judge-fail-under"):
        DEFAULTS.with_keywords({"fail_under": 50})


def test_a_venv_python_stays_inside_its_venv(tmp_path):
    link = tmp_path / "python"
    link.symlink_to(tmp_path / "elsewhere")
    assert DEFAULTS.updated({"venv_python": "python"}, folder=tmp_path).venv_python == link


def test_the_manual_lists_every_setting_with_its_default():
    assert FORMATS.keys() <= OPTIONS.keys()
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    documented = dict(re.findall(r"^- `(\w+)`(?: \(`?(.*?)`?\))?: ", page, re.MULTILINE))
    assert documented == {
        name: f"{option.default or ''}".removesuffix(".0") for name, option in OPTIONS.items()
    }
    *others, last = (f"{o.presets['relaxed']:g}" for o in OPTIONS.values() if o.presets)
    assert f"to {', '.join(others)} and {last}" in page


def test_expect_adds_up_across_layers():
    suite = DEFAULTS.updated({"expect": "no watermark"})
    assert suite.with_keywords({"expect": ["two people"]}).expect == ("no watermark", "two people")
    assert suite.with_keywords({"expect": []}).expect == ()


def test_the_nearer_layer_has_the_last_word_on_a_finding():
    suite = DEFAULTS.updated({"forbid": "dead,blur"})
    test = suite.with_keywords({"allow": "dead"})
    assert (test.allow, test.forbid) == (("dead",), ("blur",))
    assert test.with_keywords({"forbid": "dead"}).allow == ()
    with pytest.raises(SettingError, match="allow and forbid both name dead"):
        DEFAULTS.updated({"allow": "dead", "forbid": "dead"})
