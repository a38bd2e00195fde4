"""What a file's project forbids, no entry point does. Another project's settings only forbid."""

import io
import json
from pathlib import Path

import pytest
from PIL import Image

from pytest_comfyjudge import Panel, Video, critique_image_llm
from pytest_comfyjudge.cli import main
from pytest_comfyjudge.pipeline import judging, ledger
from pytest_comfyjudge.testing import ScriptedJudge
from tests.support.fake_api import error
from tests.support.panels import picture, scripted
from tests.support.suites import prose

CHECK = ["check", "--prompt=x", "--panel=llm"]


@pytest.fixture
def projects(tmp_path, monkeypatch):
    """The current folder belongs to no project. It holds `out`, and the project `private`."""
    for number, folder in enumerate(("out", "private/out")):
        (tmp_path / folder).mkdir(parents=True)
        for n in range(4):
            picture(number * 100 + n * 20).save(tmp_path / folder / f"{n}.png")
    monkeypatch.chdir(tmp_path)

    def configure(key="panel = local"):
        (tmp_path / "private" / "pytest.ini").write_text(f"[pytest]\njudge_{key}")

    configure()
    return configure


@pytest.fixture
def three_paid_calls(monkeypatch):
    for module in (ledger, judging):
        monkeypatch.setattr(module, "PAID_CALLS", 3)


@pytest.mark.parametrize(
    "key",
    [
        "skip_llm = true",
        "panel = local",
        "llm_server = http://127.0.0.1:1",
        "max_llm_calls = 0",
        "skip_llm = perhaps",
    ],
)
def test_checking_the_parent_folder_uploads_only_the_other_files(api, projects, capsys, key):
    projects(key)
    assert main([*CHECK, ".", "--json=-"]) == 3
    results = json.loads(capsys.readouterr().out)["results"]
    assert {r["image"].startswith("private"): r["votes"]["llm"] for r in results} == {
        True: "skipped",
        False: "good",
    }
    assert len(api.requests) == 4


def test_a_link_leads_neither_in_nor_out(api, projects, tmp_path):
    (tmp_path / "in.png").symlink_to("private/out/0.png")
    (tmp_path / "linked").symlink_to("private/out")
    (tmp_path / "private" / "link.png").symlink_to("../out/0.png")
    for path in ("in.png", "linked", "private/link.png", "out/../private/out/1.png"):
        assert main([*CHECK, path]) == 3
    assert not api.requests


def test_a_reference_or_a_mask_is_a_file_that_would_be_sent(api, projects):
    main([*CHECK, "out/0.png", "--reference=private/out/0.png"])
    Image.linear_gradient("L").resize((48, 48)).save("private/mask.png")
    main([*CHECK, "out/0.png", "--reference=out/1.png", "--mask=private/mask.png"])
    assert not api.requests


def test_python_from_another_folder(api, projects, tmp_path):
    (tmp_path / "private" / "out" / "tox.ini").write_text("[pytest]\n")
    path = "private/out/0.png"
    with Image.open(path) as opened, open(path, "rb") as file:  # noqa: PTH123
        for image in (path, opened, file):
            assert "judge_panel in private" in Panel(panel="llm")(image, "x").error
    assert "not uploaded" in critique_image_llm(path, "x")["error"]
    assert not api.requests
    assert Panel(panel="llm")(io.BytesIO((tmp_path / "out/0.png").read_bytes()), "x")


def test_the_fallback_votes_on_a_file_that_stays_at_home(api, projects):
    panel = scripted(llm=None, extra=[ScriptedJudge(n, "good") for n in ("quality", "match")])
    private, other = panel.each(["private/out/0.png", "out/0.png"], "x")
    assert (bool(private), private.stand_ins) == (True, ("quality", "match"))
    assert (other.votes["llm"], len(api.requests)) == ("good", 1)


def test_pytest_from_one_folder_up_keeps_a_projects_own_images_at_home(api, pytester):
    pytester.makefile(".ini", **{"private/pytest": "[pytest]\njudge_panel = local"})
    test = """
        from PIL import Image
        def test_it(judge):
            assert not judge(Image.radial_gradient("L"), "x", panel="llm").ok
    """
    pytester.makepyfile(**{"private/test_a": test})
    pytester.runpytest().assert_outcomes(passed=1)
    assert not api.requests


