"""No upload that the project forbids, and no bill or lost file by surprise."""

import errno
import json

import pytest

from pytest_comfyjudge import Panel, SettingError, Voter, critique_image_llm, judge_image
from pytest_comfyjudge.cli import main
from pytest_comfyjudge.pipeline import judging, ledger
from pytest_comfyjudge.pipeline.cache import Cache
from pytest_comfyjudge.settings.table import DEFAULTS
from tests.support.fake_api import completion
from tests.support.panels import picture

PROJECTS = {
    "pyproject.toml": '[tool.pytest.ini_options]\njudge_panel = "screen"',
    "pytest.toml": '[pytest]\njudge_panel = "screen"',
    "pytest.ini": "\ufeff[pytest]\r\naddopts = -q --judge-panel=screen",
    "tox.ini": "[pytest]\njudge_panel = llm\njudge_skip_llm = true",
    "setup.cfg": "[tool:pytest]\njudge_panel = llm\njudge_max_llm_calls = 0",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "out").mkdir()
    for n in range(5):
        picture(n * 40).save(tmp_path / "out" / f"{n}.png")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def three_paid_calls(monkeypatch):
    for module in (ledger, judging):
        monkeypatch.setattr(module, "PAID_CALLS", 3)


@pytest.mark.parametrize("name", PROJECTS)
def test_a_projects_settings_bind_every_entry_point(api, folder, monkeypatch, name):
    (folder / name).write_bytes(PROJECTS[name].encode())
    monkeypatch.chdir(folder / "out")
    main(["check", ".", "--prompt=x"])
    assert Panel()("0.png", "x").voters == []
    assert judge_image("0.png", "x")["votes"]["llm"] != "good"
    monkeypatch.chdir(folder.parent)
    main(["check", str(folder / "out"), "--prompt=x"])
    assert not api.requests


def test_a_flag_outranks_the_project(api, folder):
    (folder / "pytest.toml").write_text(PROJECTS["pytest.toml"])
    assert main(["check", "out/0.png", "--prompt=x", "--panel=llm"]) == 0
    assert len(api.requests) == 1


@pytest.mark.usefixtures("three_paid_calls")
def test_a_known_bill_is_refused_before_the_first_call(api, folder, capsys):
    command = ["check", "out", "--prompt=x", "--panel=llm"]
    assert main(command) == 2
    said = capsys.readouterr().err
    assert "5 paid calls to the critic, an estimated $0.07" in said
    assert "--max-llm-calls 5" in said
    assert not api.requests
    assert main([*command, "--max-llm-calls=5"]) == 0
    assert main(command) == 0, "the cache has every answer"
    assert len(api.requests) == 5


@pytest.mark.usefixtures("three_paid_calls")
def test_single_images_stop_at_the_cap(api):
    panel = Panel(panel="llm")
    with pytest.raises(SettingError, match="paid calls"):
        panel.each([picture(n) for n in range(4)], "x")
    assert [panel(picture(n), "x").ok for n in range(5)] == [True] * 3 + [False] * 2
    assert len(api.requests) == 3


@pytest.mark.usefixtures("three_paid_calls")
def test_the_users_own_server_has_no_cap(api, folder):
    api.answers = [completion()]
    assert main(["check", "out", "--prompt=x", "--panel=llm", "--llm-server", api.url]) == 0
    assert len(api.requests) == 5


def test_a_paid_answer_is_the_last_to_leave_the_cache(tmp_path):
    cache, keys = Cache(tmp_path, 0.1), [f"{n:064x}" for n in range(80)]
    for n, key in enumerate(keys):
        cache.put(key, {"n": n}, paid=n < 10)
    assert all(cache.get(key) for key in keys[:10])
    assert not cache.get(keys[10])


def test_the_default_cache_holds_100_000_images(cli, folder):
    cli("check", "out", "--prompt=x", "--cache-dir=cache", "--panel=aesthetic,clip")
    blocks = sum(file.stat().st_size // 4096 + 1 for file in folder.glob("cache/*/*.json"))
    further = 4  # The critic, the two stand-ins, and SigLIP's vector.
    # Trimming leaves four fifths.
    assert 100_000 * (blocks / 5 + further) * 4096 < 0.8 * DEFAULTS.cache_size * 1e6


def test_a_full_disk_leaves_the_earlier_file(folder, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    command = ["check", "out", "--panel=screen", "--json=results.json"]
    main(command)
    earlier = (folder / "results.json").read_bytes()
    monkeypatch.setattr("os.fsync", full)
    assert main(command) == 2
    assert (folder / "results.json").read_bytes() == earlier
    assert not list(folder.glob("*.partial"))


def test_no_earlier_file_speaks_for_a_command_that_failed(folder):
    files = ["--panel=screen", "--json=results.json", "--html=page.html"]
    assert main(["check", "out", *files]) == 0
    (folder / "empty").mkdir()
    for _ in range(2):
        assert main(["check", "empty", *files]) == 2
    assert "No result" in (folder / "page.html").read_text()
    assert "holds no images" in json.loads((folder / "results.json").read_text())["reason"]
    assert json.loads((folder / "results.json.earlier").read_text())["totals"]["good"] == 5


def test_addopts_adds_to_the_projects_checks(folder):
    (folder / "pytest.ini").write_text("[pytest]\njudge_text = OPEN\naddopts = --judge-text=SALE")
    assert Panel().settings.text == ("OPEN", "SALE")


def test_no_other_way_leads_to_a_critic_that_is_off(api, folder):
    class Remote(Voter):
        name, remote = "remote", True

    (folder / "pytest.ini").write_text("[pytest]\njudge_skip_llm = true")
    assert Panel([Remote()], panel="llm")(picture(), "x").votes["llm"] == "skipped"
    (folder / "pytest.ini").write_text("[pytest]\njudge_panel = local")
    assert "not sent" in critique_image_llm(picture(), "x")["error"]
    assert not api.requests


def test_a_bad_flag_leaves_no_green_report(folder):
    assert main(["check", "out", "--panel=screen", "--json=results.json"]) == 0
    assert main(["check", "out", "--threshold=60", "--json=results.json"]) == 2
    assert "totals" not in json.loads((folder / "results.json").read_text())


def test_a_veto_that_only_pytest_can_honour_hinders_only_judging(folder, capsys):
    (folder / "pytest.ini").write_text("[pytest]\njudge_veto = size\njudge_panel = screen")
    assert main(["doctor"]) == 0
    assert main(["check", "out"]) == 2
    assert "exist only under pytest" in capsys.readouterr().err


def test_a_subfolder_that_was_never_rendered_is_missed(folder, capsys):
    (folder / "out" / "night").mkdir()
    (folder / "out" / "night" / "metadata.csv").write_text("file_name,prompt\nowl.png,an owl\n")
    assert main(["check", "out", "--panel=screen"]) == 3
    assert "owl.png: there is no such image" in capsys.readouterr().out


def test_markdown_to_the_job_summary_is_appended_once_by_each_command(folder, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(page := folder / "summary.md"))
    command = ["check", "out", "--panel=screen", "--label=nightly"]
    assert main(command) == 0
    once = page.read_text().count("nightly")
    assert main([*command, f"--markdown={page}"]) == 0
    assert page.read_text().count("nightly") == 2 * once > 0


def test_an_open_file_can_be_a_reference(folder):
    with (folder / "out" / "0.png").open("rb") as file:
        assert Panel(panel="screen")("out/0.png", reference=file)
