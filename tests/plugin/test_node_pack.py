"""A custom-node repository, whose root `__init__.py` can be imported only inside ComfyUI."""

import sys

import pytest

from pytest_comfyjudge.comfyui.hosting import find_node_pack
from tests.support.suites import prose

HOOK = """
import pytest
from pytest_comfyjudge import Opinion

class House:
    name = "house"
    def judge(self, image, prompt):
        return Opinion("bad", 1.0, ["not our house style"])

def pytest_comfyjudge_judges():
    return [House()]

@pytest.fixture
def one():
    return 1
"""
TEST = """
from PIL import Image

def test_it(judge, one):
    verdict = judge(Image.linear_gradient("L"), "a ramp", panel="house")
    assert verdict.verdict == "bad" and "house" in str(verdict.reasons)
"""
SETTINGS = "[tool.pytest.ini_options]\njudge_skip_llm = true\n"
OLD_RECIPE = SETTINGS + 'testpaths = ["tests"]\naddopts = "--confcutdir=tests"\n'
PACKAGED = {"pyproject.toml": SETTINGS, "tests/__init__.py": ""}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.fixture(params=["my-nodes", "my_nodes"])
def pack(pytester, monkeypatch, request):
    """pytest imports a folder differently if its name could be a module's."""
    files = {"__init__.py": "import comfy.model_management", "conftest.py": HOOK}
    root = write(pytester.path / request.param, files | {"tests/test_it.py": TEST})
    monkeypatch.chdir(root)
    monkeypatch.delitem(sys.modules, "tests")  # Ours would hide the pack's.
    return root


@pytest.mark.parametrize(
    ("files", "folder", "arguments"),
    [
        (PACKAGED, ".", []),
        (PACKAGED, ".", ["--import-mode=importlib"]),
        ({}, "tests", ["test_it.py::test_it"]),
        ({}, "..", ["{pack}/tests"]),
        (PACKAGED, "..", []),
    ],
)
def test_hook_loads_from_any_folder(pack, pytester, monkeypatch, files, folder, arguments):
    monkeypatch.chdir(write(pack, files) / folder)
    result = pytester.runpytest_inprocess(*(each.format(pack=pack) for each in arguments))
    result.assert_outcomes(passed=1)


@pytest.mark.parametrize("init", ["import comfy", "import a_module_that_only_comfyui_has"])
def test_confcutdir_keeps_the_hook_and_the_settings(pack, pytester, init):
    checked = TEST + "    assert judge.settings.skip_llm"
    write(pack, {"pyproject.toml": OLD_RECIPE, "__init__.py": init, "tests/test_it.py": checked})
    pytester.runpytest_inprocess().assert_outcomes(passed=1)


def test_confcutdir_is_obeyed_where_it_loses_no_hook_of_ours(pytester):
    files = {"conftest.py": "raise RuntimeError", "tests/test_it.py": "def test_it(): pass"}
    write(pytester.path, files | {"pyproject.toml": OLD_RECIPE})
    pytester.runpytest_inprocess().assert_outcomes(passed=1)


def test_a_nearer_ini_file_keeps_the_hook_and_names_the_lost_settings(pack, pytester):
    write(pack, {"pyproject.toml": SETTINGS, "tests/pytest.ini": "[pytest]"})
    result = pytester.runpytest_inprocess("tests")
    result.assert_outcomes(passed=1)
    assert "NOT APPLIED: judge_skip_llm in" in prose(result)


def test_tests_beside_the_init_file_run_with_rewritten_assertions(pack, pytester):
    write(pack, {"test_root.py": "def test_sum(one):\n    assert one + 1 == 3"})
    result = pytester.runpytest_inprocess()
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["E * assert (1 + 1) == 3"])


def test_a_test_that_imports_the_pack_gets_the_real_one(pytester):
    test = "def test_it():\n    import my_nodes"
    files = {"__init__.py": "import comfy", "conftest.py": "", "tests/test_it.py": test}
    result = pytester.runpytest_inprocess(write(pytester.path / "my_nodes", files))
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E * No module named 'comfy'"])


def test_a_broken_conftest_is_reported_as_pytest_does(pack, pytester):
    write(pack, {"conftest.py": "import no_such_module"})
    result = pytester.runpytest_inprocess()
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["ImportError while loading conftest*", "E*no_such_module*"])


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ({"__init__.py": "from .nodes import NODE_CLASS_MAPPINGS"}, True),
        ({"__init__.py": "async def comfy_entrypoint(): ..."}, True),
        ({"__init__.py": "from .py.all import *", "py/all.py": "NODE_CLASS_MAPPINGS = {}"}, True),
        ({"__init__.py": "", "pyproject.toml": "[tool.comfy]"}, True),
        ({"__init__.py": "import comfyui_client"}, False),
        ({"nodes.py": "NODE_CLASS_MAPPINGS = {}"}, False),
    ],
)
def test_what_is_a_node_pack(tmp_path, files, found):
    write(tmp_path, files | {"tests/__init__.py": "", ".git": ""})
    assert find_node_pack(tmp_path / "tests") == (tmp_path if found else None)
