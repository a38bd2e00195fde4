"""Calibration's figures, against slow and plain ways to get them."""

import itertools
import json
import random
import tomllib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_comfyjudge import Opinion
from pytest_comfyjudge.calibration import Labelled, calibrate, from_records, measures, read_scores
from pytest_comfyjudge.calibration.labels import Row
from pytest_comfyjudge.calibration.search import Problem
from pytest_comfyjudge.cli import main
from pytest_comfyjudge.core.decision import Rules, deciding, trace
from pytest_comfyjudge.core.errors import InputError
from pytest_comfyjudge.pipeline.registry import BUILT_IN
from pytest_comfyjudge.settings.table import DEFAULTS
from pytest_comfyjudge.testing import ScriptedJudge
from tests.support.panels import picture
from tests.support.report_records import by_blue, critique, record, scoring

CURRENT = {"aesthetic": 6.0, "clip": 0.24}


def sample(count=200, gap=1.5, critic=False, seed=0):
    draw, rows = random.Random(seed), []
    for n in range(count):
        good = n % 2 == 0
        scores = {
            "aesthetic": 5 + 0.4 * draw.gauss(gap * good, 1),
            "clip": 0.25 + 0.03 * draw.gauss(gap * good, 1),
        }
        votes = {"llm": good == (draw.random() < 0.8)} if critic and n % 7 else {}
        if n % 11 == 0:
            del scores["clip"]
        rows.append(Row(good, f"prompt {n // 4}", scores, votes))
    return rows


def run(rows, veto=()):
    return calibrate(Labelled(rows), CURRENT, veto)


def pasted(calibration):
    text = calibration.text()
    return tomllib.loads(text[text.index("[tool.") :])["tool"]["pytest"]["ini_options"]


def accuracy(rows, thresholds, veto=()):
    right = {True: [], False: []}
    for row in rows:
        said = {j: row.scores[j] >= thresholds[j] for j in thresholds if j in row.scores}
        votes = {j: Opinion("good" if vote else "bad") for j, vote in (said | row.votes).items()}
        steps = trace(votes, {}, Rules(veto=votes.keys() & veto))
        right[row.good].append((bool(steps) and deciding(steps).result == "good") == row.good)
    return (np.mean(right[True]) + np.mean(right[False])) / 2


def test_the_published_ratings(data):
    result = calibrate(read_scores(data / "tifa160" / "scores.csv"), CURRENT).to_dict()
    clip = result["judges"]["clip"]
    assert (result["good"], result["bad"], result["prompts"]) == (484, 316, 160)
    assert clip["auc"] == pytest.approx(0.660, abs=0.0005)
    assert clip["balanced_accuracy"] == pytest.approx(0.58, abs=0.025)
    assert result["settings"] == {"judge_clip_threshold": clip["threshold"]}


@given(st.lists(st.integers(0, 5), min_size=1), st.lists(st.integers(0, 5), min_size=1))
def test_auc_is_the_share_of_pairs_won(good, bad):
    labels = np.arange(len(good + bad)) < len(good)
    estimate = measures.auc(np.array(good + bad, float), labels, np.arange(len(labels)))
    wins = [(g > b) + (g == b) / 2 for g in good for b in bad]
    assert estimate.value == pytest.approx(np.mean(wins))
    assert 0 <= estimate.low <= estimate.value <= estimate.high <= 1


@given(st.integers(0, 10_000))
def test_the_search_finds_the_best_pair_under_any_rule(seed):
    draw = np.random.RandomState(seed)
    good = np.arange(14) < 5
    problem = Problem(good, draw.randint(0, 6, (14, 2)), draw.rand(14, 4) < 0.5)

    def worth(steps):
        passed = problem.passes(steps)
        return 9 * passed[good].sum() - 5 * passed[~good].sum()

    assert worth(problem.best()) == max(map(worth, itertools.product(range(7), repeat=2)))


@pytest.mark.parametrize(("critic", "veto"), [(False, ()), (True, ()), (True, ("llm", "clip"))])
def test_the_panel_follows_the_real_vote(critic, veto):
    rows = sample(60, critic=critic)
    calibration = run(rows, veto)
    now = calibration.panel.current.balanced_accuracy.value
    assert now == pytest.approx(accuracy(rows, CURRENT, veto))

    lines = pasted(calibration)
    fitted = {"aesthetic": lines["judge_threshold"], "clip": lines["judge_clip_threshold"]}
    assert fitted == calibration.panel.thresholds
    others = itertools.product(range(400, 650, 10), range(200, 340, 5))
    best = max(accuracy(rows, {"aesthetic": a / 100, "clip": c / 1000}, veto) for a, c in others)
    assert accuracy(rows, fitted, veto) >= best - 1e-9


