import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pytest_comfyjudge import Panel, SettingError
from pytest_comfyjudge.calibration import learning
from pytest_comfyjudge.calibration.labels import read_marks
from pytest_comfyjudge.judges.taste import TasteModel
from pytest_comfyjudge.models.siglip import Siglip
from pytest_comfyjudge.results.previews import preview
from pytest_comfyjudge.testing import ScriptedJudge
from tests.support.tiny_clip import draw

LEARN = ("learn", "--like=red", "--dislike=blue", "--out=taste.npz")
SHAPES = ("circle", "square", "triangle")


@pytest.fixture(autouse=True)
def pictures(cli, monkeypatch, tiny_siglip, tiny_quality_head):
    monkeypatch.setenv("COMFYJUDGE_SIGLIP_MODEL", str(tiny_siglip))
    monkeypatch.setenv("COMFYJUDGE_QUALITY_HEAD", str(tiny_quality_head))
    for colour in ("red", "blue"):
        Path(colour).mkdir()
        for n in range(12):
            draw(colour, SHAPES[n % 3], (64, 64), seed=n).save(f"{colour}/{n}.png")


def test_a_taste_leads_the_ranking(cli):
    code, said = cli(*LEARN)
    assert code == 0
    assert "24 marks: 12 liked, 12 disliked" in said
    assert re.search(r"taste: AUC 1.00 \(95% interval 0\.\d\d to 1.00\) quality: AUC", said)
    assert Path("taste.npz").stat().st_size < 20_000
    cli("rank", "blue", "red", "--panel=quality", "--taste=taste.npz", "--top=3", "--json=r.json")
    rows = json.loads(Path("r.json").read_text())["results"]
    assert {Path(row["image"]).parts[0] for row in rows[:12]} == {"red"}
    first, *_, last = (row["details"]["taste"]["score_0_1"] for row in rows)
    assert first > 0.5 > last


def test_a_taste_joins_the_majority_and_yields_to_a_veto(cli):
    cli(*LEARN)
    judges = [ScriptedJudge("quality", "bad"), ScriptedJudge("match", "good")]
    panel = Panel(judges, panel="local", taste="taste.npz")
    assert panel("red/0.png", "x")
    assert not panel("blue/0.png", "x")
    assert not panel("red/0.png", "x", veto="quality")


@pytest.mark.parametrize("by_address", [True, False])
def test_the_reports_marks_need_no_pass_of_the_model(cli, monkeypatch, by_address):
    cli("check", "red", "blue", "--panel=quality")
    rows = [
        f"{colour}/{n}.png;prompt {n};{label};{Path(colour, f'{n}.png').resolve().as_uri()}"
        for colour, label in (("red", "good"), ("blue", "bad"))
        for n in range(8)
    ]
    header = "image;prompt;label;" + ("file" if by_address else "other")
    marks = Path("marks.csv").resolve()
    marks.write_text("\ufeff" + "\r\n".join([header, *rows, "gone.png;;good;", "red/9.png;;;"]))
    if by_address:
        marks = marks.rename(Path("red/marks.csv").resolve())
    monkeypatch.chdir("blue")
    monkeypatch.delattr(Siglip, "embed_each")
    code, said = cli("learn", str(marks), "--out=taste.npz")
    assert code == 0
    assert "Not found, and left out: gone.png" in said
    assert "not fitted on (other prompts)" in said
    following = re.findall(r"- \S*?(\d+)\.png", said.partition("Most worth marking next:")[2])
    assert len(following) == 5
    assert min(map(int, following)) >= 8


def test_a_mark_is_not_passed_to_a_picture_that_took_its_files_place():
    def thumbnail(name):
        return preview(Image.open(name))["uri"].partition(",")[2]

    rows = [f"{name},good,{thumbnail('red/0.png')}" for name in ("red/0.png", "blue/1.png", "gone")]
    Path("marks.csv").write_text("\n".join(["image,label,thumbnail", *rows, "red/1.png,bad,cut"]))
    kept, replaced, gone, damaged = read_marks(Path("marks.csv"))
    assert (kept.picture(), damaged.picture()) == (Path("red/0.png"), Path("red/1.png"))
    assert replaced.picture() == gone.picture() == kept.thumbnail != b""


def test_too_few_marks_teach_nothing(cli):
    code, said = cli("learn", "--like=red/0.png", "--dislike=blue", "--out=taste.npz")
    assert (code, Path("taste.npz").exists()) == (1, False)
    assert "Learned nothing: too few marks" in said


def test_random_marks_teach_nothing():
    random, liked = np.random.RandomState(0), np.arange(40) < 20
    lessons = [learning.learn(random.randn(40, 30), liked, np.arange(40), None) for _ in range(40)]
    assert sum(lesson.is_certain for lesson in lessons) <= 2
    assert sum(lesson.is_worth_keeping for lesson in lessons) <= 10


def test_liked_pictures_alone_are_set_against_typical_ones(cli, monkeypatch):
    cli(*LEARN)
    width, model = (
        (found := TasteModel.read(Path("taste.npz"))).weights.size,
        found.weights_of_model,
    )
    others = np.random.RandomState(0).randn(30, width) / width**0.5
    typical = learning.Typical(model, others, np.zeros((width, 1)), np.zeros((width, 1)))
    monkeypatch.setattr(learning, "typical", lambda: typical)
    code, said = cli("learn", "--like=red", "--among=blue", "--out=taste.npz")
    assert code == 0
    assert "against typical generated pictures" in said
    assert "Most worth marking next: - blue/" in said


def test_the_shipped_typical_pictures_are_of_the_default_siglip():
    assert learning.typical().model == Siglip.repos[0].sha256
    assert np.linalg.eigvalsh(learning.typical().metric).min() > 0


def test_no_other_file_is_replaced(cli):
    code, said = cli(*LEARN, "--out=red/0.png")
    assert (code, "would overwrite" in said) == (2, True)


def test_a_project_may_name_the_file_before_it_exists(cli):
    Path("pytest.ini").write_text("[pytest]\njudge_taste = taste.npz\njudge_veto = taste")
    assert cli("check", "red")[0] == 2
    assert cli(*LEARN)[0] == 0


def test_a_file_that_is_no_taste_is_refused(cli):
    np.savez("pickled.npz", format=1, weights=np.array([object()]), bias=0)
    np.savez("newer.npz", format=2)
    for name, why in (
        ("pickled.npz", "no file from"),
        ("red/0.png", "no file"),
        ("newer.npz", "up"),
    ):
        with pytest.raises(SettingError, match=why):
            Panel(panel="quality", taste=name)("red/0.png")


def test_a_taste_of_another_model_says_what_to_run():
    Path("old.npz").write_bytes(TasteModel(np.ones(3), 0, "an older SigLIP", "0").to_bytes())
    assert (
        "run `comfyjudge learn` again" in Panel(panel="taste", taste="old.npz")("red/0.png").error
    )
