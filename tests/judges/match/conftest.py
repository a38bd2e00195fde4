import pytest

from pytest_comfyjudge import Panel
from pytest_comfyjudge.models.vlm import Answers, Vlm

ABSENT = ("scarf", "hat", "pizza", "green", "more than one fox", "subtitles")


@pytest.fixture
def panel(tiny_vlm):
    return Panel(panel="match", match_model=tiny_vlm, device="cpu", precision="fp32")


@pytest.fixture
def asked(monkeypatch):
    """The model denies whatever names one of ABSENT, doubts an owl, and confirms the rest."""
    calls = []

    def ask(self, image, questions, exact=True):
        calls.append(list(questions))
        odds = [-5 if any(w in q for w in ABSENT) else 3 if "owl" in q else 8 for q in questions]
        return Answers(odds, exact)

    monkeypatch.setattr(Vlm, "ask", ask)
    return calls
