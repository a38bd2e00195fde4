"""Each tool's way of storing its prompt, in files made here and in the shared stand-ins."""

import gzip
import io
import json
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFile

from pytest_comfyjudge.core.errors import PromptNotFound
from pytest_comfyjudge.inputs.metadata import KEYS, Metadata
from pytest_comfyjudge.metadata.embedded import find_prompt, read_prompt
from tests.support.files import chunk, embedded, encoded, graph, node, picture, png_with

pytestmark = pytest.mark.filterwarnings("error")

LION = "a café lion 狮"
SETTINGS = "Steps: 20, Sampler: Euler a, CFG scale: 6, Seed: 7"
TEXT = f"{LION}\nNegative prompt: blurry\n{SETTINGS}"
JOB = "Job ID: 00000000-1111-4222-8333-44444444abcd"
DRAW_THINGS = f"{LION}\n-blurry\nSteps: 8, Sampler: Euler A, Guidance Scale: 4.0, Seed: 15"
UPSCALE = {"1": node("LoadImage", image="a.png"), "2": node("SaveImage", images=["1", 0])}
CIVITAI = json.dumps({"prompt": LION, "negativePrompt": "blurry", "workflow": "txt2img"})


def captions(scene, *characters):
    listed = [{"char_caption": text} for text in characters]
    return {"caption": {"base_caption": scene, "char_captions": listed}}


NOVELAI = {"prompt": LION, "uc": "blurry", "v4_prompt": captions(LION)}


def exif(format, comment=None, description=None):
    tags = Image.Exif()
    if comment:
        tags.get_ifd(0x8769)[0x9286] = b"UNICODE\0" + comment.encode("utf-16-be")
    if description:
        tags[0x010E] = description.encode()
    return encoded(picture(), format, exif=tags.tobytes())


def xmp(description="", comment="", attributes=""):
    def alt(tag, text):
        return f"<{tag}><rdf:Alt><rdf:li>{escape(text)}</rdf:li></rdf:Alt></{tag}>" * bool(text)

    return (
        '<?xpacket begin="\ufeff"?><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" '
        f'xmlns:exif="http://ns.adobe.com/exif/1.0/" {attributes}>'
        f"{alt('dc:description', description)}{alt('exif:UserComment', comment)}"
        "</rdf:Description></rdf:RDF>"
    )


def png_xmp(packet):
    return png_with(**{"XML:com.adobe.xmp": packet})


def raw_text(body):
    data = encoded(picture())
    return data[:33] + chunk(b"tEXt", b"parameters\0" + body) + data[33:]


