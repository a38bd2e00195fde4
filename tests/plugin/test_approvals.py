import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_comfyjudge import SettingError, assert_looks_like
from pytest_comfyjudge.results.approved import file_part
from tests.support.panels import picture
from tests.support.suites import prose

TESTS = """
from PIL import ImageOps
from pytest_comfyjudge import Video, assert_looks_like

def test_fox():
    assert_looks_like({fox})

def test_many(assert_looks_like):
    assert_looks_like(picture(1))
    assert_looks_like(picture(2))
    assert_looks_like([picture(3), picture(4)], "pair")
    assert_looks_like(Video([picture(5), picture(9)]), name="clip", allow="frozen")

@pytest.mark.parametrize("style", ["ink", "Ink"])
def test_style(style):
    assert_looks_like(picture(200 * (style == "ink")))

@pytest.fixture(scope="module")
def shared():
    assert_looks_like(picture(7))

@pytest.mark.parametrize("n", [1, 2])
def test_shared(shared, n): ...
"""


def stored(suite):
    return {path.name: path.read_bytes() for path in (suite.path / "approved").glob("*/*")}


def run(suite, *arguments):
    """In this process, which has its imports already."""
    return suite.pytester.runpytest_inprocess(*arguments)


def test_approving_then_passing_then_failing(spread):
    spread.write(TESTS.format(fox="picture()"))
    result = spread.run("--judge-approve", "--judge-require=aesthetic", "--judge-expect=a fox")
    result.assert_outcomes(passed=6)
    result.stdout.fnmatch_lines(["Approved 10 pictures; 0 left unchanged", "- new: *test_fox.png"])
    first = stored(spread)
    assert sorted(re.sub("~[0-9a-f]{8}", "~", name) for name in first) == [
        "fixture-shared~.png",
        "test_fox.png",
        "test_many.call=2.png",
        "test_many.clip.frame=1of2.png",
        "test_many.clip.frame=2of2.png",
        "test_many.pair.image=1of2.png",
        "test_many.pair.image=2of2.png",
        "test_many.png",
        "test_style[Ink]~.png",
        "test_style[ink].png",
    ]

    spread.write(TESTS.format(fox="ImageOps.mirror(picture())"))
    result = spread.run()
    result.assert_outcomes(passed=5, failed=1)
    result.stdout.fnmatch_lines(["*unlike the approved picture: mirrored*", "*saved as*.png"])
    assert "stale" not in result.stdout.str()
    assert stored(spread) == first


def test_approval_lists_what_changed_and_leaves_noise_alone(suite):
    suite.write(TESTS.format(fox="picture()"))
    run(suite, "--judge-approve")
    first = stored(suite)
    suite.write(TESTS.format(fox="ImageOps.mirror(picture())").replace("picture(1)", "picture(2)"))
    run(suite, "--judge-approve").stdout.fnmatch_lines(
        [
            "Approved 1 picture; 9 left unchanged",
            "- changed: *test_fox.png (mirrored left to right)",
        ]
    )
    assert [name for name, content in stored(suite).items() if content != first[name]] == [
        "test_fox.png"
    ]
    run(suite).assert_outcomes(passed=6)


def test_another_size_is_a_change(suite):
    source = "def test_fox(assert_looks_like): assert_looks_like(picture().resize(({0}, {0})))"
    suite.write(source.format(96))
    run(suite, "--judge-approve")
    suite.write(source.format(48))
    run(suite).stdout.fnmatch_lines(["*BadImage*approved picture: its size is 48x48, not 96x96"])
    run(suite, "--judge-approve").stdout.fnmatch_lines(["- changed: *(its size is 48x48, not*"])


def test_an_approved_picture_keeps_its_alpha_or_its_lack_of_one(suite, monkeypatch):
    suite.write("""
        def test_logo(assert_looks_like):
            logo = picture().convert("RGBA")
            logo.paste((255, 255, 255, int(os.environ["ALPHA"])), (0, 0, 48, 12))
            assert_looks_like(logo)
    """)
    for approved, other, story in (("0", "255", "is lost"), ("255", "0", "become transparent")):
        monkeypatch.setenv("ALPHA", approved)
        run(suite, "--judge-approve")
        run(suite).assert_outcomes(passed=1)
        monkeypatch.setenv("ALPHA", other)
        run(suite).stdout.fnmatch_lines([f"*BadImage*{story}*", "*try*run with --judge-approve"])


def test_a_marker_s_reference_and_mask_do_not_reach_it(suite):
    source = """
        @pytest.mark.judge(reference=picture(90), mask=picture().convert("L"), keep="subject")
        def test_fox(assert_looks_like): assert_looks_like(picture().rotate({}))
    """
    suite.write(source.format(0))
    run(suite, "--judge-approve").assert_outcomes(passed=1)
    suite.write(source.format(180))
    run(suite).stdout.fnmatch_lines(["*BadImage*approved picture: rotated by 180 degrees"])


