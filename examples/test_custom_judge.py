"""A judge of your own. To use it in every test, return it from a hook: see docs/api.md."""

import numpy as np
from gallery import LEOPARD, OUTPUTS

from pytest_comfyjudge import Opinion, Panel


class BrandColour:
    """Our pictures are green: at least a quarter of each must be."""

    name = "brand"
    fingerprint = "green-1"  # Optional. It turns the cache on; change it when the rule changes.

    def judge(self, image, prompt):
        red, green, blue = np.asarray(image).transpose(2, 0, 1)
        share = float(np.mean((green > red) & (green > blue)))
        if share >= 0.25:
            return Opinion("good", score=10 * share)
        return Opinion("bad", score=10 * share, reasons=[f"only {share:.0%} of it is green"])


def test_brand_colour():
    panel = Panel([BrandColour()], panel="brand")
    best, *others = panel.rank(list(OUTPUTS.values()))
    assert best
    assert best.image == OUTPUTS[LEOPARD]
    assert not any(others)
