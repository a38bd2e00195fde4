"""A new judge is one file and one line. This adds one to a copy of the package."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest_comfyjudge
from tests.support.panels import picture
from tests.support.suites import properties, prose

JUDGE = """
import numpy as np

from ..settings import kinds
from ..settings.option import Option
from .contract import Scale
from .scorer import Measurement, Scorer


class Swatch:
    def fetch(self):
        return "swatch.bin"

    def state(self):
        return True, "the swatch is here"


class Blue(Scorer):
    name = "blue"
    scale = Scale(
        "score_0_1",
        top=1,
        digits=3,
        threshold=Option("blue_threshold", 0.5, kinds.number(0, 1), "the least blue"),
        tolerance=0.1,
    )

    def models(self, settings):
        return [Swatch()]

    def fingerprint(self, settings):
        return "v1"

    def model_name(self, settings):
        return "swatch"

    def measure(self, picture, text, batch, exact):
        return Measurement(np.asarray(picture.pixels())[..., 2].mean() / 255)
"""


def test_it_shows_up_everywhere(suite, tmp_path, monkeypatch):
    package = tmp_path / "pytest_comfyjudge"
    shutil.copytree(Path(pytest_comfyjudge.__file__).parent, package)
    (package / "judges" / "blue.py").write_text(JUDGE)
    registry = package / "judges" / "registry.py"
    listed = registry.read_text().replace("text.Text(),", "text.Text(), blue.Blue(),")
    registry.write_text(listed.replace("import os\n", "import os\nfrom . import blue\n"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("COMFYJUDGE_PANEL", "blue")

    suite.real_judges()
    suite.write("""
        def test_it(judge):
            judge(picture(204))
            judge(picture(int(os.environ.get("BLUE", 255))))
    """)
    baseline = "--judge-baseline=scores.json"
    result = suite.run(baseline, "--judge-update-baseline", "--judge-html=report.html")
    assert "0.800 good" in prose(result)
    assert properties(suite.xml.find("testcase"))["comfyjudge.1.blue.score"] == "0.8000"
    assert suite.json["results"][0]["votes"]["blue"] == "good"
    assert "0.800" in (suite.path / "report.html").read_text()

    monkeypatch.setenv("BLUE", "153")
    result = suite.run(baseline, "--judge-blue-threshold=0.7")
    result.stdout.fnmatch_lines(["*baseline*blue 1.000 -> 0.600 (may drop by 0.1)"])
    assert "0.600 bad" in prose(result)
    assert "1 cache hit" in prose(result)

    def command(*arguments):
        return suite.pytester.run(
            sys.executable, "-m", "pytest_comfyjudge", *arguments
        ).stdout.str()

    assert "the swatch is here" in command("doctor")
    assert "swatch.bin" in command("fetch")
    for label, least in (("good", 200), ("bad", 140)):
        folder = suite.pytester.mkdir(label)
        for n in range(20):
            picture(least + n).save(folder / f"{n}.png")
    assert "judge_blue_threshold = 0.7" in command(
        "calibrate", "--good=good", "--bad=bad", "--json=fit.json"
    )
    assert json.loads((suite.path / "fit.json").read_text())["judges"]["blue"]["auc"] == 1