@pytest.mark.parametrize(("bad", "good", "best"), [(0.289, 0.29, 0.29), (0.2, 0.3, 0.25)])
def test_a_threshold_sits_mid_gap_and_a_score_equal_to_it_passes(bad, good, best):
    rows = [Row(True, scores={"clip": good}), Row(False, scores={"clip": bad})] * 20
    calibration = run(rows)
    assert pasted(calibration)["judge_clip_threshold"] == pytest.approx(best, abs=0.0011)
    assert bad < calibration.settings["judge_clip_threshold"] <= good
    assert calibration.judges["clip"].fitted.balanced_accuracy.value == 1


def test_noise_is_called_no_better_than_chance():
    rows = sample(gap=0)
    calibration = run(rows)
    assert calibration.text().count("No better than chance") == 2
    assert pasted(calibration) == {}
    held_out = calibration.panel.fitted.balanced_accuracy
    assert held_out.low < 0.5
    assert held_out.value < accuracy(rows, calibration.panel.thresholds) - 0.03


def test_copies_of_a_prompts_images_add_no_confidence():
    rows = [Row(r.good, str(n), r.scores) for n, r in enumerate(sample(60, gap=0.7))]
    once, often = (run(rows * copies).judges["aesthetic"] for copies in (1, 10))
    assert often.fitted.balanced_accuracy.value == pytest.approx(
        once.fitted.balanced_accuracy.value
    )
    assert often.auc.low == pytest.approx(once.auc.low, abs=0.02)


@pytest.mark.parametrize("prompts", [8, 40])
def test_the_intervals_cover_the_truth(prompts):
    draw, groups = np.random.RandomState(0), np.repeat(np.arange(prompts), 6)
    good, covered = groups % 2 == 0, []
    for _ in range(400):
        scores = good + (draw.randn(prompts)[groups] + draw.randn(len(good))) / 2**0.5
        rates = measures.rates((scores >= 0.5).astype(float), good, groups)
        estimates = measures.auc(scores, good, groups), rates.balanced_accuracy, rates.false_passes
        # Unit normals one apart: the normal distribution at 1/sqrt(2), 1/2 and -1/2.
        truths = zip(estimates, (0.7602, 0.6915, 0.3085), strict=True)
        covered.append([low <= truth <= high for (_, low, high), truth in truths])
    assert all(0.92 <= share < 1 for share in np.mean(covered, axis=0))


def test_swapped_labels_are_pointed_out():
    assert "Are the labels swapped?" in " ".join(run(sample(gap=-2)).text().split())


@pytest.mark.parametrize("count", [2, 3, 12])
def test_too_few_labels_give_nothing_to_paste(count):
    calibration = run(sample(count, gap=5))
    assert "Too few labels" in calibration.text()
    assert pasted(calibration) == {}
    assert calibration.to_dict()["doubt"] == "the labels are too few"


@pytest.mark.parametrize("rows", [[], sample()[::2], [Row(True), Row(False)]])
def test_both_labels_are_needed(rows):
    with pytest.raises(InputError, match="needs both kinds"):
        run(rows)


def test_one_prompt_is_folded_by_image():
    calibration = run([Row(r.good, "a seed sweep", r.scores) for r in sample()])
    assert calibration.panel.fitted.balanced_accuracy.low > 0.6
    assert "fewer than 5 prompts" in " ".join(calibration.text().split())


def test_the_order_of_rows_does_not_matter():
    rows = sample(critic=True)
    assert run(rows[::-1]).to_dict() == run(rows).to_dict()


def test_the_critic_is_measured_by_its_votes_and_gets_no_setting():
    good = [record(aesthetic=None, clip=None, llm=critique("bad", 9))] * 25
    bad = [record(aesthetic=None, clip=None, llm=critique("bad", 1))] * 25
    broken = record(aesthetic=None, clip=None, judges=[ScriptedJudge("llm", TimeoutError())])
    calibration = calibrate(from_records([*good, broken], bad), CURRENT)
    critic = calibration.to_dict()["judges"]["llm"]
    assert (critic["auc"], critic["current"]["false_failures"]) == (1, 1)
    assert calibration.settings == {}
    assert calibration.notes == ["Images that no judge voted on, left out: 1."]
    assert "Nothing to paste" in calibration.text()


def test_a_replacement_for_clip_is_not_read_as_a_cosine():
    def judged(vote, score):
        return [record(clip=None, judges=[ScriptedJudge("clip", Opinion(vote, score))])] * 25

    calibration = calibrate(from_records(judged("good", 8), judged("bad", 3)), CURRENT)
    clip = calibration.to_dict()["judges"]["clip"]
    assert (clip["auc"], clip["threshold"]) == (1, pytest.approx(5.5, abs=0.02))
    assert (clip["current"]["threshold"], clip["current"]["balanced_accuracy"]) == (None, 1)
    assert list(calibration.settings) == ["judge_threshold"]


