"""The code in the README and the manual runs, with small models and the loopback API."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from pytest_comfyjudge.cli import main
from tests.support.fake_api import says
from tests.support.tiny_clip import draw

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These pages need a server, clips or ratings, so the tests of their subject run their blocks.
ELSEWHERE = {
    "taste.md": "cli/test_pages.py",
    "compare.md": "cli/test_pages.py",
    "html-report.md": "cli/test_pages.py",
    "loop.md": "comfyui/test_improve.py",
    "reference.md": "checks/reference/test_page.py",
    "inputs.md": "test_manual_servers.py",
    "workflows.md": "comfyui/test_plugin.py",
}
RUN = ("python", "console", "toml", "yaml")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def examples(language):
    return [
        pytest.param(block, id=f"{page.name}-{number}")
        for page in PAGES
        if page.name not in ELSEWHERE
        for number, block in enumerate(blocks(page, language), 1)
    ]


@pytest.fixture
def project(pytester, monkeypatch, api, variables):
    """A user's folder."""
    for name, value in variables.items():
        monkeypatch.setenv(f"COMFYJUDGE_{name}", str(value))
    draw("yellow", "circle").save(pytester.mkdir("output") / "lion.png")
    (pytester.path / "output" / "lion.txt").write_text("a yellow circle")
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
        project.runpytest_inprocess("--judge-skip-llm").assert_outcomes(passed=1)
    elif "# This one fails." in code:
        earlier = blocks(ROOT / "docs" / "tutorial.md", "python")[0]
        project.makepyfile(test_it=f"{earlier}\n\n{code}")
        result = project.runpytest_inprocess("-k", "umbrella", "--judge-panel=clip")
        result.stdout.fnmatch_lines(["*BadImage: *"])
    elif tests := code.count("def test_"):
        project.makepyfile(test_it=code)
        project.runpytest_inprocess("-W", "error").assert_outcomes(passed=tests)
    else:
        exec(code, {})


def run(project, line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "comfyjudge":
        return main(arguments)
    assert program == "pytest"
    # Another Python's child would outlive a run in this process.
    start = project.runpytest_subprocess if "venv-python" in line else project.runpytest_inprocess
    return start(*arguments).ret


@pytest.mark.parametrize("commands", examples("console"))
def test_commands(project, commands):
    with_a_test(project)
    commands = commands.replace("a lion at sunset", "a yellow circle")
    for line in commands.replace("ComfyUI/venv/bin/python", sys.executable).splitlines():
        assert run(project, line) == 0, line


@pytest.mark.parametrize("content", examples("toml"))
def test_ini_keys(project, content):
    project.makepyprojecttoml(content)
    test = "def test_it(judge): assert 'local' in judge.settings.panel"
    (project.mkdir("tests") / "test_it.py").write_text(test)
    project.runpytest_inprocess("--strict-config").assert_outcomes(passed=1)


@pytest.mark.parametrize("step", examples("yaml"))
def test_a_ci_steps_variables_are_settings(project, monkeypatch, step):
    for name, value in yaml.safe_load(step)["env"].items():
        # Of a choice, `secret && 'this' || 'that'`, the one with the secret.
        monkeypatch.setenv(name, [*re.findall("'(.*?)'", str(value)), "200"][0])
    with_a_test(project)
    assert run(project, "pytest --judge-require=local,llm") == 0


@pytest.mark.parametrize("service", ["github-actions", "gitlab-ci"])
def test_the_ci_jobs_commands_leave_what_they_publish(project, monkeypatch, api, service):
    job = yaml.safe_load((ROOT / "examples" / "ci" / f"{service}.yml").read_text())
    if service == "gitlab-ci":
        lines, variables = job["judge"]["script"], job["judge"]["variables"]
    else:
        job = job["jobs"]["judge"]
        lines, variables = [step["run"] for step in job["steps"] if "run" in step], job["env"]
    monkeypatch.setenv("COMFYJUDGE_PANEL", variables["COMFYJUDGE_PANEL"])
    with_a_test(project)
    assert [run(project, line) for line in lines if not line.startswith("pip ")] == [0, 0]
    published = {path.name for path in (project.path / "reports").iterdir()}
    assert (published, api.requests) == ({"images.html", "images.json", "junit.xml"}, [])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_block_is_run_or_is_no_code_to_run(page):
    languages = set(re.findall(r"^```(\w+)", page.read_text(), re.MULTILINE))
    assert languages <= {*RUN, "py", "sh", "bat", "text", "json", "csv"}
    if page.name in ELSEWHERE:
        assert page.name in (ROOT / "tests" / ELSEWHERE[page.name]).read_text()


def test_a_new_check_and_a_new_format_are_one_file_each(pytester):
    package = shutil.copytree(ROOT / "pytest_comfyjudge", pytester.path / "pytest_comfyjudge")
    check, report = blocks(ROOT / "docs" / "development.md", "py")
    (package / "checks" / "min_side.py").write_text(check)
    (package / "reports" / "formats" / "tap.py").write_text(report)
    draw("yellow", "circle").save("lion.png")
    pytester.makepyfile(test_it="def test_it(assert_good_image): assert_good_image('lion.png')")
    flags = "--judge-panel=screen", "--judge-min-side=999", "--judge-tap=out.tap"
    result = pytester.runpytest_subprocess("test_it.py", *flags)
    result.stdout.fnmatch_lines(
        ["*is bad, its shorter side is *, and must be 999", "*try *enlarge*"]
    )
    assert (pytester.path / "out.tap").read_text().startswith("1..1\nnot ok")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", text):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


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
    return pytester.runpytest_inprocess(
        *arguments, "--judge-skip-llm", "--judge-json=r.json", "-o", own_folder
    )


def test_the_examples_on_the_screen_alone(pytester):
    result = run_examples(pytester, ROOT / "examples", "--judge-panel=screen")
    result.assert_outcomes(passed=21, skipped=2)


def test_the_examples_with_scripted_judges(pytester):
    pytester.makepyfile(scripted=KNOWS_THE_GALLERY)
    pytester.syspathinsert()
    run_examples(pytester, ROOT / "examples", "-p", "scripted").assert_outcomes(
        passed=22, skipped=1
    )
    sweep = ROOT / "examples" / "test_sweep.py"
    assert run_examples(pytester, sweep, "-p", "scripted", "--judge-fail-under=75").ret == 0
    assert json.loads((pytester.path / "r.json").read_text())["totals"]["good"] == 4


@pytest.mark.live
@pytest.mark.parametrize("flag", ["--judge-skip-llm", "--judge-panel=local"])
def test_the_examples_with_the_real_weights(flag):
    command = [sys.executable, "-m", "pytest", "examples", flag]
    assert subprocess.run(command, cwd=ROOT).returncode == 0
