"""A skill, end to end. test_leopard.workflow.json, beside this file, is a test in itself too.

To use your own server, which needs the checkpoint named there, pass --judge-server=127.0.0.1:8188.
"""

from pytest_comfyjudge import assert_good_image

CAT = "a cat wearing a golden crown on a red velvet throne"


def test_skill(comfyui):
    result = comfyui.run("test_leopard.workflow.json", {"Sampler.steps": 30}, prompt=CAT, seed=7)
    verdict = assert_good_image(result)  # The result knows the prompt that ran.
    assert verdict.prompt == CAT
