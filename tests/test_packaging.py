"""The package installs into a new venv, and works away from the checkout."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.tiny_clip import draw

ROOT = Path(__file__).parents[1]
TEST = """
import sys
from pathlib import Path
import pytest_comfyjudge

def test_installed(assert_good_image):
    package = Path(pytest_comfyjudge.__file__).parent
    assert package.is_relative_to(sys.prefix)
    assert (package / "py.typed").exists()
    assert set(assert_good_image("red.png", "a red circle").votes.values()) == {"good"}
"""


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_install(origin, tmp_path, api, tiny_clip, tiny_head, monkeypatch):
    if origin == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
        (requirement,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        requirement = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is no git checkout")

    monkeypatch.delenv("PYTHONPATH", raising=False)
    # The new venv borrows this one's dependencies, which are gigabytes, and nothing else.
    builder = venv.EnvBuilder()
    builder.create(tmp_path / "venv")
    context = builder.ensure_directories(tmp_path / "venv")
    python = context.env_exe
    packages = run(
        python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))", cwd=tmp_path
    )
    Path(packages.strip(), "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed")
    run(python, "-m", "pip", "install", *offline, requirement, cwd=tmp_path)

    monkeypatch.setenv("COMFYJUDGE_CLIP_MODEL", str(tiny_clip))
    monkeypatch.setenv("COMFYJUDGE_AESTHETIC_HEAD", str(tiny_head))
    draw("red", "circle").save(tmp_path / "red.png")
    (tmp_path / "test_it.py").write_text(TEST)
    # Without xdist, which is optional.
    told = run(
        python, "-m", "pytest", "test_it.py", "-pno:xdist", "--judge-html=r.html", cwd=tmp_path
    )
    assert "1 image: 1 good" in told
    command = Path(context.bin_path, "comfyjudge")
    assert "1 good" in run(command, "check", "red.png", "--panel", "screen", cwd=tmp_path)