TUNED = ["aesthetic", "clip", "quality", "match"]


@pytest.mark.parametrize("judges", [*([name] for name in TUNED), TUNED], ids="+".join)
def test_every_judge_with_a_threshold_gets_its_own_setting(judges, tmp_path, capsys):
    draw, lines = random.Random(0), [f"label,{','.join(judges)}"]
    for n in range(80):
        shares = (draw.uniform(0.1, 0.45) + 0.4 * (n % 2) for _ in judges)
        scores = (share * BUILT_IN[j].scale.top for j, share in zip(judges, shares, strict=True))
        lines.append(",".join(map(str, [n % 2, *scores])))
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    panel = f"--panel={','.join(judges)}"
    assert main(["calibrate", panel, "--scores", str(tmp_path / "labels.csv")]) == 0
    text = capsys.readouterr().out
    assert max(map(len, text.splitlines())) <= 80
    keys = tomllib.loads(text[text.index("[tool.") :])["tool"]["pytest"]["ini_options"]
    fitted = DEFAULTS.updated({key.removeprefix("judge_"): value for key, value in keys.items()})
    assert len(keys) == len(judges)
    thresholds = {judge: fitted[BUILT_IN[judge].scale.threshold] for judge in judges}
    assert accuracy(read_scores(tmp_path / "labels.csv").rows, thresholds) == 1


@given(st.integers(0, 10_000))
@settings(max_examples=20)
def test_no_pair_of_three_thresholds_can_be_improved(seed):
    draw = np.random.RandomState(seed)
    good = np.arange(14) < 7
    problem = Problem(good, draw.randint(0, 4, (14, 3)), draw.rand(14, 8) < 0.5)
    best = problem.best()
    near = (s for s in itertools.product(*([b, *range(5)] for b in best)) if any(np.equal(s, best)))
    right = [(problem.passes(steps) == good).sum() for steps in (best, *near)]
    assert right[0] == max(right)


def test_the_csv_of_check_can_be_labelled_and_calibrated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    picture(100).save("a.png")
    picture(200).save("b.png")
    with scoring(aesthetic=by_blue, clip=0.3, llm=critique("good", 8)):
        main(["check", ".", "--prompt", "a field", "--csv", "all.csv", "--no-cache"])
    header, *lines = (tmp_path / "all.csv").read_text("utf-8").splitlines()
    labelled = [f"{header},label", *(f"{x},{'good' if 'b.png' in x else 'bad'}" for x in lines)]
    (tmp_path / "all.csv").write_text("\n".join(labelled), "utf-8")
    assert read_scores("all.csv").rows == [
        Row(good, "a field", {"aesthetic": score, "clip": 0.3, "llm": 8}, {"llm": True})
        for good, score in ((False, 4), (True, 8))
    ]


JUDGES = st.sampled_from(["aesthetic", "clip", "llm", "\x1b[31m" + "long" * 30])
ROWS = st.builds(
    Row,
    st.booleans(),
    st.sampled_from(["", *"abcdef"]),
    st.dictionaries(JUDGES, st.floats(-1, 11), min_size=1),
    st.dictionaries(st.sampled_from(["llm", "ocr"]), st.booleans()),
)


@settings(max_examples=40)
@given(st.lists(ROWS, max_size=12).filter(lambda rows: len({row.good for row in rows}) == 2))
def test_any_labels_give_strict_json_and_80_printable_columns(rows):
    calibration = run(rows)
    assert json.loads(json.dumps(calibration.to_dict(), allow_nan=False))["format"] == 1
    assert all(len(line) <= 80 and line.isprintable() for line in calibration.text().split("\n"))
    assert 0 <= calibration.settings.get("judge_threshold", 0) <= 10
    assert 0 <= calibration.settings.get("judge_clip_threshold", 0) <= 1


def test_a_bad_from_the_fallback_is_final_here_too():
    scores = {"aesthetic": 7, "clip": 0.3, "quality": 9, "match": 0.1}
    labelled = Labelled([Row(True, scores=scores), Row(False, scores=dict.fromkeys(scores, 0))])
    thresholds = {"aesthetic": 6, "clip": 0.24, "quality": 5, "match": 0.5}
    for fallback, failures in ((["quality", "match"], 1), ([], 0)):
        panel = calibrate(labelled, thresholds, fallback=fallback).panel
        assert panel.current.false_failures.value == failures
