"""Draw docs/report.png: `python -m tests.support.report_picture`.

The scores and the critic's remarks are scripted, and the picture says so.
"""

import io
import random
from importlib.resources import files
from pathlib import Path

from PIL import Image, ImageFilter

from pytest_comfyjudge.reports.html import render

from .browser import chromium
from .report_records import change, critique, preview, record

REMARK = (
    "An illustration: every score and critique here is scripted, not measured. "
    "Pictures from ComfyUI's workflow templates (MIT)."
)


def picture(name, blur=0):
    path = files("comfyui_workflow_templates_media_image") / "templates" / f"{name}-1.webp"
    image = Image.open(path).convert("RGB")
    width, height = image.size
    wide = image.crop((0, height // 8, width, height * 7 // 8))
    return preview(wide.filter(ImageFilter.GaussianBlur(blur)))


def check(statement, answer="yes", note=""):
    return {"statement": statement, "answer": answer, "essential": True, "note": note}


def records():
    def shown(name, prompt, image, *scores, **fields):
        test = f"tests/test_skills.py::test_{name}"
        fields |= {"test": test, "prompt": prompt, "prompt_source": "its ComfyUI graph"}
        return record(f"out/{name}.png", *scores, preview=image, **fields)

    soft = {"kind": "blur", "place": "whole image", "severity": "major"}
    blurred = critique(
        "bad",
        3,
        checks=[check("There is a leopard"), check("It is in a jungle")],
        defects=[soft | {"description": "Nothing is in focus"}],
        fix="More steps, or a lower denoise when upscaling",
    )
    miscounted = critique(
        "bad",
        4,
        checks=[check("There are three robots", "no", "There are two"), check("They are toys")],
        fix="Put the number first, and describe each robot",
    )
    fine = critique("good", 8, checks=[check(c) for c in ("A subject", "Its colour", "Its place")])
    drop = {"aesthetic": change(7.2, 6.31, "dropped"), "clip": change(0.296, 0.301, "ok", 0.02)}
    leopard, robots = picture("image_chroma_text_to_image", 3), picture("image_lotus_depth_v1_1")
    car, meadow = picture("flux_schnell_full_text_to_image"), picture("image_lens_t2i")
    front = [
        shown("leopard", "a leopard resting in a sunlit jungle", leopard, 4.62, 0.262, blurred),
        shown("robots", "three toy robots side by side", robots, 5.71, 0.274, miscounted),
        shown("car", "a green car full of pink flowers", car, 6.31, 0.301, fine, baseline=drop),
        shown("meadow", "wild flowers in a meadow at dusk", meadow, 6.12, 0.243, fine),
    ]
    draw = random.Random(1)
    rest = (
        record(
            f"{n}.png",
            draw.gauss(6.7, 0.45),
            draw.gauss(0.3, 0.022),
            critique("good", draw.choice([7, 8, 8, 8, 9])),
        )
        for n in range(120)
    )
    return front + [r for r in rest if r.outcome == "good" and r.score > front[-1].score]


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
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 1026})
        page.set_content(render(records(), [REMARK]))
        for key in "jbbg":
            page.keyboard.press(key)
        page.evaluate("scrollTo(0, 0)")
        shot = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
        rects = [page.locator(".picture").nth(n).bounding_box().values() for n in range(4)]
    boxes = [tuple(map(round, (x, y, x + w, y + h))) for x, y, w, h in rects]
    compress(shot, boxes).save(Path(__file__).parents[2] / "docs" / "report.png", optimize=True)
