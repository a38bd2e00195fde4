"""The tree installs into a new venv, works away from the checkout, and replaces nobody's torch."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.tiny_clip import draw

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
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


def files(package):
    found = (path for path in package.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(package): path.read_bytes() for path in found if path.is_file()}


@pytest.fixture
def new(tmp_path, monkeypatch):
    """An empty venv: its programs and its packages."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(folder := tmp_path / "venv", symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
    return Path(paths["scripts"]), Path(paths["purelib"])


def test_install(new, tmp_path, api, tiny_clip, tiny_head, monkeypatch):
    programs, packages = new
    python = programs / "python"
    # pip builds the wheel from this archive, so both are tested.
    run(sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", tmp_path, cwd=ROOT)
    # The new venv borrows this one's dependencies, which are gigabytes, and nothing else.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed")
    run(python, "-m", "pip", "install", *offline, *tmp_path.glob("*.tar.gz"), cwd=tmp_path)
    assert files(packages / "pytest_comfyjudge") == files(ROOT / "pytest_comfyjudge")

    monkeypatch.setenv("COMFYJUDGE_CLIP_MODEL", str(tiny_clip))
    monkeypatch.setenv("COMFYJUDGE_AESTHETIC_HEAD", str(tiny_head))
    draw("red", "circle").save(tmp_path / "red.png")
    (tmp_path / "test_it.py").write_text(TEST)
    # Without xdist, which is optional.
    told = run(
        python, "-m", "pytest", "test_it.py", "-pno:xdist", "--judge-html=r.html", cwd=tmp_path
    )
    assert "1 image: 1 good" in told
    command = programs / "comfyjudge"
    assert "1 good" in run(command, "check", "red.png", "--panel", "screen", cwd=tmp_path)


def empty_wheel(folder, name, version, *requirements):
    stem = f"{name.replace('-', '_')}-{version}"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Requires-Dist: {each}" for each in requirements]
    with zipfile.ZipFile(path := folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(lines))
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return path


@pytest.mark.skipif(os.name == "nt" or not shutil.which("grep"), reason="it is a line for sh")
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("2.5.1+cu121", ["torch-2.5.1+cu121"]),
        ("2.6.0+cu124", ["pytest_comfyjudge-1", "torch-2.6.0+cu124", "torchvision-0.21.0"]),
        (None, ["pytest_comfyjudge-1", "torch-2.14.1", "torchvision-0.29.1"]),
    ],
    ids=["too old, so it fails", "with no torchvision", "none"],
)
def test_the_install_line_keeps_an_installed_torch(new, tmp_path, before, after):
    """The real pip and our real ranges, on an index of empty wheels."""
    programs, packages = new
    (index := tmp_path / "index").mkdir()
    for torch, vision in {"2.5.1": "0.20.1", "2.6.0": "0.21.0", "2.14.1": "0.29.1"}.items():
        empty_wheel(index, "torch", torch)
        empty_wheel(index, "torchvision", vision, f"torch=={torch}")
    ranges = [each for each in PROJECT["dependencies"] if Requirement(each).name[:5] == "torch"]
    empty_wheel(index, PROJECT["name"], "1", *ranges)
    if before:
        zipfile.ZipFile(empty_wheel(tmp_path, "torch", before)).extractall(packages)
    page = (ROOT / "docs" / "models.md").read_text("utf-8")
    (line,) = re.findall(r"^pip install .*\$\(.*", page, re.MULTILINE)
    pip = f'pip() {{ "{sys.executable}" -m pip --python "{programs}/python" "$@"; }}'
    variables = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(index)}
    done = subprocess.run(
        ["sh", "-c", f"{pip}; {line.replace('.[', PROJECT['name'] + '[')}"],
        env={"PATH": os.environ["PATH"], **variables},
        capture_output=True,
        text=True,
    )
    assert sorted(path.stem for path in packages.glob("*.dist-info")) == after, done.stderr
    assert ("conflicting dependencies" in done.stderr) == bool(done.returncode) == (len(after) == 1)
