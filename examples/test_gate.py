"""Real outputs pass. A black image and a wrong prompt are caught."""

import pytest
from gallery import LEOPARD, OUTPUTS
from PIL import Image

from pytest_comfyjudge import BadImage, assert_good_image


@pytest.mark.parametrize("prompt", OUTPUTS, ids=["leopard", "cat", "painting", "astronaut"])
def test_real(prompt):
    assert_good_image(OUTPUTS[prompt], prompt, name="output")


def test_black_is_caught():
    # What ComfyUI saves when the sampler returns NaN.
    with pytest.raises(BadImage, match="black"):
        assert_good_image(Image.new("RGB", (1024, 1024)), LEOPARD)


@pytest.mark.usefixtures("needs_a_model")
def test_wrong_prompt_is_caught():
    with pytest.raises(BadImage) as caught:
        assert_good_image(OUTPUTS[LEOPARD], "a bowl of ramen on a kitchen table", name="leopard")
    votes = caught.value.verdict.votes
    assert "bad" in (votes["clip"], votes.get("match"))
