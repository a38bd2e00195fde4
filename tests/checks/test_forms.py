"""A skill's promise can be stated in every form, and shows in every report."""

import json

import pytest

from pytest_comfyjudge.cli import main
from tests.support.outputs import cutout, output


@pytest.fixture
def project(pytester):
    cutout(output()).save(pytester.path / "sticker.png")
    pytester.makepyfile(
        test_it="def test_it(assert_good_image): assert_good_image('sticker.png', panel='screen')"
    )
    return pytester


def checks_of(project, *flags):
    project.runpytest_inprocess("--judge-json=r.json", *flags)
    (result,) = json.loads((project.path / "r.json").read_text())["results"]
    return result["checks"]


@pytest.mark.parametrize(
    ("file", "section", "size"),
    [
        ("pytest.ini", "pytest", "256x192"),
        ("pyproject.toml", "tool.pytest.ini_options", "[256, 192]"),
        ("pyproject.toml", "tool.pytest", "[256, 192]"),
    ],
)
def test_ini_keys(project, capsys, file, section, size):
    if section == "tool.pytest":
        pytest.importorskip("pytest", "9")
    keys = f"judge_size = {size}\njudge_alpha = false\njudge_max_colors = 2"
    (project.path / file).write_text(f"[{section}]\n{keys}")
    assert checks_of(project) == {"size": "good", "max_colors": "bad", "alpha": "bad"}
    assert main(["check", "sticker.png", "--panel", "screen", "--max-colors", "99999"]) == 1
    assert "has transparency" in capsys.readouterr().out


def test_flags_and_markers_can_say_false(project):
    project.makeini("[pytest]\njudge_alpha = true\njudge_tileable = true")
    assert checks_of(project, "--judge-alpha=false", "--judge-tileable=false") == {"alpha": "bad"}
    test = project.path / "test_it.py"
    marker = "@pytest.mark.judge(alpha=False, tileable=False, frame_count=1)"
    test.write_text(f"import pytest\n{marker}\n{test.read_text()}")
    assert checks_of(project) == {"frame_count": "good", "alpha": "bad"}


@pytest.mark.parametrize(
    ("flags", "code"), [("--alpha", 0), ("--alpha false", 1), ("--size 9x9", 1), ("--size 9", 2)]
)
def test_the_command_line(project, flags, code):
    assert main(["check", "sticker.png", "--panel", "screen", *flags.split()]) == code


def test_every_report_gives_the_reason(project):
    output(size=(128, 96)).save(project.path / "small.png")
    reports = {
        "judge-json": "r.json",
        "judge-csv": "r.csv",
        "judge-html": "r.html",
        "judge-markdown": "r.md",
        "junitxml": "r.xml",
    }
    flags = "--judge-size=9x9", "--judge-keep=structure", "--judge-reference=small.png"
    project.runpytest_inprocess(*flags, *(f"--{flag}={name}" for flag, name in reports.items()))
    for name in reports.values():
        text = (project.path / name).read_text("utf-8")
        assert "must be 9x9" in text, name
        assert "structure" in text, name
