import os

import pytest
from comfyui_client import ComfyUI
from stand_in import stand_in_server


@pytest.fixture(scope="session")
def comfyui():
    """The server that COMFYUI_SERVER names, such as 127.0.0.1:8188, or else a stand-in."""
    if address := os.environ.get("COMFYUI_SERVER"):
        yield ComfyUI(address)
    else:
        with stand_in_server() as address:
            yield ComfyUI(address)


@pytest.fixture
def needs_clip(judge):
    if judge.settings.screen_only:
        pytest.skip("needs CLIP, and the panel is the screen alone")
