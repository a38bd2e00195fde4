import os
from pathlib import Path

import pytest
from hypothesis import settings

from pytest_comfyjudge import run
from pytest_comfyjudge.pipeline.ledger import WHOLE_RUN

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

TEST_DATA = os.environ.get("COMFYJUDGE_TEST_DATA")
TEST_DATA = TEST_DATA and Path(TEST_DATA).resolve()
SCRUBBED = ("ANTHROPIC_", "COMFYJUDGE_", "COMFYUI_", "AWS_", "GITHUB_", "CI_", "HF_", "XDG_")


@pytest.fixture(autouse=True)
def isolated(request, monkeypatch, tmp_path_factory):
    """Keep credentials, proxies, the user's folders and the model hub away from every test."""
    if request.node.get_closest_marker("live"):
        yield
        return
    for name in list(os.environ):
        if name.startswith(SCRUBBED) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    # Most of a child pytest's time would go on compiling the same modules again.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    # The code under test must not report to the very run that is testing it.
    outer, run.running[:] = run.running[:], []
    monkeypatch.setattr("pytest_comfyjudge.comfyui.hosting.runs", [])
    monkeypatch.setattr("pytest_comfyjudge.api._process", run.Run(WHOLE_RUN))
    monkeypatch.setattr("pytest_comfyjudge.core.capture.suspenders", [])
    # Nothing listens on this loopback port, so a test that forgets its server reaches no API.
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")
    yield
    run.running[:] = outer


@pytest.fixture
def pytester(pytester, monkeypatch):
    """Other packages' plugins would take a quarter of each child's time."""
    unused = ("anyio", "huggingface_hub", "hypothesispytest", "platformdirs")
    monkeypatch.setenv("PYTEST_ADDOPTS", " ".join(f"-p no:{name}" for name in unused))
    return pytester


@pytest.fixture(scope="session")
def data():
    """The folder of outside test files, which are not part of the project."""
    if not TEST_DATA:
        pytest.skip("COMFYJUDGE_TEST_DATA does not name the folder of outside test files")
    return TEST_DATA
