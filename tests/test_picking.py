import numpy as np
import pytest

from pytest_comfyjudge import Opinion, Panel
from pytest_comfyjudge.picking import LEAST_JUDGED, Picking, copy_picks, judge_for_picks
from pytest_comfyjudge.pipeline.jobs import plan
from pytest_comfyjudge.reports.formats.csv_sheet import records_csv
from pytest_comfyjudge.reports.outputs import FORMATS
from pytest_comfyjudge.reports.summary import plain
from tests.support.panels import picture, records_of, run_of

IMAGES = 250


class Table:
    """Looks each picture's score up by its blue."""

    def __init__(self, name, scores):
        self.name, self.scores, self.asked = name, scores, 0

    def judge(self, image, prompt):
        self.asked += 1
        score = self.scores[image.getpixel((0, 0))[2]]
        return Opinion("good" if score >= 5 else "bad", score)


def sweep(picking, matches=None, prompts="x", **settings):
    random = np.random.default_rng(0)
    quality = Table("quality", random.uniform(2, 9, IMAGES))
    match = Table("match", 10 * random.beta(3, 0.5, IMAGES) if matches is None else matches)
    panel = Panel([quality, match], panel="local", **settings)
    jobs = plan([picture(n, (32, 32)) for n in range(IMAGES)], prompts, None)
    records = judge_for_picks(panel, jobs, picking, lambda records, _: records)
    asked = match.asked
    return records, asked, list(panel.records(jobs, panel.settings))


def names(picking, records):
    return {pick.name for picks in picking.among(records)[0].values() for pick in picks}


def test_the_costly_judge_is_asked_only_where_it_can_change_the_picks():
    picking = Picking(10)
    records, asked, full = sweep(picking)
    assert LEAST_JUDGED <= asked <= IMAGES / 5
    assert names(picking, records) == names(picking, full)
    spared = [record for record in records if record.spared]
    assert len(spared) == IMAGES - asked
    assert {(bool(r), r.status, r.spared) for r in spared} == {(False, "spared", ("match",))}

    tally = run_of(records)
    said = " ".join(plain(tally).split())
    assert f"{len(spared)} images would not have been picked, and were spared match" in said
    assert tally.totals["could_not_judge"] == 0
    assert tally.totals["good"] <= asked
    assert FORMATS["json"].render(tally).count('"verdict": "spared"') == len(spared)
    assert records_csv(records, ranked=True).count('"spared"') == len(spared)


def test_the_search_goes_on_until_the_picks_are_good():
    matches = np.where(np.arange(IMAGES) % 25 == 0, 9.0, 1.0)
    records, _, full = sweep(Picking(4), matches)
    assert sum(map(bool, full)) > 4
    assert names(Picking(4), records) == names(Picking(4), full)


def test_every_prompt_gets_its_picks():
    picking = Picking(1, per_prompt=True)
    records, asked, full = sweep(picking, prompts=[f"p{n % 10}" for n in range(IMAGES)])
    assert asked < IMAGES / 2
    assert names(picking, records) == names(picking, full)


def test_a_veto_binds_the_picks():
    records, _, full = sweep(Picking(5), veto="match")
    assert names(Picking(5), records) == names(Picking(5), full)


@pytest.fixture
def picks(tmp_path):
    for n in range(3):
        picture(n * 80).save(tmp_path / f"{n}.png")
    return records_of(Panel(panel="screen"), tmp_path)


def test_a_rerun_names_the_picks_that_are_displaced(picks, tmp_path):
    assert copy_picks(picks[:2], tmp_path / "best") == (2, [])
    assert copy_picks(picks[1:], tmp_path / "best") == (1, ["0.png"])
    assert len(list((tmp_path / "best").iterdir())) == 3


def test_a_copy_that_is_cut_short_leaves_no_picture(picks, tmp_path, monkeypatch):
    def killed(_):
        assert not list((tmp_path / "best").glob("*.png"))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr("os.fsync", killed)
        copy_picks(picks, tmp_path / "best")
    assert copy_picks(picks, tmp_path / "best") == (3, [])
