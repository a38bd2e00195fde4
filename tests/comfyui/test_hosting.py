"""`comfyui_dir`, on a checkout that stands in for ComfyUI's."""

import json
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from pytest_comfyjudge import ComfyUI, SettingError, WorkflowError
from pytest_comfyjudge.cli import main
from pytest_comfyjudge.comfyui import hosting
from pytest_comfyjudge.settings.table import DEFAULTS
from tests.support.fake_checkout import FakeCheckout
from tests.support.fake_comfyui import node, text_to_image

NODES = "NODE_CLASS_MAPPINGS = {}\n"


@pytest.fixture
def checkout(tmp_path_factory, server):
    yield FakeCheckout(tmp_path_factory.mktemp("checkout"), server)
    for run in hosting.runs:
        run.stop()


@pytest.fixture
def project(pytester, warm_workers):
    for name in ("one", "two"):
        (pytester.path / f"test_{name}.workflow.json").write_text(json.dumps(text_to_image()))
    return pytester


def run(project, checkout, *more):
    flags = f"--judge-comfyui-dir={checkout.path}", "--judge-panel=screen"
    return project.runpytest_inprocess(*flags, *more)


def is_gone(start):
    return not psutil.pid_exists(start["pid"]) and not Path(start["output_directory"]).exists()


def files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.parametrize("more", [[], ["-n", "2"]])
def test_it_starts_once_with_the_pack_and_leaves_nothing(project, checkout, tmp_path, more):
    loaded = tmp_path / "loaded"
    project.makepyfile(__init__=NODES + f"open({str(loaded)!r}, 'a').write('once')")
    (checkout.path / "input" / "example.png").touch()
    before = files(checkout.path)
    run(project, checkout, *more).assert_outcomes(passed=2)
    (start,) = checkout.starts
    assert (start["listen"], start["inputs"]) == ("127.0.0.1", ["example.png"])
    assert loaded.read_text() == "once"
    assert is_gone(start)
    assert files(checkout.path) == before


def test_a_pack_that_is_installed_there_loads_once(project, checkout, tmp_path):
    loaded = tmp_path / "loaded"
    project.makepyfile(__init__=NODES + f"open({str(loaded)!r}, 'a').write('once')")
    (checkout.path / "custom_nodes" / "mine").symlink_to(project.path)
    run(project, checkout).assert_outcomes(passed=2)
    assert loaded.read_text() == "once"


def test_a_run_with_no_job_starts_nothing(pytester, checkout):
    pytester.makepyfile("def test_it(): pass")
    run(pytester, checkout).assert_outcomes(passed=1)
    assert checkout.starts == []


def test_a_pack_that_fails_to_import_fails_every_job_with_the_log(project, checkout):
    project.makepyfile(__init__=NODES + "import no_such_module")
    result = run(project, checkout)
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(["*could not import the node pack*", "*| *'no_such_module'"])
    (start,) = checkout.starts
    assert is_gone(start)


def test_another_pack_that_fails_is_not_our_trouble(project, checkout):
    project.makepyfile(__init__=NODES)
    (checkout.path / "custom_nodes" / "theirs").mkdir()
    run(project, checkout).assert_outcomes(passed=2)


def test_a_death_at_the_start_shows_the_log_as_text(checkout):
    checkout.first_run("sys.exit('::error::no such flag')")
    with pytest.raises(WorkflowError, match=r"(?s)as it started, with status 1.*\| ::error::no"):
        ComfyUI(comfyui_dir=checkout.path).run(text_to_image())


def test_a_death_in_a_job_shows_the_log(checkout):
    with pytest.raises(WorkflowError, match=r"(?s)during the run.*memory.*its last words"):
        ComfyUI(comfyui_dir=checkout.path).run(text_to_image() | {"9": node("RunsOutOfMemory")})


def test_one_that_never_listens_is_stopped(checkout):
    checkout.first_run("threading.Event().wait()")
    with pytest.raises(WorkflowError, match=r"not ready after 0\.3 s"):
        ComfyUI(comfyui_dir=checkout.path, queue_timeout=0.3).run(text_to_image())
    assert all(map(is_gone, checkout.starts))


def test_with_no_gpu_it_starts_again_on_the_cpu(checkout):
    checkout.first_run("assert '--cpu' in sys.argv, 'Torch not compiled with CUDA enabled'")
    assert len(ComfyUI(comfyui_dir=checkout.path).run(text_to_image())) == 1
    assert ["--cpu" in start["argv"] for start in checkout.starts] == [False, True]


def test_a_folder_that_is_no_checkout(tmp_path):
    with pytest.raises(WorkflowError, match=r"has no main\.py"):
        ComfyUI(comfyui_dir=tmp_path).run(text_to_image())


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in Python is a shell script")
@pytest.mark.parametrize("place", [".venv", "venv", "../venv"])
def test_it_runs_in_its_own_python(checkout, place):
    python = checkout.path / place / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@" --its-own\n')
    python.chmod(0o755)
    ComfyUI(comfyui_dir=checkout.path).run(text_to_image())
    assert "--its-own" in checkout.starts[0]["argv"]


@pytest.mark.parametrize("command", ["run", "improve"])
def test_the_commands(project, checkout, command):
    flags = [f"--comfyui-dir={checkout.path}", "--comfyui-args=--lowvram", "--panel=screen"]
    assert main([command, "test_one.workflow.json", *flags]) == 0
    assert "--lowvram" in checkout.starts[0]["argv"]


def test_the_projects_setting_binds_a_plain_client(project, checkout):
    project.makeini(f"[pytest]\njudge_comfyui_dir = {checkout.path}")
    for _ in range(2):
        assert len(ComfyUI().run(text_to_image())) == 1
    assert len(checkout.starts) == 1


def test_a_plain_client_in_a_test_shares_the_runs_server(project, checkout):
    test = "def test_it(): assert ComfyUI().run('test_one.workflow.json')"
    project.makepyfile(f"from pytest_comfyjudge import ComfyUI\n{test}")
    run(project, checkout).assert_outcomes(passed=3)
    assert len(checkout.starts) == 1


def test_the_nearer_of_server_and_checkout_wins(checkout, server):
    by_folder = DEFAULTS.updated({"comfyui_dir": checkout.path})
    assert by_folder.updated({"server": server.url}).comfyui_dir is None
    assert not DEFAULTS.updated({"server": server.url}).updated({"comfyui_dir": "."}).server
    with pytest.raises(SettingError, match="give one of them"):
        DEFAULTS.updated({"server": server.url, "comfyui_dir": checkout.path})


def test_it_is_stopped_even_if_its_caller_is_killed(project, checkout):
    code = (
        "import os, sys; from pytest_comfyjudge import ComfyUI;"
        "ComfyUI(comfyui_dir=sys.argv[1]).run('test_one.workflow.json'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", code, checkout.path]).returncode == 9
    (start,), deadline = checkout.starts, time.monotonic() + 30
    while not is_gone(start) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert is_gone(start)
