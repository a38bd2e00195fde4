"""What the critic is sent when a call has a reference."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from pytest_comfyjudge import Panel
from tests.checks.reference.test_mask import BOX, mask
from tests.support.outputs import output, pasted


def sent(api):
    blocks = api.blocks("image")
    return [Image.open(io.BytesIO(base64.b64decode(b["source"]["data"]))) for b in blocks]


def distance(a, b):
    return np.abs(np.subtract(a.convert("RGB"), b.convert("RGB"), dtype=float)).mean()


def test_it_gets_the_reference_the_mask_and_the_image(api):
    edited = pasted(output(), BOX)
    verdict = Panel(panel="llm")(edited, "add a nebula", reference=output(), mask=mask())
    assert (verdict.verdict, verdict.checks) == ("good", {"mask": "good"})
    pictures = sent(api)
    nearest = [np.argmin([distance(p, q) for q in (output(), mask(), edited)]) for p in pictures]
    assert sorted(nearest) == [0, 1, 2]


@pytest.mark.parametrize(("second", "requests"), [(1, 1), (2, 2)])
def test_its_answer_is_cached_for_one_reference(api, tmp_path, second, requests):
    panel = Panel(panel="llm", cache_dir=tmp_path)
    for number in (1, second):
        panel(output(), "make it a drawing", reference=output(number))
    assert len(api.requests) == requests
