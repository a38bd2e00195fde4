"""What the baseline holds for a test that ran must be held to it, or the run is red."""

import pytest

from pytest_comfyjudge import Opinion, Panel
from pytest_comfyjudge.results import baseline
from pytest_comfyjudge.results.records import Record
from pytest_comfyjudge.testing import ScriptedJudge
from tests.plugin.test_baseline import BASELINE, PRUNE, TESTS, UPDATE, stored
from tests.support.panels import animation, picture, scripted
from tests.support.suites import prose

SOME = """
    def some():
        return [picture(n) for n in range(int(os.environ.get("IMAGES", 4)))]
"""
LOOPS = {
    "test": "def test_it(judge): [judge(each, 'good') for each in some()]",
    "teardown": """@pytest.fixture
    def later(judge):
        yield
        [judge(each, 'good') for each in some()]
    def test_it(later): ...""",
    "fixture": """@pytest.fixture(scope="module")
    def shared(judge): [judge(each, 'good') for each in some()]
    def test_it(shared): ...""",
    "import": """[assert_good_image(each, 'good') for each in some()]
    def test_it(): ...""",
}
SCORE, VOTE = (
    {"score": 8.0, "fingerprint": None},
    {"score": 10, "fingerprint": None, "vote": "good"},
)


def filed(verdict):
    return Record(**vars(verdict), test="t", slot="#1")


def held(verdict, **judges):
    record = filed(verdict)
    return baseline.hold([record], "#1", {"t": {"#1": judges}}, {}, updating=False)[0]


def test_a_gated_judge_that_is_down_fails_the_test(suite, monkeypatch):
    suite.write(TESTS)
    suite.run(BASELINE, UPDATE)
    monkeypatch.setenv("SCRIPT", "7.2 failed 9")
    result = suite.run(BASELINE)
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(["*CouldNotJudge: lion cannot be compared*as clip gave no score*"])
    assert "Not compared" not in prose(result)
    assert suite.json["results"][0]["baseline"]["clip"]["status"] == "lost"


def test_a_judge_that_abstains_or_is_gone_is_lost():
    silent = held(scripted(clip=Opinion("skipped", reasons="too long"))(picture(), "x"), clip=SCORE)
    assert baseline.story(silent).endswith("as clip gave no score (too long)")
    gone = held(scripted()(picture(), "x"), brand=VOTE)
    assert "no judge is named brand any more" in baseline.story(gone)
    assert all(map(baseline.is_incomparable, (silent, gone)))


def test_a_judge_that_fails_on_one_frame_is_lost(tmp_path):
    clip = animation(tmp_path / "a.webp", [picture(1), picture(2)])
    verdict = scripted(
        aesthetic=[Opinion("good", 8), Opinion("good", 9)],
        clip=[Opinion("good", 8), RuntimeError("down")],
    )(clip, "x", allow="frozen")
    assert held(verdict, clip=SCORE).baseline["clip"]["status"] == "lost"


def test_a_judge_that_is_not_asked_or_not_gated_is_not_down():
    everyone = dict.fromkeys(["aesthetic", "clip", "llm", "quality", "match"], SCORE)
    same = {"aesthetic": Opinion("good", 8), "clip": Opinion("good", 8)}
    assert not held(scripted(**same)(picture(), "x"), text=VOTE, **everyone).drifted
    assert not held(scripted(**same)(picture(), "x", panel="clip"), **everyone).drifted
    ungated = [ScriptedJudge(name, RuntimeError("down")) for name in ("llm", "brand")]
    verdict = Panel([ScriptedJudge("clip", "good"), *ungated], panel="clip,llm,brand")(
        picture(), "x"
    )
    assert not held(verdict, llm=SCORE, brand=SCORE).drifted


def test_scores_that_only_one_side_has_are_named(suite):
    suite.write(TESTS)
    suite.run(BASELINE, UPDATE, "--judge-panel=aesthetic")
    result = suite.run(BASELINE, "--judge-panel=aesthetic,clip")
    assert result.ret == 0
    assert f"Not in the baseline, until {UPDATE}: clip (3 images)" in prose(result)
    result = suite.run(BASELINE, UPDATE, PRUNE, "--judge-panel=clip")
    assert "Not updated, as this run has no score: aesthetic (3 images)" in prose(result)
    result = suite.run(BASELINE, "--judge-panel=clip")
    assert result.ret == 0
    assert "Not compared, as this run has no score: aesthetic (3 images)" in prose(result)


