"""The `comfyui` fixture, and workflow files as tests."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ..core.errors import BadImage, CouldNotJudge, SettingError, WorkflowError
from ..core.text import inert
from ..inputs.limits import is_media_name
from .recorder import RECORDER

if TYPE_CHECKING:
    from .session_client import SessionClient

SEEDS_SECTION = "seeds"


@pytest.fixture(scope="session")
def comfyui(pytestconfig: pytest.Config) -> "SessionClient":
    """The server of --judge-server: `.run(workflow, inputs, prompt=, seed=)` and `.improve`."""
    return _client(pytestconfig)


def _client(config: pytest.Config) -> "SessionClient":
    from .session_client import SessionClient

    return SessionClient(config.stash[RECORDER], SEEDS_SECTION)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.File | None:
    name = file_path.name
    holds_one = file_path.stem.endswith(".workflow") and (
        name.endswith(".json") or is_media_name(name)
    )
    if holds_one and (name.startswith("test_") or parent.session.isinitpath(file_path)):
        return WorkflowFile.from_parent(parent, path=file_path)
    return None


class WorkflowFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        # The file is read when it runs, so a broken one fails alone and stops no collection.
        # It does not ask for the fixture, since a project may have its own of that name.
        def test() -> None:
            _client(self.config).assert_good_workflow(self.path)

        name = self.path.stem.removesuffix(".workflow")
        yield WorkflowTest.from_parent(self, name=name, callobj=test)


class WorkflowTest(pytest.Function):
    """A Function, so that a project's autouse fixtures apply, such as one that starts a server."""

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, BadImage | CouldNotJudge | SettingError | WorkflowError):
            return f"{excinfo.typename}: {excinfo.value}"
        return super().repr_failure(excinfo)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """Say why a test with bad rows passed. A failure says it in its first line."""
    if lines := sorted(
        text
        for report in terminalreporter.stats.get("passed", ())
        for _, text in report.get_sections(f"Captured {SEEDS_SECTION} ")
    ):
        terminalreporter.write_sep("=", "comfyjudge seeds")
        for line in lines:
            terminalreporter.write_line(inert(line))
