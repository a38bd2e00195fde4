"""A real failure, for `make demo`. pytest collects this file only when it is named."""

from gallery import LEOPARD, OUTPUTS

from pytest_comfyjudge import assert_good_image


def test_leopard_with_an_umbrella():
    assert_good_image(OUTPUTS[LEOPARD], "a leopard under a red umbrella", name="leopard")
