"""The tests that release 1d974d3 ran to write tests/released/files/report.html."""

TESTS = """
import os

import numpy as np
import pytest
from PIL import Image

def picture(n):
    y, x = np.mgrid[:16, :16]
    return Image.fromarray(np.dstack([x * 15, y * 15, x * 0 + n]).astype("uint8"))

def ordered(*pictures):
    return pictures[::-1] if os.environ.get("REVERSED") else pictures

@pytest.fixture(scope="session")
def hero(judge):
    return judge(picture(160), "hero")

def test_shared(hero):
    pass

def test_calls(judge):
    for n in ordered(100, 170):
        judge(picture(n), f"call {n}")

def test_batch(judge):
    judge(list(ordered(picture(110), picture(180))), "batch")

def test_named(judge):
    judge(picture(190), "named", name="poster")

def test_animation(judge, tmp_path):
    first, second = picture(120), picture(200)
    first.save(tmp_path / "clip.webp", save_all=True, append_images=[second], lossless=True)
    judge(tmp_path / "clip.webp", "animation", name="clip")
"""
