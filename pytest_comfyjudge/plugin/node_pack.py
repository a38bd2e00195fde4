"""Tests in a custom-node repository, with no settings.

Its root `__init__.py` can be imported only inside ComfyUI. pytest would import it to set up the
folder, and again as the parent of `conftest.py` and of `tests/__init__.py`. Neither happens here.
A test that imports the pack by itself still gets the real thing.
"""

import importlib.util
import os
import sys
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

import pytest
from _pytest.config import ConftestImportFailure

from ..comfyui.hosting import find_node_pack, is_node_pack

PACK = pytest.StashKey[Path]()


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    options, here = early_config.known_args_namespace, early_config.invocation_params.dir
    given = (_absolute(here / name.partition("::")[0]) for name in options.file_or_dir)
    starts = [*filter(os.path.exists, given), here, early_config.rootpath]
    pack = next(filter(None, map(find_node_pack, starts)), None)
    root = pack or early_config.rootpath
    conftest = root / "conftest.py"
    # --confcutdir=tests, a tests/pytest.ini, or just starting in tests/ would drop its hooks.
    cut = options.confcutdir and root in _absolute(here / options.confcutdir).parents
    if cut and conftest.is_file() and (pack or b"pytest_comfyjudge_" in conftest.read_bytes()):
        options.confcutdir = str(root)
        pack = root if (root / "__init__.py").is_file() else None
    if pack:
        early_config.stash[PACK] = pack
        _import_tests(pack, early_config)


@pytest.hookimpl(tryfirst=True)
def pytest_collect_directory(path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if path != parent.config.stash.get(PACK, None) and not is_node_pack(path):
        return None
    _import_tests(path, parent.config)
    return pytest.Dir.from_parent(parent, path=path)  # Where pytest would see a Package.


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makemodule(
    module_path: Path, parent: pytest.Collector
) -> pytest.Module | None:
    if isinstance(parent, pytest.Dir) and _is_package(parent.path):
        return _RootModule.from_parent(parent, path=module_path)
    return None


class _RootModule(pytest.Module):
    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        _import_without_parent(self.path.with_suffix(""), self.config)
        return super().collect()


def _import_tests(pack: Path, config: pytest.Config) -> None:
    children = [folder for folder in pack.glob("test*") if (folder / "__init__.py").is_file()]
    if (pack / "conftest.py").is_file() and not config.known_args_namespace.noconftest:
        children.append(pack / "conftest")
    for child in children:
        try:
            _import_without_parent(child, config)
        except Exception as error:
            file = child / "__init__.py" if child.is_dir() else child.with_suffix(".py")
            raise ConftestImportFailure(file, cause=error) from error


def _import_without_parent(child: Path, config: pytest.Config) -> None:
    """Under the name that pytest will ask for. Python imports no parent of what it has already."""
    packages = list(takewhile(_is_package, child.parents))
    name = ".".join(part.name for part in (*reversed(packages), child))
    if not packages or not child.name.isidentifier() or name in sys.modules:
        return
    top = str(packages[-1].parent)
    if config.known_args_namespace.importmode != "importlib" and top not in sys.path:
        sys.path.insert(0, top)
    # The first finder is pytest's, which rewrites assertions.
    specs = (finder.find_spec(name, [str(child.parent)]) for finder in sys.meta_path)
    if (spec := next(filter(None, specs), None)) and spec.loader:
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise


def _is_package(folder: Path) -> bool:
    return folder.name.isidentifier() and (folder / "__init__.py").is_file()


def _absolute(path: Path) -> Path:
    """As pytest makes one: without `..`, and with its links kept."""
    return Path(os.path.normpath(path))
