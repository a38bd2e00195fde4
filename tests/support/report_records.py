"""Runs of the real panel, with each model's number given by the test. Nothing loads torch."""

import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

from pytest_comfyjudge.core.opinion import Opinion
from pytest_comfyjudge.judges.critic import opinion
from pytest_comfyjudge.judges.scorer import Measurement
from pytest_comfyjudge.panel import Panel
from pytest_comfyjudge.pipeline.registry import BUILT_IN
from pytest_comfyjudge.results import baseline
from pytest_comfyjudge.run import Run
from pytest_comfyjudge.settings.table import DEFAULTS
from tests.support.panels import picture


@contextmanager
def scoring(**answers):
    """Each judge takes a number, a function of the image, or an Opinion. `llm` takes a critique."""
    with ExitStack() as stack:
        for judge, answer in answers.items():
            stack.enter_context(mock.patch.multiple(BUILT_IN[judge], **_stub(judge, answer)))
        yield


def _stub(judge, answer):
    if judge == "match":
        said = Opinion("good", 10 * answer, details={"score_0_1": answer, "threshold": 0.5})
        return _stub("any", said)
    if isinstance(answer, dict | Opinion):
        said = answer if isinstance(answer, Opinion) else opinion(answer, "v1")
        return {"prepare": lambda *_: None, "evaluate": lambda *_: said}

    def measure(picture, *_):
        return Measurement(answer(picture.pixels()) if callable(answer) else answer)

    return {
        "measure": measure,
        "announce": lambda *_: None,
        "fingerprint": lambda _: "v1",
        "model_name": lambda _: "a small model",
        "notices": lambda _: (),
    }


def by_blue(image):
    """The score of `picture(n)` is n / 25."""
    return image.getpixel((0, 0))[2] / 25


def critique(verdict, score, **more):
    empty = {"reasons": [], "checks": [], "defects": [], "fix": "", "model": "a critic"}
    return {"verdict": verdict, "score": score, **empty, **more}


def statement(text, answer="yes", note="", expected=False):
    return {
        "statement": text,
        "answer": answer,
        "note": note,
        "essential": True,
        "expected": expected,
    }


class _Keeping(Run):
    host = None

    def __init__(self, settings):
        super().__init__()
        self.records, self._settings = [], settings

    def settings(self):
        return self._settings

    def submit(self, records, *_):
        self.records += records
        return records


class Recording(Panel):
    """A panel that keeps its records, with the thumbnails that a report needs."""

    def __init__(self, judges=(), **settings):
        run = _Keeping(DEFAULTS.updated({"html": "report.html", **settings}))
        super().__init__(judges, run=run)
        self.kept = run.records


def record(name="a.png", aesthetic=6.5, clip=0.3, llm=None, *, image=None, was=None, **more):
    """One image through the panel. `was` is the record that its baseline was written from."""
    answers = {"aesthetic": aesthetic, "clip": clip, "llm": llm}
    answers = {judge: answer for judge, answer in answers.items() if answer is not None}
    judges, prompt = more.pop("judges", ()), more.pop("prompt", "a teal field")
    asked = [*answers, *(judge.name for judge in judges)]
    panel = Recording(judges, panel=asked or "screen", **more)
    with scoring(**answers):
        panel(picture(sum(map(ord, name)), (64, 32)) if image is None else image, prompt, name=name)
    (judged,) = panel.kept
    if not was:
        return judged
    judged = replace(judged, test="test_it", slot=name)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "baseline.json")
        baseline.update(file, [replace(was, test="test_it", slot=name)])
        stored = baseline.read(file, may_be_missing=False)
    return replace(judged, baseline=baseline.compare(judged, stored, {}))
