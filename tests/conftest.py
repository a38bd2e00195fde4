import os
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest
from _pytest.pytester import SysModulesSnapshot
from huggingface_hub import constants as hub
from hypothesis import settings

from pytest_comfyjudge import run
from pytest_comfyjudge.pipeline.registry import CHECKS

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

TEST_DATA = os.environ.get("COMFYJUDGE_TEST_DATA")
TEST_DATA = TEST_DATA and Path(TEST_DATA).resolve()
SCRUBBED = ("ANTHROPIC_", "COMFYJUDGE_", "COMFYUI_", "AWS_", "GITHUB_", "CI_", "HF_", "XDG_")
SCRUBBED += ("HUGGINGFACE_", "HUGGING_FACE_", "TRANSFORMERS_", "OPENAI_", "PYTEST_XDIST_WORKER")
LIBRARIES = (*map(sysconfig.get_path, ("purelib", "platlib")), str(Path(__file__).parent))
REAL_MODELS = {}


def isolate(monkeypatch, home):
    """Keep credentials, proxies, the user's folders and the model hub away."""
    for name in list(os.environ):
        if name.startswith(SCRUBBED) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(home))
    # Children read the variable. The hub's client in this process has read its own already.
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(hub, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(hub, "HF_HUB_CACHE", str(home / "hub"))
    # Most of a child pytest's time would go on compiling the same modules again.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    # Nothing listens on this loopback port, so a test that forgets its server reaches no API.
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    """Apart, since pytest lists all its numbered folders to make one more."""
    return tmp_path_factory.mktemp("homes")


@pytest.fixture(scope="session", autouse=True)
def isolated_fixtures(pytestconfig, homes):
    """Fixtures that outlive a test are set up before `isolated`."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        if not pytestconfig.getoption("live"):
            isolate(monkeypatch, homes)
        yield


@pytest.fixture(autouse=True)
def isolated(request, monkeypatch, homes):
    if request.node.get_closest_marker("live"):
        # No other test finds these loaded, and no other test's failure to download is remembered.
        monkeypatch.setattr("pytest_comfyjudge.models.handle._shared", REAL_MODELS)
        yield
        return
    isolate(monkeypatch, Path(tempfile.mkdtemp(dir=homes)))
    # `defects` runs unasked, and its model is not here. Only its own tests want to hear of that.
    if "real_defects" not in request.fixturenames:
        monkeypatch.delitem(CHECKS, "defects", raising=False)
    # The code under test must not report to the very run that is testing it.
    outer, run.Run._active[:] = run.Run._active[:], []
    monkeypatch.setattr("pytest_comfyjudge.comfyui.hosting.runs", [])
    run.Run.of_the_functions.cache_clear()
    monkeypatch.setattr("pytest_comfyjudge.core.capture.suspenders", [])
    yield
    run.Run._active[:] = outer


def is_library(name):
    package = name.partition(".")[0]
    if package in sys.stdlib_module_names or package == "pytest_comfyjudge":
        return True
    module = sys.modules.get(name if package == "tests" else package)  # A suite may have its own.
    place = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), "")
    return place.startswith(LIBRARIES)


@pytest.fixture
def pytester(monkeypatch, request):
    # pytester forgets what a run imported. That is slow for a library, and fatal for torch.
    snapshot = "_pytest.pytester.SysModulesSnapshot"
    monkeypatch.setattr(snapshot, lambda preserve: SysModulesSnapshot(is_library))
    pytester = request.getfixturevalue("pytester")
    # Other packages' plugins would take a quarter of each run's time.
    unused = ("anyio", "huggingface_hub", "hypothesispytest", "platformdirs")
    monkeypatch.setenv("PYTEST_ADDOPTS", " ".join(f"-p no:{name}" for name in unused))
    return pytester


@pytest.fixture(scope="session")
def data():
    """The folder of outside test files, which are not part of the project."""
    if not TEST_DATA:
        pytest.skip("COMFYJUDGE_TEST_DATA does not name the folder of outside test files")
    return TEST_DATA


@pytest.fixture(scope="session")
def variables(tiny_clip, tiny_head, tiny_siglip, tiny_quality_head, tiny_vlm, tiny_dino):
    """The small models know no lions, so `match` is given no say."""
    return {
        "CLIP_MODEL": tiny_clip,
        "AESTHETIC_HEAD": tiny_head,
        "SIGLIP_MODEL": tiny_siglip,
        "QUALITY_HEAD": tiny_quality_head,
        "MATCH_MODEL": tiny_vlm,
        "MATCH_THRESHOLD": 0,
        "DINO_MODEL": tiny_dino,
        "CACHE_DIR": tiny_clip.parent / "manual",
    }
