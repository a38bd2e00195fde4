"""text= on drawn signs and on generated lettering: python -m accuracy.text

The signs are drawn in the DejaVu fonts, which must be installed.
"""

import string

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .outputs import TEMPLATES, jpeg, outputs
from .tally import Tally, checks_alone, parser

FONTS = ("Sans-Bold", "Serif", "Serif-BoldItalic", "SansCondensed", "SansMono-Bold")
SIGNS = (
    *("SUMMER SALE", "Grand Opening", "COFFEE", "Happy Birthday", "FRESH BREAD DAILY"),
    *("Welcome home", "JAZZ NIGHT", "50% OFF", "Little Italy", "NO PARKING"),
)
GENERATED = {
    "01_get_started_text_to_image": "ComfyUI is built with love",
    "api_elevenlabs_text_to_speech": "TEXT TO SPEECH",
    "api_grok_imagine_image_quality_image_generation": "GROK IMAGINE",
    "api_ideogram_v4_t2i": "COMFY",
    "api_nano_banana_2_lite_image_edit": "NANO BANANA 2 LITE",
    "api_nano_banana_2_lite_t2i": "NANO BANANA 2 LITE",
    "api_openai_gpt_image_2_image_edit": "LUNAR FLOW",
    "api_openai_gpt_image_2_t2i": "GPT IMAGE 2",
    "audio_stable_audio_example": "Stable Audio",
    "image_ernie_image": "Refreshing Texture",
    "image_ideogram4_t2i": "COMFY",
    "image_lens_turbo_t2i": "ComfyUI",
    "image_qwen_image": "HAPPY HAIR",
    "image_qwen_image_edit": "Spring Escape Plan",
    "templates-1_click_multiple_scene_angles-v1.0": "Comfy",
    "templates-product_ad-v2.0": "Comfy Cloud",
    "templates_doc_workbox_poster_recreator": "IMITATE ANY STYLE",
    "utility_nanobanana_pro_product_upscale": "Bioglow",
}
"""The main lettering of ComfyUI's template pictures, model-labelled before anything was read."""


def misspelt(text: str, random: np.random.Generator) -> dict[str, str]:
    place = random.choice([index for index, each in enumerate(text) if each.isalpha()])
    before, letter, after = text[:place], text[place], text[place + 1 :]
    alphabet = string.ascii_uppercase if letter.isupper() else string.ascii_lowercase
    return {
        "wrong": before + random.choice(list(alphabet.replace(letter, ""))) + after,
        "missing": before + after,
        "doubled": before + letter * 2 + after,
    }


def sign(background: Image.Image, text: str, random: np.random.Generator) -> Image.Image:
    """Outlined and tilted, straight on the picture, across 40% to 90% of its width."""
    font = ImageFont.truetype(f"DejaVu{random.choice(FONTS)}.ttf", 100)
    width = random.uniform(0.4, 0.9) * background.width
    font = font.font_variant(size=100 * width / font.getlength(text))
    layer = Image.new("RGBA", background.size)
    middle = background.width / 2, background.height * random.uniform(0.2, 0.8)
    ink, outline = [("white", "black"), ("yellow", "navy"), ("darkred", "white")][
        random.integers(3)
    ]
    ImageDraw.Draw(layer).text(middle, text, ink, font, "mm", stroke_width=2, stroke_fill=outline)
    layer = layer.rotate(random.uniform(-10, 10), Image.Resampling.BICUBIC)
    return jpeg(Image.composite(layer.convert("RGB"), background, layer), 85)


def main() -> None:
    arguments = parser(__doc__).parse_args()
    panel, tally = checks_alone(arguments.cache), Tally()

    def note(row: str, picture: object, image: object, text: str) -> None:
        verdict = panel(image, text=text)
        assert verdict.ok, verdict.error
        right = bool(verdict) == row.endswith("passes")
        tally.add(row, picture, right)
        if not right:
            print(f"wrong: {row}: {text!r}, read {verdict.details['text']['read'][:8]}")

    for output, text in zip(
        outputs(arguments.data, held_out=not arguments.choosing), SIGNS * 3, strict=False
    ):
        drawn = {"right": text} | misspelt(text, output.random("spelling"))
        for kind, lettering in drawn.items():
            row = "drawn: right passes" if kind == "right" else "drawn: misspelt fails"
            note(row, output, sign(output.open(), lettering, output.random("sign")), text)
    random = np.random.default_rng(0)
    for name, text in GENERATED.items():
        path = TEMPLATES / f"{name}-1.webp"
        note("generated: right passes", name, path, text)
        for other in misspelt(text, random).values():
            note("generated: another spelling fails", name, path, other)
    tally.show()


if __name__ == "__main__":
    main()