def test_pruning_forgets_a_judge_that_is_gone(tmp_path):
    path = tmp_path / "scores.json"
    verdict = scripted(extra=[ScriptedJudge("brand", "good")])(picture(), "x")
    baseline.update(path, [filed(verdict)])
    without = [filed(scripted()(picture(), "x"))]
    for prune, kept in ((None, True), ([], False)):
        baseline.update(path, without, prune)
        assert ("brand" in baseline.read(path, may_be_missing=False)["t"]["#1"]) == kept


def test_a_batch_that_shrinks_fails_its_test(suite, monkeypatch):
    suite.write(f"{SOME}\n    def test_it(): assert_good_image(some(), 'good')")
    suite.run(BASELINE, UPDATE)
    monkeypatch.setenv("IMAGES", "5")
    assert suite.run(BASELINE).ret == 0
    monkeypatch.setenv("IMAGES", "1")
    result = suite.run(BASELINE)
    result.assert_outcomes(failed=1)
    assert "its batch of 4 images came back as 1" in prose(result)
    assert suite.run(BASELINE, UPDATE, PRUNE).ret == 0
    assert suite.run(BASELINE).ret == 0


@pytest.mark.parametrize("owner", LOOPS)
def test_an_image_that_is_no_longer_judged_is_red(suite, monkeypatch, owner):
    suite.write(f"{SOME}\n    {LOOPS[owner]}")
    suite.run(BASELINE, UPDATE)
    for images in (1, 0):
        monkeypatch.setenv("IMAGES", str(images))
        result = suite.run(BASELINE)
        assert result.ret == 1
        assert f"holds {4 - images} images that a test no longer judged" in prose(result)
    suite.run(BASELINE, UPDATE, PRUNE)
    assert stored(suite) == {}


def test_workers_groups_and_reruns_hide_no_loss(suite, monkeypatch):
    suite.write(f"""{SOME}
    @pytest.fixture(scope="module")
    def shared(judge): [judge(each, 'good') for each in some()]

    attempts = []

    @pytest.mark.xdist_group("gpu")
    def test_it(judge, shared):
        attempts.append([judge(each, 'good') for each in some()])
        assert len(attempts) == 2
    """)
    suite.run(BASELINE, UPDATE, "--reruns=1")
    monkeypatch.setenv("IMAGES", "0")
    told = prose(suite.run(BASELINE, "--reruns=1", "-n1", "--dist=loadgroup"))
    assert "holds 8 images that a test no longer judged" in told


def test_a_test_that_did_not_run_to_its_end_or_only_reports_loses_nothing(suite, monkeypatch):
    suite.write(f"""{SOME}
    def test_skips(judge):
        [judge(each, 'good') for each in some()] or pytest.skip()

    def test_deselected(judge):
        judge(picture(), 'good')

    @pytest.mark.judge(report_only=True)
    def test_only_reports(judge):
        [judge(each, 'good') for each in some()]
    """)
    suite.run(BASELINE, UPDATE)
    monkeypatch.setenv("IMAGES", "0")
    assert suite.run(BASELINE, "-k", "not deselected").ret == 0


def test_stand_ins_are_gated_where_they_are_asked():
    fine = Opinion("good", 8)

    def verdict(llm, quality=fine):
        stand_ins = [ScriptedJudge("quality", quality), ScriptedJudge("match", fine)]
        return scripted(llm=llm, extra=stand_ins)(picture(), "x")

    down = RuntimeError("down")
    assert not held(verdict(down), quality=SCORE, match=SCORE).drifted
    assert not held(verdict("good", down), quality=SCORE, match=SCORE).drifted
    without = verdict(down, down)
    assert without
    assert "quality gave no score" in baseline.story(held(without, quality=SCORE, match=SCORE))


def test_only_the_best_try_is_held_to_the_baseline(suite, monkeypatch):
    suite.write("""
        def test_it(judge):
            scores = os.environ["TRIES"].split()

            def generate(previous):
                os.environ["SCRIPT"] = scores.pop(0)
                return picture(len(scores))

            assert judge.improve(generate, "x")
    """)
    monkeypatch.setenv("SCRIPT", "")
    monkeypatch.setenv("TRIES", "3 4 8")
    suite.run(BASELINE, UPDATE)
    [(slot, judges)] = stored(suite)["test_it.py::test_it"].items()
    assert (slot, judges["aesthetic"]["score"]) == ("#1", 8)
    for tries, code in (("2 8", 0), ("2 7", 1)):
        monkeypatch.setenv("TRIES", tries)
        assert suite.run(BASELINE).ret == code
