"""A custom-node repository, whose root `__init__.py` can be imported only inside ComfyUI."""

import pytest

from tests.support.suites import prose


@pytest.fixture
def pack(pytester, monkeypatch):
    root = pytester.mkdir("my-nodes")
    (root / "__init__.py").write_text("import comfy.model_management")
    (root / "pyproject.toml").write_text(
        '[tool.pytest.ini_options]\naddopts = "--confcutdir=tests"\njudge_skip_llm = true\n'
    )
    (root / "tests").mkdir()
    (root / "tests" / "test_it.py").write_text(
        "def test_it(judge):\n    judge('gone.png')\n    assert judge.settings.skip_llm"
    )
    monkeypatch.chdir(root)
    return root


def test_confcutdir_keeps_the_projects_settings(pack, pytester):
    pytester.runpytest_subprocess("tests").assert_outcomes(passed=1)
    pytester.runpytest_subprocess("tests", "-o", "addopts=").assert_outcomes(errors=1)


def test_settings_that_a_nearer_ini_file_hides_are_pointed_out(pack, pytester):
    (pack / "tests" / "pytest.ini").write_text("[pytest]")
    assert "NOT APPLIED: judge_skip_llm in" in prose(pytester.runpytest_subprocess("tests"))
