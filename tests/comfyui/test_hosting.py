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
from pytest_comfyjudge.comfyui.installs import split_arguments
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
    assert (start["listen"], start["inputs"]) == ("127.0.0.1", [])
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


def naming(*texts):
    """A graph that also has these texts, on a node that nothing runs."""
    return text_to_image() | {"9": node("EmptyImage", **{f"n{n}": t for n, t in enumerate(texts)})}


def copied(start):
    folder = Path(start["input_directory"])
    assert not any(path.is_symlink() for path in folder.rglob("*"))
    return {p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()}


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def test_only_the_inputs_that_a_graph_names_are_copied(checkout):
    named = {"a b.png", "clipspace/mask.png", "frames/1.png", "frames/2.png", "clip.mp4", "x1.png"}
    put(checkout.path / "input", "unused.png", *named)
    graph = naming("a b.png", "clipspace/mask.png [input]", "frames", "input/clip.mp4", ["8", 0])
    graph["8"] = node("StringConcatenate", string_a="x", string_b="1.png", delimiter="")
    graph["7"]["inputs"] |= {"a": ".", "b": "../main.py", "c": str(checkout.path), "d": "x" * 9999}
    checkout._server.types["StringConcatenate"] = {"output_node": False}
    ComfyUI(comfyui_dir=checkout.path).run(graph)
    assert copied(checkout.starts[0]) == named


def test_a_node_that_saves_over_its_input_changes_only_that_jobs_copy(checkout):
    put(checkout.path / "input", "cat.png")
    client = ComfyUI(comfyui_dir=checkout.path)
    client.run(naming("cat.png"))
    copy = Path(checkout.starts[0]["input_directory"], "cat.png")
    copy.write_text("painted over")
    assert (checkout.path / "input" / "cat.png").read_text() == "cat.png"
    client.run(naming("cat.png"))
    assert copy.read_text() == "cat.png"


def test_a_workers_job_gets_its_inputs(project, checkout):
    put(checkout.path / "input", "cat.png")
    project.makepyfile(
        "import json, pathlib\n"
        "def test_it(comfyui):\n"
        f"    comfyui.run({naming('cat.png')!r})\n"
        f"    start = json.loads(pathlib.Path({str(checkout._starts)!r}).read_text())\n"
        "    assert pathlib.Path(start['input_directory'], 'cat.png').is_file()"
    )
    run(project, checkout, "-n", "1").assert_outcomes(passed=3)


@pytest.fixture
def desktop(tmp_path, monkeypatch):
    """The folder of Comfy Desktop's own settings."""
    for name in ("user_data_path", "user_config_path"):
        monkeypatch.setattr(f"platformdirs.{name}", lambda app, **_: tmp_path / app)
    put(tmp_path / "Comfy Desktop", "shared_model_paths.yaml")
    (tmp_path / "Comfy Desktop" / "shared_model_paths.yaml").write_text("{}")
    return tmp_path / "Comfy Desktop"


def test_comfy_desktops_shared_models_and_inputs(desktop, checkout, server, tmp_path):
    install = FakeCheckout(tmp_path / "ComfyUI-Installs" / "Main", server)
    put(tmp_path / "ComfyUI-Shared" / "input", "cat.png")
    ComfyUI(comfyui_dir=install.path.parent).run(naming("cat.png"))
    assert install.starts[0]["extra_model_paths_config"] == str(desktop / "shared_model_paths.yaml")
    assert copied(install.starts[0]) == {"cat.png"}
    ComfyUI(comfyui_dir=checkout.path).run(text_to_image())
    assert checkout.starts[0]["extra_model_paths_config"] is None, "this one is not Desktop's"


def test_an_install_that_comfy_desktop_migrated(desktop, checkout, tmp_path):
    put(base := tmp_path / "Old ComfyUI", "input/cat.png")
    record = {"installPath": str(checkout.path.parent), "adoptedBaseDir": str(base)}
    (desktop / "installations.json").write_text(json.dumps([{"sourceId": "cloud"}, record]))
    ComfyUI(comfyui_dir=checkout.path).run(naming("cat.png"))
    [start] = checkout.starts
    assert start["argv"][start["argv"].index("--base-directory") + 1] == str(base)
    assert start["extra_model_paths_config"] == str(desktop / "shared_model_paths.yaml")
    assert copied(start) == {"cat.png"}


@pytest.mark.parametrize(
    ("text", "windows", "words"),
    [
        (r'--a "C:\My Models\x.yaml" --b', True, ["--a", r"C:\My Models\x.yaml", "--b"]),
        (r"""--a="D:\a b\" C:\O'Neil\#1""", True, ["--a=D:\\a b\\", r"C:\O'Neil\#1"]),
        (r"--a 'my models' b\ c", False, ["--a", "my models", "b c"]),
    ],
)
def test_arguments_are_split_as_the_systems_shell_would(text, windows, words):
    assert split_arguments(text, windows) == words


def test_arguments_with_an_open_quote(checkout, monkeypatch):
    monkeypatch.setenv("COMFYJUDGE_COMFYUI_ARGS", '--a "b')
    with pytest.raises(WorkflowError, match="No closing quotation"):
        ComfyUI(comfyui_dir=checkout.path).run(text_to_image())
