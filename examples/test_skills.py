from importlib.resources import files

import numpy as np
import pytest
from PIL import Image, ImageOps

from pytest_comfyjudge import assert_good_image

TEMPLATES = files("comfyui_workflow_templates_media_image") / "templates"
pytestmark = pytest.mark.judge(panel="screen")


def output(name):
    with Image.open(TEMPLATES / f"{name}.webp") as image:
        return image.copy()


def test_sticker():
    sticker = output("image_omnigen2_t2i-1").resize((64, 64)).quantize(16).convert("RGBA")
    assert_good_image(ImageOps.expand(sticker, 8), size=(80, 80), alpha=True, max_colors=16)


def test_texture():
    leaves = np.asarray(output("image_chroma_text_to_image-1"))[:128, :128]
    mirrored = np.pad(leaves, [(0, 128), (0, 128), (0, 0)], "symmetric")
    assert_good_image(mirrored, tileable=True)


def test_upscaler():
    small = output("utility_recraft_crisp_image_upscale-2").reduce(2)
    large = output("utility_recraft_crisp_image_upscale-1")
    assert_good_image(large, reference=small, keep="upscale")


def test_controlnet():
    render, depth = output("sd3.5_large_depth-1"), output("sd3.5_large_depth-2")
    assert_good_image(render, reference=depth, keep="structure")


def test_image_to_video():
    clip = TEMPLATES / "video_kandinsky5_i2v-1.webp"
    start = output("video_kandinsky5_i2v-1")
    assert_good_image(clip, reference=start, keep="first_frame", frame_count=90)


def test_outpaint():
    mask = Image.new("L", (400, 400), "white")
    mask.paste("black", (56, 0, 346, 289))
    padded = output("flux_fill_outpaint_example-2")
    assert_good_image(output("flux_fill_outpaint_example-1"), reference=padded, mask=mask)
