"""`comfyjudge compare` and `compare()`. An image's score is its blue level, over 25."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from pytest_comfyjudge import CouldNotJudge, InputError, compare
from pytest_comfyjudge.cli import main
from pytest_comfyjudge.pipeline import judging, ledger
from tests.released.project import FILES
from tests.support.report_records import by_blue, scoring

BLACK = Image.new("RGB", (32, 32))


@pytest.fixture(autouse=True)
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COMFYJUDGE_PANEL", "aesthetic,clip")
    monkeypatch.setenv("COMFYJUDGE_NO_CACHE", "1")

    def run(*arguments, command="compare"):
        code = main([command, *arguments])
        out, err = capsys.readouterr()
        run.out = out
        return code, " ".join((out + err).split())

    with scoring(aesthetic=by_blue, clip=0.3):
        yield run


def render(seed, score=7.0):
    """Another picture for each seed."""
    tiles = np.random.RandomState(seed).randint(0, 256, (3, 3, 3), "uint8")
    tiles[..., 2] = round(score * 25)
    return Image.fromarray(tiles).resize((32, 32), Image.Resampling.BILINEAR)


def save(name, image, prompt=None, seed=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    text = PngImagePlugin.PngInfo()
    if prompt:
        settings = "Steps: 20, Sampler: Euler, CFG scale: 7" + f", Seed: {seed}" * (
            seed is not None
        )
        text.add_text("parameters", f"{prompt}\n{settings}")
    image.save(name, pnginfo=text)


def folder(name, score=7.0, count=6, first=0, prompt="scene {}"):
    for n in range(count):
        save(f"{name}/{n}.png", render(first + n, score + n / 25), prompt.format(n))


def pairs(comparison):
    return [move.pair.name for move in comparison.pairs]


@pytest.mark.parametrize(
    ("score", "outcome", "code"), [(8, "better", 0), (6, "worse", 1), (7, "same", 0)]
)
def test_folders_and_their_results_files_give_one_outcome(cli, score, outcome, code):
    folder("old")
    folder("new", score, first=10)
    for side in ("old", "new"):
        cli(side, "--json", f"{side}.json", command="check")
    for sides in (("old", "new"), ("old.json", "new.json"), ("old.json", "./new/")):
        assert cli(*sides, "--json", "-")[0] == code
        found = json.loads(cli.out)
        assert found["outcome"] == outcome
        assert found["judges"]["aesthetic"]["difference"] == pytest.approx(score - 7)
        assert len(found["pairs"]) == 6
    assert bool(compare("old", Path("new"))) == (outcome != "worse")


def test_the_text_the_csv_and_the_page(cli):
    folder("old")
    folder("new", 6, first=10)
    save("old/<b>.png", render(1), "=1+1")
    save("new/<b>.png", render(2, 5), "=1+1")
    save("old/gone.png", render(3), "a fox")
    code, out = cli("old", "new", "--csv", "c.csv", "--html", "pages/c.html")
    assert code == 1
    assert out.startswith("Worse: by aesthetic (7 pairs from 7 prompts)")
    assert "aesthetic 7.09 5.94 -1.14 -1.62 to -0.66 worse 7" in out
    assert "Pairs that got worse (7): <b>.png: aesthetic 7.00 -> 5.00" in out
    assert "Unpaired, only in old (1): gone.png" in out
    rows = {
        row["old"]: row for row in csv.DictReader(Path("c.csv").read_text("utf-8-sig").split("\n"))
    }
    assert (rows["<b>.png"]["aesthetic_difference"], rows["<b>.png"]["prompt"]) == ("-2.0", "'=1+1")
    assert rows["gone.png"]["note"] == "unpaired"
    page = Path("pages/c.html").read_text()
    assert "<b>.png" not in page
    assert re.findall('href="(.*?png)"', page)[:2] == ["../old/%3Cb%3E.png", "../new/%3Cb%3E.png"]
    assert page.count("data:image/jpeg") == 15
    assert cli("old", "new", "--report-only")[0] == 3
    assert cli("old", "new", "--report-only", "--shared-only")[0] == 0


def test_markdown_for_a_pull_request(cli):
    folder("old")
    folder("new", 6)
    cli("old", "new", "--markdown", "c.md")
    text = Path("c.md").read_text()
    assert text.startswith("## comfyjudge: Worse")
    assert re.search(r"\| aesthetic \| 7.10 \| 6.10 .* worse", text)
    assert "Pairs that got worse" in text


def test_the_page_shows_no_file_that_has_changed_since_it_was_judged(cli):
    folder("out", count=1)
    cli("out", "--json", "old.json", command="check")
    folder("out", 5, count=1)
    cli("old.json", "out", "--html", "c.html")
    page = Path("c.html").read_text()
    assert (page.count("data:image/jpeg"), page.count("gone or has changed")) == (1, 1)


def test_counter_names_yield_to_prompt_and_seed():
    for side, jobs in {
        "old": [("fox", 1), ("fox", 2), ("owl", 1), ("elk", 1), ("cat", 1)],
        "new": [("fox", 2), ("owl", 1), ("fox", 1), ("yak", 1), ("cat", 9)],
    }.items():
        for n, (prompt, seed) in enumerate(jobs):
            save(f"{side}/{n}.png", render(n), prompt, seed)
    found = compare("old", "new", shared_only=True)
    assert pairs(found) == ["1.png -> 0.png", "2.png -> 1.png", "0.png -> 2.png", "4.png"]
    assert found.to_dict()["unpaired"] == {"old": ["old/3.png"], "new": ["new/3.png"]}
    assert "Not paired: 1 name with another prompt" in str(found)


def test_a_name_pairs_across_suffixes_and_not_across_subfolders():
    for name in ("old/a/1.png", "old/a/2.png", "new/a/1.webp", "new/b/2.png"):
        save(name, render(0))
    assert pairs(compare("old", "new", shared_only=True)) == ["a/1.png -> a/1.webp"]


def test_results_from_another_system_still_pair(cli):
    save("old/café.png", render(0), "a café", 7)
    save("old/b.png", render(1), "a fox", 8)
    cli("old", "--json", "old.json", command="check")
    text = (
        Path("old.json").read_text().replace("\\u00e9", "e\\u0301").replace("old/", "D:\\\\out\\\\")
    )
    Path("new.json").write_text(text.replace("b.png", "c.png").replace('"seed": 8', '"seed": 8.0'))
    assert pairs(compare("old.json", "new.json")) == ["b.png -> c.png", "café.png"]


def test_a_sheet_gives_prompts_and_seeds(cli):
    for name in ("old/a.png", "new/b.png", "old/c.png", "new/c.png", "new/d.png"):
        save(name, render(0))
    rows = ["old/a.png,fox,1", "new/b.png,fox,1", "old/c.png,owl,2", "z.png,elk,3"]
    Path("p.csv").write_text("\n".join(["file,prompt,seed", *rows]))
    _, out = cli("old", "new", "--prompts", "p.csv", "--json", "c.json")
    found = json.loads(Path("c.json").read_text())["pairs"]
    assert [(p["prompt"], *p["new"]["scores"]) for p in found] == [
        (prompt, "aesthetic", "clip") for prompt in ("fox", "owl")
    ]
    assert "z.png: there is no such image for line 5 of p.csv" in out
    assert "1 image with no prompt in p.csv: new/d.png" in out


def test_many_seeds_of_one_prompt_speak_for_that_prompt_alone(cli):
    for n in range(40):
        save(f"old/{n}.png", render(n, 9), "a fox", n)
        save(f"new/{n}.png", render(n, 1), "a fox", n)
    code, out = cli("old", "new")
    assert code == 1
    assert out.startswith("Worse: by aesthetic, for the prompts tried (40 pairs from 1 prompt)")
    assert compare("old", "old").outcome == "same"
    found = compare([render(0), render(1)], [render(2, 8), render(3, 8)], "a fox")
    assert not found
    assert repr(found) == (
        "<Comparison: unclear, aesthetic and clip cannot tell; "
        "about 3 more prompts would settle it>"
    )


@pytest.mark.parametrize(
    ("old", "new", "code", "said"),
    [
        (20, 1, 3, "Could not judge: no new image for 19 of 20 old ones"),
        (6, 5, 3, "Could not judge: no new image for 1 of 6 old ones"),
        (1, 20, 3, "Could not judge: no old image for 19 of 20 new ones"),
        (5, 6, 0, "Same"),
    ],
)
def test_missing_images_are_no_pass(cli, old, new, code, said):
    folder("old", count=old)
    folder("new", count=new)
    found, out = cli("old", "new", "--json", "c.json")
    assert (found, out[: len(said)]) == (code, said)
    assert json.loads(Path("c.json").read_text())["outcome"] == ("unclear" if code else "same")
    assert cli("old", "new", "--shared-only")[0] == 0


@pytest.mark.parametrize("sides", [("old", "new"), ("new", "old")])
@pytest.mark.parametrize("from_score", [8, 8.2], ids=["throughout", "once"])
def test_a_judge_that_failed_on_one_side_is_no_pass(cli, monkeypatch, sides, from_score):
    monkeypatch.delenv("COMFYJUDGE_PANEL")
    folder("old")
    folder("new", 8)
    with scoring(aesthetic=7, clip=lambda x: 0.3 / (by_blue(x) < from_score), quality=7, match=0.9):
        code, out = cli(*sides)
        with pytest.raises(CouldNotJudge, match="clip gave no vote"):
            compare(*sides)
    assert code == 3
    assert out.startswith("Could not judge: clip gave no vote on")


@pytest.mark.parametrize("new", ["missing", "other"])
def test_a_comparison_that_fails_leaves_no_page_that_says_better(cli, new):
    folder("old")
    folder("new", 8)
    folder("other", prompt="other {}")
    files = ["--html", "c.html", "--json", "c.json"]
    assert cli("old", "new", *files)[0] == 0
    assert cli("old", new, *files)[0] > 1
    for file in files[1::2]:
        assert "better" not in Path(file).read_text().lower()
        assert "better" in Path(f"{file}.earlier").read_text().lower()


@pytest.mark.parametrize(
    ("broken", "first", "seed", "outcome"),
    [(1, 0, None, "worse"), (1, 20, 7, "worse"), (1, 20, None, "unclear"), (10, 20, None, "worse")],
    ids=["others unchanged", "same seed", "by chance", "most"],
)
@pytest.mark.parametrize("panel", [None, "screen"])
def test_broken_images_count_against_their_side(broken, first, seed, outcome, panel):
    for n in range(12):
        save(f"old/{n}.png", render(n), f"scene {n}", seed)
        save(f"new/{n}.png", BLACK if n < broken else render(first + n), f"scene {n}", seed)
    found = compare("old", "new", panel=panel)
    assert (found.outcome, len(found.pairs)) == (outcome, 12)
    assert f"{broken} turned broken" in str(found)
    assert compare("new", "old", panel=panel).outcome in (
        "better",
        "same" if panel is None else "unclear",
    )


def test_a_set_that_is_all_broken_is_worse():
    found = compare([render(0), render(1)], [BLACK, BLACK], "a fox")
    assert (found.outcome, found.judges["aesthetic"].new) == ("worse", 0)


def test_one_judge_that_falls_makes_it_worse(cli):
    folder("old")
    folder("new", 8)
    with scoring(clip=lambda image: 1 - by_blue(image) / 10):
        code, out = cli("old", "new")
    assert code == 1
    assert out.startswith("Worse: by clip, although better by aesthetic")


def test_unclear_is_no_pass_and_says_what_would_settle_it(cli):
    for n in range(6):
        save(f"old/{n}.png", render(n), f"scene {n}")
        save(f"new/{n}.png", render(n, 6 + n % 2 * 2), f"scene {n}")
    code, out = cli("old", "new", "--json", "c.json")
    more = json.loads(Path("c.json").read_text())["more_prompts"]
    assert code == 3
    assert out.startswith(f"Unclear: aesthetic cannot tell; about {more} more prompts would settle")
    assert cli("old", "new", "--report-only")[0] == 0


def test_results_files_are_named_by_their_label_time_commit_and_version(cli, monkeypatch):
    monkeypatch.setenv("GITHUB_SHA", "abcdef0123456789")
    for name, score in {"a": 7, "b": 8, "c": 6}.items():
        folder(name, score)
        cli(name, "--json", f"{name}.json", "--label", f"<week {name}>", command="check")
    _, out = cli("a.json", "b", "--json", "two.json", "--label", "now")
    assert re.search(r"old: <week a>, 2\d+-\S+ \d\d:\d\d \S+, commit abcdef0, comfyjudge \d", out)
    written = json.loads(Path("two.json").read_text())
    assert (written["label"], written["commit"]) == ("now", "abcdef0123456789")
    assert [side["label"] for side in written["sides"].values()] == ["<week a>", None]
    assert cli("a.json", "b.json", "c")[1].startswith("Best: <week b> (3 sides")


def test_a_folders_own_sheet_is_read_and_a_row_with_no_image_is_lost(cli):
    for side in ("old", "new"):
        folder(side, prompt="")
    rows = "file_name,prompt\n" + "".join(f"{n}.png,scene {n // 2}\n" for n in range(6))
    Path("old/metadata.csv").write_text(rows)
    assert cli("old", "new")[1].startswith(
        "Same: every pair is one picture (6 pairs from 3 prompts"
    )
    Path("new/metadata.csv").write_text(rows + "6.png,never rendered\n")
    code, out = cli("old", "new")
    assert (code, "6.png: there is no such image" in out) == (3, True)
    assert cli("old", "new", "--shared-only")[0] == 0


@pytest.mark.parametrize("flag", ["--json", "--csv", "--html", "--markdown"])
def test_only_an_unedited_file_of_ours_is_replaced(cli, flag):
    folder("old", count=1)
    assert [cli("old", "old", flag, "mine")[0] for _ in range(2)] == [0, 0]
    Path("mine").write_text(edited := "my notes\n" + Path("mine").read_text())
    assert (cli("old", "old", flag, "mine")[0], Path("mine").read_text()) == (2, edited)


def test_a_collapse_to_one_picture_is_shown_and_is_not_better():
    for n in range(12):
        prompt = f"scene {n // 3}"
        save(f"old/{n}.png", render(n), prompt)
        save(f"varied/{n}.png", render(20 + n, 8), prompt)
        save(f"new/{n}.png", Image.blend(render(50 + n // 3, 8), render(n, 8), 0.1), prompt)
    assert compare("old", "varied").outcome == "better"
    found = compare("old", "new")
    assert (found.outcome, found.reason) == ("unclear", "variety collapsed in 4 prompts")
    assert "Variety collapsed (4):" in str(found)
    assert all(each.new.distance < 0.05 < each.old.distance for each in found.variety)
    copies = compare([render(n) for n in range(3)], [render(9)] * 3, "a fox")
    assert "a fox: 3 -> 1 different pictures of 3" in str(copies)


def test_an_unreadable_image_is_no_pass(cli):
    folder("old")
    folder("new", 8)
    Path("new/5.png").write_bytes(b"")
    code, out = cli("old", "new")
    assert code == 3
    assert out.startswith("Could not judge: 1 image got no verdict")
    with pytest.raises(CouldNotJudge, match=r"new/5\.png"):
        compare("old", "new")


def test_sets_with_nothing_in_common_cannot_be_judged(cli):
    folder("old")
    folder("new", prompt="other {}")
    code, out = cli("old", "new", "--json", "c.json")
    assert (code, json.loads(Path("c.json").read_text())["outcome"]) == (3, "unclear")
    assert "nothing to compare" in out
    assert "6 names with another prompt on each side" in out
    Path("p.csv").write_text("file,prompt\n" + "".join(f"{n}.png,scene {n}\n" for n in range(6)))
    assert len(compare("old", "new", prompts="p.csv").pairs) == 6


def test_a_judge_that_failed_throughout_is_named_and_a_missing_key_is_not(monkeypatch):
    monkeypatch.delenv("COMFYJUDGE_PANEL")
    folder("old")
    with scoring(clip=lambda _: 1 / 0, quality=7, match=0.9):
        text = str(compare("old", "old"))
    assert "clip failed on 12 images" in text
    assert "llm" not in text


def test_the_project_and_the_cap_bind_all_sides_before_the_first_call(cli, api, monkeypatch):
    monkeypatch.delenv("COMFYJUDGE_PANEL")
    for module in (ledger, judging):
        monkeypatch.setattr(module, "PAID_CALLS", 5)
    for n, side in enumerate("abc"):
        folder(side, count=2, first=2 * n)
    code, out = cli(*"abc", "--panel=llm")
    assert (code, "6 paid calls" in out) == (2, True)
    Path("pytest.ini").write_text("[pytest]\njudge_panel = aesthetic")
    assert cli(*"abc")[0] == 0
    assert [*compare("a", "b").judges] == ["aesthetic"]
    assert not api.requests


@pytest.fixture
def released():
    shutil.copy(FILES / "results.json", "old.json")
    return json.loads(Path("old.json").read_text())


def test_results_of_the_first_release(cli, released):
    assert cli("old.json", "old.json")[1].startswith("Same")
    for row in released["results"]:
        row["details"]["brand"]["score_0_10"] -= 2
        if row["prompt"] == "hero":
            row |= {"test": "<fixture hero from test_it.py>", "former_test": row["test"]}
    Path("new.json").write_text(json.dumps(released), "utf-16")
    code, out = cli("old.json", "new.json")
    assert code == 1
    assert out.startswith("Worse: by brand (6 pairs from 6 prompts)")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (
            lambda r: r["results"][2]["details"]["clip"].update(fingerprint="x"),
            "fingerprint of clip",
        ),
        (lambda r: [row.update(votes={}) for row in r["results"]], "by the screen alone"),
        (lambda r: r["results"][1].update(votes=[]), "result 2 is damaged at `votes`"),
        (lambda r: r["results"][1]["details"].pop("clip"), "result 2 is damaged"),
        (lambda r: r["results"][0].update(thumbprint="zz"), "damaged at `thumbprint`"),
        (lambda r: r.update(format=2), "format 2"),
        (lambda r: r.pop("results"), "no `results`"),
        (lambda r: r["results"].clear(), "holds no images"),
    ],
)
def test_results_that_cannot_be_compared_are_refused(cli, released, edit, message):
    edit(released)
    Path("new.json").write_text(json.dumps(released))
    code, out = cli("old.json", "new.json")
    assert code == 2
    assert message in out


def test_other_slips_are_usage_errors(cli, released):
    folder("old")
    Path("empty").mkdir()
    for arguments, message in {
        ("old", "missing"): "missing: No such file",
        ("old", "empty"): "empty holds no images",
        ("old", ""): "a path is empty",
        ("old", "old/0.png"): "neither a folder nor a results file",
        ("old.json", "old.json", "--json", "old.json"): "would overwrite",
        ("old.json", "old.json", "--prompt", "a fox"): "holds its own prompts",
    }.items():
        code, out = cli(*arguments)
        assert (code, message in out) == (2, True), out
    with pytest.raises(InputError, match="missing"):
        compare("old", "missing")
