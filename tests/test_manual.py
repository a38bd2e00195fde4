"""The code in the README and the manual runs, with the small model and the loopback API."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.fake_api import says
from tests.support.tiny_clip import draw

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNABLE = ["README.md", "api.md", "baselines.md", "cli.md", "critic.md"]
PIPELINE = """
from PIL import Image

def run_skill(prompt, batch=1):
    return [Image.open("output/lion.png").rotate(90 * n) for n in range(batch)]
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def examples(language):
    return [
        pytest.param(block, id=f"{page.name}-{number}")
        for page in PAGES
        if page.name in RUNNABLE
        for number, block in enumerate(blocks(page, language), 1)
    ]


@pytest.fixture
def project(pytester, monkeypatch, api, tiny_clip, tiny_head, tmp_path_factory):
    """A user's folder. The small model knows no lions, so the clip judge is left little say."""
    monkeypatch.setenv("COMFYJUDGE_CLIP_MODEL", str(tiny_clip))
    monkeypatch.setenv("COMFYJUDGE_AESTHETIC_HEAD", str(tiny_head))
    monkeypatch.setenv("COMFYJUDGE_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "manual"))
    draw("yellow", "circle").save(pytester.mkdir("output") / "lion.png")
    (pytester.path / "output" / "lion.txt").write_text("a yellow circle")
    pytester.makepyfile(my_pipeline=PIPELINE)
    api.answers = [says(expected=[{"number": n, "answer": "yes", "note": ""} for n in (1, 2)])]
    return pytester


def with_a_test(project):
    project.makepyfile(
        test_it="def test_it(assert_good_image): assert_good_image('output/lion.png')"
    )


@pytest.mark.parametrize("code", examples("python"))
def test_python(project, code):
    if code.startswith("# conftest.py"):
        project.makeconftest(code)
        with_a_test(project)
        # Skipped, the critic never asks for the Bedrock client, which would reach out to AWS.
        project.runpytest_subprocess("--judge-skip-llm").assert_outcomes(passed=1)
    elif tests := code.count("def test_"):
        project.makepyfile(test_it=code)
        project.runpytest_subprocess("-W", "error").assert_outcomes(passed=tests)
    else:
        assert project.runpython_c(code).ret == 0


def run(project, line):
    program, *arguments = shlex.split(line, comments=True)
    module = {"pytest": "pytest", "comfyjudge": "pytest_comfyjudge"}[program]
    return project.run(sys.executable, "-m", module, *arguments)


@pytest.mark.parametrize("commands", examples("console"))
def test_commands(project, commands):
    with_a_test(project)
    for line in commands.replace("a lion at sunset", "a yellow circle").splitlines():
        assert run(project, line).ret == 0, line


@pytest.mark.parametrize("content", examples("toml"))
def test_ini_keys(project, content):
    project.makepyprojecttoml(content)
    project.makepyfile("def test_it(judge): assert judge.settings.threshold == 5")
    project.runpytest_subprocess("--strict-config").assert_outcomes(passed=1)


@pytest.mark.parametrize("service", ["github-actions", "gitlab-ci"])
def test_the_ci_jobs_commands_leave_what_they_publish(project, service):
    job = yaml.safe_load((ROOT / "examples" / "ci" / f"{service}.yml").read_text())
    if service == "gitlab-ci":
        lines = job["judge"]["script"]
    else:
        lines = [step["run"] for step in job["jobs"]["judge"]["steps"] if "run" in step]
    with_a_test(project)
    assert [run(project, line).ret for line in lines if not line.startswith("pip ")] == [0, 0]
    published = {path.name for path in (project.path / "reports").iterdir()}
    assert published == {"images.html", "images.json", "junit.xml"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


KNOWS_THE_GALLERY = """
from pytest_comfyjudge import Opinion
from pytest_comfyjudge.testing import ScriptedJudge

class Clip:
    name = "clip"

    def judge(self, image, prompt):
        return Opinion("bad" if "ramen" in prompt else "good")

def pytest_comfyjudge_judges():
    return [ScriptedJudge("aesthetic", "good"), Clip()]
"""


def run_examples(pytester, *arguments):
    own_folder = f"cache_dir={pytester.path / 'cache'}"
    return pytester.runpytest_subprocess(
        *arguments, "--judge-skip-llm", "--judge-json=r.json", "-o", own_folder
    )


def test_the_examples_on_the_screen_alone(pytester):
    result = run_examples(pytester, ROOT / "examples", "--judge-panel=screen")
    result.assert_outcomes(passed=9, skipped=2)


def test_the_examples_with_scripted_judges(pytester):
    pytester.makepyfile(scripted=KNOWS_THE_GALLERY)
    run_examples(pytester, ROOT / "examples", "-p", "scripted").assert_outcomes(passed=11)
    sweep = ROOT / "examples" / "test_sweep.py"
    assert run_examples(pytester, sweep, "-p", "scripted", "--judge-fail-under=75").ret == 0
    assert json.loads((pytester.path / "r.json").read_text())["totals"]["good"] == 4


@pytest.mark.live
def test_the_examples_with_the_real_weights():
    command = [sys.executable, "-m", "pytest", "examples", "--judge-skip-llm"]
    assert subprocess.run([*command, "--judge-require=aesthetic,clip"], cwd=ROOT).returncode == 0
