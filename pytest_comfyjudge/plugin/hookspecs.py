"""The hooks that a `conftest.py` may implement."""

from collections.abc import Iterable
from typing import Any

import pytest

from ..core.opinion import Judge


@pytest.hookspec
def pytest_comfyjudge_judges(config: pytest.Config) -> Iterable[Judge] | None:
    """Return judges of your own, which join the panel."""


@pytest.hookspec(firstresult=True)
def pytest_comfyjudge_client(config: pytest.Config) -> Any:
    """Return the SDK client for the critic, such as `AnthropicBedrock()`."""
