from tests.support.browser import browser, show  # noqa: F401