def test_another_projects_panel_does_not_replace_the_runs(api, projects, monkeypatch):
    projects("panel = screen")
    monkeypatch.setenv("COMFYJUDGE_CLIP_MODEL", "missing")
    main(["check", "out", "private/out", "--prompt=x"])
    assert len(api.requests) == 4


@pytest.mark.usefixtures("three_paid_calls")
def test_another_projects_cap_can_only_be_lower(api, projects):
    projects("max_llm_calls = 5000")
    assert main([*CHECK, "private/out"]) == 2
    assert not api.requests
    projects("max_llm_calls = 2")
    assert main([*CHECK, "private/out", "out", "--max-llm-calls=50"]) == 3
    assert len(api.requests) == 2 + 4


@pytest.mark.usefixtures("three_paid_calls")
@pytest.mark.parametrize(
    "call",
    [
        "Panel(max_llm_calls=1)(image, 'x')",
        "judge(image, 'x', max_llm_calls=1000)",
        "judge_image(image, 'x', max_llm_calls=1000)",
    ],
)
@pytest.mark.parametrize(("flags", "calls"), [([], 3), (["--judge-max-llm-calls=5"], 5)])
def test_only_the_whole_runs_cap_lifts_the_limit(api, pytester, call, flags, calls):
    pytester.makepyfile(f"""
        import pytest
        from PIL import Image
        from pytest_comfyjudge import Panel, judge_image

        @pytest.mark.judge(max_llm_calls=1000)
        @pytest.mark.parametrize("n", range(7))
        def test_it(judge, n):
            image = Image.radial_gradient("L").resize((50 + n, 50))
            {call}
    """)
    pytester.runpytest("--judge-panel=llm", *flags).assert_outcomes(passed=7)
    assert len(api.requests) == calls


def test_a_cache_that_cannot_be_written_is_announced(api, projects, pytester):
    pytester.makefile("", **{".pytest_cache/d": "in the way"})
    pytester.makepyfile("""
        from PIL import Image
        def test_it(judge):
            assert judge(Image.radial_gradient("L"), "x", panel="llm")
    """)
    assert "the next run pays for the critic's answers again" in prose(pytester.runpytest())


@pytest.mark.parametrize("variable", ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"])
def test_a_refused_key_names_the_variable_that_held_it(api, monkeypatch, variable):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv(variable, "a-secret-that-is-wrong")
    api.answers = [error(401)]
    assert f"check {variable}" in Panel(panel="llm")(picture(), "x").error


def test_a_clip_as_a_reference_counts_with_all_its_files(api, projects):
    clip = Video(["out/0.png", "private/out/0.png"])
    verdict = Panel(panel="llm")(Video(["out/1.png", "out/2.png"]), "x", reference=clip)
    assert "not uploaded" in verdict.details["llm"]["error"]
    assert not api.requests


def test_a_settings_file_that_says_nothing_leaves_its_projects_ban(api, projects, monkeypatch):
    monkeypatch.chdir("private/out")
    Path("pytest.ini").write_text("[pytest]")
    main(["check", "0.png", "--prompt=x"])
    assert not api.requests


def test_a_child_in_another_project_does_not_take_that_for_its_own(api, pytester):
    pytester.makefile(".ini", **{"private/pytest": "[pytest]\njudge_panel = local"})
    picture().save(pytester.path / "private" / "a.png")
    pytester.makepyfile("""
        import subprocess, sys
        def test_it():
            command = [sys.executable, "-m", "pytest_comfyjudge", "check", "a.png", "--prompt=x"]
            assert subprocess.run(command, cwd="private").returncode == 3
    """)
    pytester.runpytest("--judge-panel=llm").assert_outcomes(passed=1)
    assert not api.requests


@pytest.mark.parametrize("change", ["delenv(NAME)", "setenv(NAME, '50')"])
def test_a_tests_variable_cannot_raise_or_remove_the_cap(api, pytester, monkeypatch, change):
    monkeypatch.setenv("COMFYJUDGE_MAX_LLM_CALLS", "2")
    pytester.makepyfile(f"""
        from PIL import Image
        NAME = "COMFYJUDGE_MAX_LLM_CALLS"
        def test_it(judge, monkeypatch):
            monkeypatch.{change}
            judge.each([Image.radial_gradient("L").resize((50 + n, 50)) for n in range(5)], "x")
    """)
    pytester.runpytest("--judge-panel=llm").assert_outcomes(passed=1)
    assert len(api.requests) == 2
