"""Three or more sides. An image's score is its blue level, over 25."""

import csv
import json
import random
from dataclasses import replace
from pathlib import Path

import pytest

from accuracy.simulation import scored
from pytest_comfyjudge import CouldNotJudge, InputError, leaderboard
from pytest_comfyjudge.comparison.pairing import items
from pytest_comfyjudge.comparison.ranking import rank_items
from pytest_comfyjudge.comparison.versus import compare_items
from tests.cli.test_compare import BLACK, cli, folder, render, save  # noqa: F401


def side(scores, prompt="scene {}"):
    return items([scored(f"{n}.png", prompt.format(n), {"j": x}) for n, x in enumerate(scores)])


def of_a_subject(likeness, copies=0):
    records = []
    for n, item in enumerate(side([7] * 6)):
        detail = {"keep": "subject", "score_0_1": likeness + n / 100, "near_copy": n < copies}
        details = item.record.details | {"reference": detail}
        records.append(replace(item.record, checks={"reference": "good"}, details=details))
    return items(records)


def test_the_text_the_json_and_the_csv(cli):  # noqa: F811
    for name, score in {"a": 5, "b": 8, "c": 6.5, "d": 6.5}.items():
        folder(name, score)
    save("b/extra.png", render(9, 1), "only here")
    cli("c", "--json", "c.json", command="check")
    code, out = cli("a", "b", "c.json", "d", "--json", "out.json", "--csv", "out.csv")
    assert code == 0
    assert out.startswith("Best: b (4 sides, 6 prompts) c.json: 2")
    assert "rank side score interval tied with" in out
    assert "lacks their prompt (1): b/extra.png" in out
    found = json.loads(Path("out.json").read_text())
    ties = {each["name"]: each["tied_with"] for each in found["ranking"]}
    assert [*ties.items()] == [("b", []), ("c.json", ["d"]), ("d", ["c.json"]), ("a", [])]
    for each in found["ranking"]:
        assert each["interval"][0] <= each["score"] <= each["interval"][1]
    assert found["ranking"][0]["judges"] == pytest.approx({"aesthetic": 8.1, "clip": 0.3})
    rows = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert [row["name"] for row in rows] == [*ties]
    assert leaderboard(["a", "c", "d"]).headline.startswith(
        "No clear winner: c leads, but cannot be told apart from d"
    )


def test_a_hard_prompt_widens_no_interval_and_luck_seldom_parts_two_sides():
    draw, parted, covered = random.Random(0), 0, 0
    for _ in range(100):
        levels = [draw.uniform(2, 8) for _ in range(8)]
        sides = {name: side([x + draw.gauss(0, 0.3) for x in levels]) for name in "abcd"}
        ranking = rank_items(sides, {}).ranking
        parted += any(len(each.tied_with) < 3 for each in ranking)
        covered += sum(each.interval[0] < sum(levels) / 8 < each.interval[1] for each in ranking)
        assert all(each.interval[1] - each.interval[0] < 1.5 for each in ranking)
    assert parted <= 5
    assert covered >= 370


def test_one_prompt_is_ranked_over_its_seeds():
    sides = {f"{x}": side([x + n % 3 / 9 for n in range(8)], "a fox") for x in (5, 8, 6)}
    assert rank_items(sides, {}).headline == "Best: 8, for the prompts tried (3 sides, 1 prompt)"


def test_broken_images_and_repeats_are_told():
    sides = {
        "broken": [BLACK, *(render(n, 8) for n in range(3))],
        "sound": [render(n) for n in range(4)],
        "stuck": [render(0, 6.5)] * 4,
    }
    found = leaderboard(sides, "a fox")
    assert [each.name for each in found.ranking] == ["sound", "stuck", "broken"]
    assert [*found.remarks()][-2:] == [
        "broken has 1 broken image.",
        "Warning: stuck has only 1 different picture among 4 images.",
    ]


def test_copies_of_the_references_do_not_win():
    sides = {"early": of_a_subject(0.4), "right": of_a_subject(0.7), "over": of_a_subject(0.9, 4)}
    found = rank_items(sides, {})
    assert found.best[0] == "right"
    over = next(each for each in found.to_dict()["ranking"] if each["name"] == "over")
    assert (over["likeness"], over["near_copies"]) == (pytest.approx(0.925), 4)
    assert "likeness" in found.table()[0]
    assert "Warning: over has a near copy of a reference in 4 of 6 images" in found.text()
    assert compare_items(sides["early"], sides["right"], {}).reason == "by likeness"
    two = compare_items(sides["right"], sides["over"], {})
    assert (two.outcome, two.reason) == ("unclear", "4 more near copies of a reference")


def test_what_was_lost_is_no_ranking(cli):  # noqa: F811
    for name, count in {"a": 6, "b": 6, "c": 6, "few": 1}.items():
        folder(name, count=count)
    folder("other", prompt="other {}")
    Path("c/0.png").write_bytes(b"")
    for last, said in {
        "few": "few lacks 5 of 6 images",
        "c": "1 image got no verdict in c",
        "other": "no prompt, and no name, was judged on all 3 sides",
    }.items():
        code, out = cli("a", "b", last)
        assert (code, said in out) == (3, True), out
    assert cli("a", "b", "few", "--shared-only")[0] == 0
    with pytest.raises(CouldNotJudge, match="few lacks 5"):
        leaderboard(["a", "b", "few"])
    with pytest.raises(InputError, match="each once"):
        leaderboard(["a", "b", "a"])


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize(
    ("kept", "lost"), [(lambda n: n % 5 > 1, 16), (lambda n: n >= 15, 15), (lambda n: n > 0, 1)]
)
def test_a_side_that_lost_images_or_prompts_is_named(place, kept, lost):
    records = [scored(f"{n}.png", f"scene {n // 5}", {"j": 7}) for n in range(40)]
    sides = [("a", items(records)), ("b", items(records))]
    sides.insert(place, ("thin", items([each for n, each in enumerate(records) if kept(n)])))
    result = rank_items(dict(sides), {})
    assert result.headline.startswith(f"Could not judge: thin lacks {lost} of 40 images (")
    assert result.best == []
    assert rank_items(dict(sides), {}, shared_only=True).best


def test_a_side_with_burnt_images_is_no_nearer_the_top_than_one_that_fell_a_little():
    sides = {"a": side([7] * 6), "mild": side([6.5] * 6), "burnt": side([6.5] * 3 + [1] * 3)}
    assert rank_items(sides, {}).best == ["a"]


def test_the_screen_alone_scores_nothing(cli):  # noqa: F811
    for n, name in enumerate("abc"):
        folder(name, first=10 * n)
    code, out = cli(*"abc", "--panel=screen", "--json", "out.json")
    assert (code, out[:10], "10.00" in out) == (3, "Not scored", False)
    assert {each["score"] for each in json.loads(Path("out.json").read_text())["ranking"]} == {None}
