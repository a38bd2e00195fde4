"""Options for this repository's own tests."""

import pytest

pytest_plugins = [
    "pytester",
    "tests.support.fake_api",
    "tests.support.suites",
    "tests.support.tiny_clip",
    "tests.support.tiny_pretrained",
    "tests.support.tiny_vlm",
    "tests.support.warm_workers",
]


def pytest_addoption(parser):
    parser.addoption(
        "--live",
        action="store_true",
        help="run the tests that download real weights or pay for a real critic call",
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("live"):
        for item in items:
            if item.get_closest_marker("live"):
                item.add_marker(pytest.mark.skip(reason="a live test; opt in with --live"))
