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


# What `make quick` leaves out: a pytest inside pytest, a browser, models and real waits.
SLOW_FIXTURES = {"pytester", "browser"}
SLOW_PATHS = (
    *("tests/models/", "tests/judges/test_clip_judges.py", "tests/judges/critic/test_faults.py"),
    *("tests/comfyui/test_hosting.py", "tests/reports/test_firefox.py", "tests/test_packaging.py"),
)


def pytest_addoption(parser):
    parser.addoption(
        "--live",
        action="store_true",
        help="run the tests that download real weights or pay for a real critic call",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("live") and not config.getoption("live"):
            item.add_marker(pytest.mark.skip(reason="a live test; opt in with --live"))
        if item.nodeid.startswith(SLOW_PATHS) or SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)
