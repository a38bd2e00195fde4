import pytest
from stand_in import stand_in_server


@pytest.fixture(scope="session", autouse=True)
def _a_server(judge):
    """A stand-in, unless --judge-server names a real one. Your own suite needs none of this."""
    if judge.settings.server:
        yield
        return
    with stand_in_server() as address, pytest.MonkeyPatch.context() as patch:
        patch.setenv("COMFYJUDGE_SERVER", address)
        yield


@pytest.fixture
def needs_a_model(judge):
    if judge.settings.screen_only:
        pytest.skip("the screen does not read prompts")
