"""The pytest plugin. It loads in every pytest run, so the judges are imported only when used."""

from collections.abc import Callable, Generator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import pytest

from ..core import capture
from ..core.verdict import Verdict
from . import approvals, checkout, hookspecs, node_pack, options, processes, workflows
from .collector import Collector
from .recorder import RECORDER, Recorder
from .tracking import Tracking

if TYPE_CHECKING:
    from ..panel import Panel


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    options.declare(parser)
    for module in (approvals, checkout, node_pack, workflows):
        pluginmanager.register(module)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """An unknown flag or a broken conftest.py ends pytest before it configures any plugin."""

    def disown_if_never_configured() -> None:
        dry = options.is_dry_run(early_config.known_args_namespace)
        if RECORDER not in early_config.stash and not dry:
            options.disown_earlier_reports(early_config, "pytest stopped with a usage error")

    early_config.add_cleanup(disown_if_never_configured)
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "judge(**settings): comfyjudge's settings for this test")
    if config.getoption("help") or config.getoption("markers"):
        return
    register = config.pluginmanager.register
    if context := processes.received(config):
        if context.baseline:
            register(Tracking(config, context), "comfyjudge-tracking")
    else:
        context = options.read(config)
        tracking = Tracking(config, context) if context.settings.baseline else None
        if tracking:
            register(tracking, "comfyjudge-tracking")
        register(Collector(config, context, tracking), "comfyjudge-collector")
    recorder = config.stash[RECORDER] = Recorder(config, context)
    register(recorder, "comfyjudge-recorder")
    register(processes.Children(config, context), "comfyjudge-children")
    session = ExitStack()
    session.enter_context(recorder.activated())
    config.add_cleanup(session.close)
    capture.suspenders.append(recorder.uncaptured)
    config.add_cleanup(lambda: capture.suspenders.remove(recorder.uncaptured))


@pytest.fixture(scope="session")
def judge(pytestconfig: pytest.Config) -> "Panel":
    """The panel: `judge(img, prompt)`, `.each`, `.rank`, `.improve` and `.assert_good_image`."""
    return _panel(pytestconfig)


@pytest.fixture(scope="session")
def assert_good_image(pytestconfig: pytest.Config) -> Callable[..., Verdict]:
    """`assert_good_image(img, prompt)` fails the test unless the image is good, and says why."""
    return _panel(pytestconfig).assert_good_image


@pytest.fixture(scope="session")
def assert_looks_like(pytestconfig: pytest.Config) -> Callable[..., Verdict]:
    """`assert_looks_like(img)` fails the test unless the image looks like its approved picture."""
    return _panel(pytestconfig).assert_looks_like


def _panel(config: pytest.Config) -> "Panel":
    from ..panel import Panel

    return Panel(run=config.stash[RECORDER])
