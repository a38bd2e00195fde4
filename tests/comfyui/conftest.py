import pytest

from pytest_comfyjudge.comfyui.client import ComfyUI
from tests.support.fake_comfyui import server

__all__ = ["server"]


@pytest.fixture
def client(server):
    return ComfyUI(server.url)
