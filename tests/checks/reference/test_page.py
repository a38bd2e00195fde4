"""The code in docs/reference.md runs."""

import re
import shlex
from pathlib import Path

import pytest

from pytest_comfyjudge.cli import main
from tests.checks.reference.test_mask import mask
from tests.support.outputs import output

PAGE = Path(__file__).parents[3] / "docs" / "reference.md"
PIPELINE = """
from PIL import Image, ImageDraw

def render(seed=7, lora=None):
    return Image.open("old/fox.png").rotate(180 * (seed - 7))

def inpaint(source, mask):
    source = Image.open(source)
    return Image.composite(source.rotate(180), source, Image.open(mask))

def poster():
    image = render().resize((480, 160))
    ImageDraw.Draw(image).text((60, 10), "SUMMER SALE\\n50% OFF", "white", font_size=48)
    return image
"""


def blocks(language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", PAGE.read_text("utf-8"), re.M | re.S)


@pytest.fixture
def project(pytester, monkeypatch, tiny_dino):
    monkeypatch.setenv("COMFYJUDGE_DINO_MODEL", str(tiny_dino))
    pytester.makepyfile(my_pipeline=PIPELINE)
    for folder in ("old", "new", "photos/rex"):
        (pytester.path / folder).mkdir(parents=True)
        output().save(pytester.path / folder / "fox.png")
    mask().save(pytester.path / "mask.png")
    return pytester


def test_every_block_is_run_below():
    assert [len(blocks(each)) for each in ("python", "console", "bash|toml|ini")] == [2, 2, 0]


def test_the_four_checks(project):
    project.makepyfile(test_art=blocks("python")[0])
    project.runpytest_inprocess().assert_outcomes(passed=1)


def test_the_page_on_skills_shows_the_example_as_it_is():
    example = (PAGE.parents[1] / "examples" / "test_skills.py").read_text("utf-8")
    assert f"```python\n{example}```" in PAGE.with_name("skills.md").read_text("utf-8")


def test_the_command(project):
    command = shlex.split(blocks("console")[0])[1:]
    assert main(command) == 0
    output(1).save("new/fox.png")
    assert main(command) == 1


def test_approving(project):
    project.makepyfile(test_art=blocks("python")[1])
    for line in blocks("console")[1].splitlines():
        project.runpytest_inprocess(*shlex.split(line)[1:]).assert_outcomes(passed=1)
    stored = {path.name for path in (project.path / "approved" / "test_art").iterdir()}
    assert stored == {"test_fox.png", "test_fox.second-seed.png"}