def test_nothing_approved_is_red_with_the_command(suite):
    suite.write("def test_fox(assert_looks_like): assert_looks_like(picture())")
    result = run(suite, "--judge-report-only")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        ["*CouldNotJudge*nothing is approved*run: pytest --judge-approve test_it.py::test_fox"]
    )
    assert not (suite.path / "approved").exists()


@pytest.mark.parametrize("flags", [(), ("--judge-report-only",)])
def test_a_broken_image_is_never_approved(suite, flags):
    suite.write("def test_it(assert_looks_like): assert_looks_like([picture(), black()])")
    result = run(suite, "--judge-approve", *flags)
    assert result.ret == (0 if flags else 1)
    assert not (suite.path / "approved").exists()


def test_a_damaged_picture_is_red_and_can_be_replaced(suite):
    suite.write("def test_fox(assert_looks_like): assert_looks_like(picture())")
    (suite.path / "approved" / "test_it").mkdir(parents=True)
    (suite.path / "approved" / "test_it" / "test_fox.png").write_text("<<<<<<< HEAD")
    run(suite).stdout.fnmatch_lines(["*CouldNotJudge*test_fox.png: not an image*"])
    run(suite, "--judge-approve").stdout.fnmatch_lines(["- changed: *could not be compared*"])
    run(suite).assert_outcomes(passed=1)


def test_a_picture_that_cannot_be_stored_fails_the_run(suite):
    suite.write("def test_fox(assert_looks_like): assert_looks_like(picture())")
    (suite.path / "approved").write_text("a file in the way")
    result = run(suite, "--judge-approve")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["FAILED to store *test_fox.png*"])


def test_a_rerun_meets_the_same_picture(suite):
    suite.write("""
        attempts = []
        def test_fox(assert_looks_like):
            assert_looks_like(picture())
            attempts.append(1)
            assert len(attempts) == 2
    """)
    assert run(suite, "--judge-approve", "--reruns=1").ret == 0
    assert list(stored(suite)) == ["test_fox.png"]


def test_only_what_is_certainly_stale_is_reported(spread):
    spread.write("""
        def test_kept(assert_looks_like): assert_looks_like(picture())
        def test_deselected(): ...
        def test_skipped(): pytest.skip()
        def test_failed(): assert False
    """)
    spread.write("def test_elsewhere(): ...", name="test_unrun")
    names = ["kept", "kept.call=2", "deselected", "skipped", "failed", "deleted"]
    files = [f"test_it/test_{name}" for name in names] + ["test_unrun/test_x", "test_gone/test_x"]
    for name in files:
        (spread.path / "approved" / name).parent.mkdir(parents=True, exist_ok=True)
        picture().save(spread.path / "approved" / f"{name}.png")

    def stale(result):
        return re.findall(r"- stale: approved/(.*)\.png", result.stdout.str().replace("\\", "/"))

    certain = ["test_gone/test_x", "test_it/test_deleted", "test_it/test_kept.call=2"]
    assert stale(spread.run("test_it.py", "-k", "not deselected")) == certain
    assert stale(run(spread, "test_it.py::test_kept")) == certain[::2]


def test_a_loop_that_ends_early_is_red_and_another_machines_picture_is_not(suite, monkeypatch):
    suite.write("""
        def test_it(assert_looks_like):
            for n in range(int(os.environ["IMAGES"])):
                assert_looks_like(picture(n), os.environ["GPU"])
    """)
    monkeypatch.setenv("IMAGES", "3")
    for gpu in ("small", "large"):
        monkeypatch.setenv("GPU", gpu)
        run(suite, "--judge-approve")
    assert run(suite).ret == 0
    monkeypatch.setenv("IMAGES", "1")
    result = run(suite)
    assert result.ret == 1
    assert "FAILED: a test made fewer calls" in prose(result)
    assert "large.call=2.png and 1 more" in prose(result)


def test_outside_pytest_it_says_what_to_use():
    with pytest.raises(SettingError, match="reference=path"):
        assert_looks_like(picture())


NAMES = st.lists(st.sampled_from([*"aA1_-.:/*[]~= é\0", "con", "LPT1", "b" * 60])).map("".join)


@given(NAMES, NAMES)
def test_names_are_valid_on_windows_and_distinct(text, more):
    part = file_part(text)
    assert re.fullmatch(r"[\w\[\]~-]{1,69}", part, re.ASCII)
    assert part.lower() not in ("con", "lpt1")
    for other in {text + more, text.swapcase()} - {text}:
        assert file_part(other).lower() != part.lower()
