"""A user's judge has the contract of a built-in one: a threshold, models, the cache, a baseline."""

import json

from pytest_comfyjudge import Panel
from pytest_comfyjudge.cli import main
from tests.support.panels import picture
from tests.support.suites import properties, prose

JUDGE = """
import numpy as np

from pytest_comfyjudge import Measurement, Scale, Scorer


class Swatch:
    def fetch(self):
        return "swatch.bin"

    def state(self):
        return True, "the swatch is here"


class Blue(Scorer):
    name = "blue"
    scale = Scale("score_0_1", top=1, tolerance=0.1)
    threshold = 0.5

    def models(self, settings):
        return [Swatch()]

    def fingerprint(self, settings):
        return "v1"

    def model_name(self, settings):
        return "swatch"

    def measure(self, picture, text, batch, exact):
        return Measurement(np.asarray(picture.pixels())[..., 2].mean() / 255)


def pytest_comfyjudge_judges():
    return [Blue()]
"""


def test_it_shows_up_everywhere(suite, monkeypatch):
    suite.pytester.makeconftest(JUDGE)
    monkeypatch.setenv("COMFYJUDGE_PANEL", "blue")
    suite.write("""
        def test_it(judge):
            judge(picture(204))
            judge(picture(int(os.environ.get("BLUE", 255))))
    """)
    baseline = "--judge-baseline=scores.json"
    result = suite.run(baseline, "--judge-update-baseline", "--judge-html=report.html")
    assert "0.80 good" in prose(result)
    assert properties(suite.xml.find("testcase"))["comfyjudge.1.blue.score"] == "0.8000"
    assert suite.json["results"][0]["votes"]["blue"] == "good"
    assert "0.80" in (suite.path / "report.html").read_text()

    monkeypatch.setenv("BLUE", "153")
    result = suite.run(baseline, "--judge-thresholds=blue=0.7")
    result.stdout.fnmatch_lines(["*baseline*blue 1.00 -> 0.60 (may drop by 0.1)"])
    assert "0.60 bad" in prose(result)
    assert "1 cache hit" in prose(result)


def test_its_models_are_fetched_and_reported():
    module = {}
    exec(JUDGE, module)
    panel = Panel([module["Blue"]()], panel="blue")
    assert panel.fetch() == {"blue": ["swatch.bin"]}
    assert panel.own.voters["blue"].state(panel.settings) == (True, "the swatch is here")


def test_the_simplest_form_may_return_a_score():
    class Size:
        name, threshold = "size", 4

        def judge(self, image, prompt):
            return image.width / 10

    assert Panel([Size()], panel="size")(picture())
    verdict = Panel([Size()], panel="size", thresholds={"size": 5})(picture())
    assert verdict.reasons[0] == "size score 4.8 is below 5"


def test_its_scores_can_be_calibrated(tmp_path):
    rows = [f"{'good' if n > 20 else 'bad'},{n / 4}" for n in range(41)]
    (tmp_path / "marks.csv").write_text("\n".join(["label,blue", *rows]))
    assert main(["calibrate", f"--scores={tmp_path}/marks.csv", f"--json={tmp_path}/fit.json"]) == 0
    assert json.loads((tmp_path / "fit.json").read_text())["judges"]["blue"]["auc"] == 1
