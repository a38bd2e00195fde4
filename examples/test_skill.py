"""A skill, end to end. To use your own server, set COMFYUI_SERVER and COMFYUI_CHECKPOINT."""

from comfyui_client import text_to_image
from gallery import LEOPARD

from pytest_comfyjudge import assert_good_image


def test_skill(comfyui):
    # No prompt is passed: it is read from the graph that ComfyUI saves in the file.
    verdict = assert_good_image(comfyui.run(text_to_image(LEOPARD)))
    assert verdict.prompt == LEOPARD