def stealth(payload, kind="pngcomp", format="PNG", height=48, claimed=None):
    data = gzip.compress(payload) if kind.endswith("comp") else payload
    data = b"stealth_" + kind.encode() + (claimed or 8 * len(data)).to_bytes(4) + data
    bits = np.unpackbits(np.frombuffer(data, np.uint8))
    columns = picture(len(bits) // height + 2, height, 4 if "png" in kind else 3)
    hiding = columns[..., 3] if "png" in kind else columns
    hiding.flat[: len(bits)] = hiding.flat[: len(bits)] & 254 | bits
    return encoded(columns.swapaxes(0, 1).copy(), format, lossless=True)


FILES = {
    "UTF-8 in tEXt": raw_text(TEXT.encode()),
    "bars": png_with(parameters=TEXT.replace(", ", " | ")),
    "SD.Next's templates": png_with(
        parameters=TEXT.replace("\nSteps", "\nTemplate: a __cat__\nSteps") + ", App: SD.Next"
    ),
    "one line": png_with(parameters=TEXT.replace("\n", " ")),
    "one line with commas": exif("JPEG", TEXT.replace("\n", ", ")),
    "one line with bars": png_with(parameters=TEXT.replace(", ", " | ").replace("\n", " ")),
    "settings after the negative": png_with(parameters=TEXT.replace("\nSteps", " Steps")),
    "label": png_with(parameters=f"Prompt: {TEXT}"),
    "labels alone": exif("WEBP", f"Prompt: {LION}\nNegative: blurry"),
    "label under prompt": png_with(prompt=f"Prompt: {LION}", negative_prompt="blurry"),
    "text encoded as JSON": png_with(parameters=json.dumps(TEXT)),
    "stable-diffusion.cpp": encoded(picture(), "JPEG", comment=b"parameters\0" + TEXT.encode()),
    "NovelAI": png_with(Description=LION, Comment=NOVELAI),
    "NovelAI 1": png_with(Description=LION, Comment={"steps": 28, "uc": "blurry"}),
    "NovelAI WebP": exif("WEBP", json.dumps({"Comment": json.dumps(NOVELAI)}), "\0\0\0\0other"),
    "Midjourney": png_with(Description=f"{LION} --ar 3:2 --no blurry --v 6.1 {JOB}"),
    "Midjourney link": png_with(Description=f"<https://s.mj.run/a> {LION} --no blurry {JOB}"),
    "Midjourney EXIF": exif("JPEG", description=f"{LION} \u2014ar 3:2 --no blurry {JOB}"),
    "Midjourney XMP": encoded(picture(), "JPEG", xmp=xmp(f"{LION} --no blurry --v 5").encode()),
    "Draw Things": png_xmp(xmp("stale", json.dumps({"c": LION, "uc": "blurry"}))),
    "Draw Things' description": png_xmp(xmp(DRAW_THINGS)),
    "XMP attribute": png_xmp(xmp(attributes=f"exif:UserComment={quoteattr(TEXT)}")),
    "InvokeAI 2": png_with(
        **{"sd-metadata": {"image": {"prompt": [{"prompt": f"{LION}, [blurry]", "weight": 1}]}}}
    ),
    "InvokeAI 2, one text": png_with(**{"sd-metadata": {"image": {"prompt": f"[blurry] {LION}"}}}),
    "Dream": png_with(Dream='"a café [blurry] lion 狮" -s50 -W512 -tm "mane"'),
    "Dream without quotes": png_with(Dream=f"{LION} [blurry] -s 30 -S 8812 -W 128"),
    "Ruined Fooocus": png_with(parameters={"Prompt": LION, "Negative": "blurry", "steps": 30}),
    "Civitai JPEG": exif("JPEG", json.dumps(UPSCALE | {"extraMetadata": CIVITAI})),
    "Civitai PNG": png_with(prompt=UPSCALE, extraMetadata=CIVITAI),
    "stealth NovelAI": stealth(json.dumps({"Comment": json.dumps(NOVELAI)}).encode()),
    "stealth WebP": stealth(TEXT.encode(), format="WEBP"),
    **{
        f"stealth {kind}": stealth(TEXT.encode(), kind, height=height)
        for kind, height in [("pngcomp", 200), ("pnginfo", 9), ("rgbcomp", 9), ("rgbinfo", 50)]
    },
}


@pytest.mark.parametrize("data", FILES.values(), ids=FILES)
def test_each_format(data):
    loaded = Image.open(io.BytesIO(data))
    loaded.load()
    for form in (data, loaded):
        prompt = embedded(form)
        assert (prompt.positive, prompt.negative) == ((LION,), ("blurry",))


def test_latin_1_is_still_read():
    assert embedded(raw_text("a café".encode("latin-1"))).text == "a café"


@pytest.mark.parametrize(
    ("text", "positive"),
    [
        (f"a lion {SETTINGS}", "a lion"),
        (f"style: ink, mood: calm, {SETTINGS}", "style: ink, mood: calm"),
        (f"a lion\non rocks {SETTINGS}", "a lion\non rocks"),
        ("a lion\nSteps: 20", "a lion"),
        ("a lion\nSeed: 1, Hires Steps: 5, Size: 8x8, Model: x", "a lion"),
        (f"a lion,\n{SETTINGS}", "a lion,"),
        (f"a sign, Negative prompt: no\n{SETTINGS}", "a sign, Negative prompt: no"),
        (f"a lion | a tiger\nTemplate: ink\n{SETTINGS}", "a lion | a tiger\nTemplate: ink"),
        ("a poster, Steps: 3 of them", "a poster, Steps: 3 of them"),
        (f'{{"scene": "a lion"}}\n{SETTINGS}', '{"scene": "a lion"}'),
    ],
)
def test_where_the_parameters_prompt_ends(text, positive):
    assert embedded(png_with(parameters=text)).positive == (positive,)


def test_novelai_characters():
    settings = NOVELAI | {
        "v4_prompt": captions("two animals", "fox", "", "goose"),
        "v4_negative_prompt": captions("blurry", "", "", "duck"),
    }
    prompt = embedded(png_with(Comment=settings))
    assert (prompt.positive, prompt.negative) == (
        ("two animals", "fox", "goose"),
        ("blurry", "duck"),
    )


@pytest.mark.parametrize(
    "texts",
    [
        {"prompt": '{"scene": "a lion on rocks"}'},
        {"prompt": '{"prompt": "lion", "style": "ink"}', "negative_prompt": ""},
        {"prompt": "{{best}}, lion"},
        {"prompt": "[oil:ink:0.4] lion"},
    ],
)
def test_a_scripts_prompt_may_start_with_a_bracket(texts):
    assert embedded(png_with(**texts)).text == texts["prompt"]


def test_a_graph_in_a_list():
    assert embedded(png_with(prompt=[graph()])).text == "a lion"


NO_PROMPT = {
    "a photograph's caption": png_with(Description="Holiday -- day 2 --final"),
    "caption in XMP": png_xmp(xmp("Holiday", "Screenshot")),
    "XMP with entities": png_xmp(
        '<!DOCTYPE a [<!ENTITY x "a lion">]>' + xmp(f"X {JOB}").partition("?>")[2]
    ),
    "Midjourney without words": png_with(Description=f"https://s.mj.run/a --v 6 {JOB}"),
    "Draw Things with a list": png_xmp(xmp(DRAW_THINGS.replace("\n-", "\n- a mane\n-"))),
    "InvokeAI's own command": png_with(Dream="!fix a.png -s 30 -S 1"),
    "settings under prompt": png_with(prompt={"seed": 1, "sampler": "euler"}),
    "cut graph": png_with(prompt=json.dumps(graph())[:-9], negative_prompt="blurry"),
    "cut graph in a comment": png_with(comment={"prompt": json.dumps(graph())[:-9]}),
    "two graphs": png_with(prompt=[graph(), UPSCALE]),
    "cut JSON": png_with(parameters=json.dumps({"prompt": "a lion", "info": SETTINGS})[:-1]),
    "stealth text longer than the image": stealth(b"a lion", "pnginfo", claimed=2**32 - 8),
    "stealth text that inflates too far": stealth(b"a" * (2**24 + 1), height=400),
}


@pytest.mark.parametrize("data", NO_PROMPT.values(), ids=NO_PROMPT)
def test_other_text_is_no_prompt(data):
    with pytest.raises(PromptNotFound):
        embedded(data)


@pytest.mark.parametrize("channels", [3, 4])
def test_a_png_that_hides_nothing_is_not_decoded(channels, monkeypatch):
    data = encoded(picture(200, 200, channels))
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda _: pytest.fail("it was decoded"))
    with pytest.raises(PromptNotFound):
        embedded(data)


NAMES = ["prompt", "uc", "c", "v4_prompt", "caption", "image", "extraMetadata", "Comment"]
JSON = st.recursive(
    st.sampled_from([None, 1, "", "a lion"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner),
    max_leaves=6,
)


@given(
    st.dictionaries(st.sampled_from(KEYS), JSON.filter(lambda v: isinstance(v, dict)), max_size=3)
)
def test_json_of_any_shape_gives_its_own_text_or_says_to_pass_one(fields):
    texts = {key: json.dumps(value) for key, value in fields.items()}
    try:
        outcome = find_prompt(Metadata(texts, "PNG", (8, 8), False), "a.png", None).text
    except PromptNotFound as error:
        outcome = str(error)
    assert "a lion" in outcome or "pass a prompt" in outcome or outcome in texts.values()


def test_shared_files(data):
    expected = json.loads((data / "wild/expected.json").read_text(encoding="utf-8"))
    for case in expected:
        prompt = read_prompt(data / "wild" / case["file"])
        assert list(prompt.positive) == case["positive"], case["file"]
        assert case["negative"] in (None, list(prompt.negative)), case["file"]
    assert len(expected) == 19
