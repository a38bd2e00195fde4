"""Take docs/report.png from a real run: `python -m tests.support.report_picture DATA`.

DATA is the test data's folder. It needs the local panel's weights, and Chromium.
"""

import contextlib
import io
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image

from pytest_comfyjudge import read_prompt
from pytest_comfyjudge.cli import main

from .browser import chromium

TARGET = Path(__file__).parents[2] / "docs" / "report.png"
OUTPUTS = {
    "baker": "cosmos_predict2_2b_t2i_example",
    "cat": "inpain_model_cat",
    "fox": "sdxlturbo_example",
    "galaxy": "sdxl_simple_example",
    "night": "sdxl_refiner_prompt_example",
    "picnic": "qwen_image_edit_basic_example",
    "rainbow": "stable_cascade__image_to_image",
    "scarf": "sd3.5_large_canny_controlnet_example",
    "shark": "flux_depth_lora_example",
    "sword": "flux_controlnet_example",
}
SHOWN = 4


def judge(examples):
    """Each with its own prompt, but for the galaxy, which is given the cat's."""
    folder = Path("output")
    folder.mkdir()
    for name, example in OUTPUTS.items():
        shutil.copy(examples / f"{example}.png", folder / f"{name}.png")
    Image.open(folder / "galaxy.png").copy().save(folder / "galaxy.png")  # Without its graph.
    (folder / "galaxy.txt").write_text(read_prompt(folder / "cat.png").text)
    assert main(["check", "output", "--panel=local", "--html=report.html"]) == 1
    return Path("report.html").absolute()


def photograph(report):
    """The page down to the end of its first row of cards, and where their pictures are."""
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 1400})
        page.goto(report.as_uri())
        page.evaluate(f"Promise.all([...document.images].slice(0, {SHOWN}).map(i => i.decode()))")
        shot = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
        card = page.locator(".card").first.bounding_box()
        rects = [page.locator(".picture").nth(n).bounding_box().values() for n in range(SHOWN)]
    boxes = [tuple(map(round, (x, y, x + w, y + h))) for x, y, w, h in rects]
    return shot.crop((0, 0, shot.width, round(card["y"] + card["height"]) + 14)), boxes


def compress(shot, boxes):
    """One palette, in five parts: a single fit would spend it on the page or on the pictures."""
    page = shot.copy()
    for box in boxes:
        page.paste("white", box)
    page = page.quantize(96, Image.Quantize.MAXCOVERAGE, kmeans=8)
    palette = page.getpalette()[: 96 * 3]
    for box in boxes:
        part = shot.crop(box)
        part = part.quantize(palette=part.quantize(40, Image.Quantize.MAXCOVERAGE, kmeans=8))
        page.paste(part.point([i + len(palette) // 3 for i in range(256)]), box)
        palette += part.getpalette()[: 40 * 3]
    page.putpalette(palette)
    return page


if __name__ == "__main__":
    examples = Path(sys.argv[1]).resolve() / "comfyui"
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        compress(*photograph(judge(examples))).save(TARGET, optimize=True)
