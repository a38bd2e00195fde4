import io
import json

import pytest
from PIL import Image

from pytest_comfyjudge.core.errors import InputError, PromptNotFound
from pytest_comfyjudge.metadata.embedded import EmbeddedPrompt, read_prompt
from tests.support.files import (
    animation,
    chunk,
    embedded,
    encode,
    encoded,
    graph,
    picture,
    png_with,
)

pytestmark = pytest.mark.filterwarnings("error")

GRAPH = json.dumps(graph())
SETTINGS = 'Steps: 20, Sampler: Euler a, Lora hashes: "a: 1, b: 2", Seed: 7'


def with_exif(format, tag, value):
    exif = Image.Exif()
    (exif.get_ifd(0x8769) if tag == 0x9286 else exif)[tag] = value
    return encoded(picture(), format, exif=exif.tobytes())


def after_pixels(data, extra):
    return data[:-12] + extra + data[-12:]


@pytest.mark.parametrize(
    "data",
    [
        png_with(prompt=GRAPH),
        png_with(prompt=GRAPH, compress=True),
        png_with(prompt=json.dumps(GRAPH)),
        png_with(prompt=GRAPH.replace('"seed": 1', '"seed": NaN')),
        png_with(prompt=GRAPH, parameters=f"something else\n{SETTINGS}"),
        after_pixels(encoded(picture()), chunk(b"tEXt", b"prompt\0" + GRAPH.encode())),
        after_pixels(animation("PNG"), chunk(b"comf", b"prompt\0" + GRAPH.encode())),
        with_exif("WEBP", 0x0110, f"prompt:{GRAPH}"),
        with_exif("WEBP", 0x010F, f"Prompt: {GRAPH}"),
        with_exif("AVIF", 0x0110, f"prompt:{GRAPH}"),
        with_exif("TIFF", 0x0110, f"prompt:{GRAPH}"),
        with_exif("JPEG", 0x9286, b"UNICODE\0" + GRAPH.encode("utf-16-be")),
        encoded(picture(), "GIF", comment=json.dumps({"prompt": GRAPH})),
    ],
    ids=range(13),
)
def test_graph_in_every_place_and_form(data):
    loaded = Image.open(io.BytesIO(data))
    loaded.load()
    for form in (data, io.BytesIO(data), Image.open(io.BytesIO(data)), loaded):
        assert embedded(form) == EmbeddedPrompt(("a lion",), ("blurry",), "ComfyUI graph")


@pytest.mark.parametrize("compress", [False, True])
def test_international_text(compress):
    text = json.dumps(graph(pos=encode("狮子 🦁")), ensure_ascii=False)
    assert embedded(png_with(prompt=text, compress=compress)).text == "狮子 🦁"


@pytest.mark.parametrize(
    ("text", "positive", "negative"),
    [
        (f"a lion,\nrocks\nNegative prompt: a,\nb\n{SETTINGS}", "a lion,\nrocks", ("a,\nb",)),
        (f"a lion\r\n{SETTINGS}\r\nTemplate: a __cat__", "a lion", ()),
        ("a lion\nNegative prompt: blurry", "a lion", ("blurry",)),
        ("a lion\nstyle: ink, mood: calm, light: low", None, ()),
        (f"{{lion}}\n{SETTINGS}", "{lion}", ()),
        ('{"sui_image_params": {"prompt": "a lion", "negativeprompt": "a"}}', "a lion", ("a",)),
        ('{"positive_prompt": "a lion", "negative_prompt": "a"}', "a lion", ("a",)),
    ],
)
def test_parameters(text, positive, negative):
    prompt = embedded(png_with(parameters=text))
    assert (prompt.positive, prompt.negative) == ((positive or text,), negative)


@pytest.mark.parametrize("format", ["JPEG", "WEBP", "AVIF"])
@pytest.mark.parametrize(
    ("code", "encoding"),
    [(b"UNICODE\0", "utf-16-be"), (b"UNICODE\0", "utf-16-le"), (bytes(8), "utf-8")],
)
def test_user_comment(format, code, encoding):
    data = with_exif(format, 0x9286, code + f"一只狮子\n{SETTINGS}".encode(encoding))
    assert embedded(data) == EmbeddedPrompt(("一只狮子",), (), "A1111 parameters")


def test_plain_text_under_the_prompt_key():
    assert embedded(png_with(prompt="a lion")).text == "a lion"


def test_parameters_stand_in_for_text_made_at_run_time():
    nodes = graph(pos=encode(["gone", 0]))
    assert embedded(png_with(prompt=nodes, parameters=f"a cat\n{SETTINGS}")).text == "a cat"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (png_with(), "no prompt"),
        (png_with(prompt=GRAPH[:-9]), "damaged"),
        (png_with(prompt="[" * 50_000), "damaged"),
        (png_with(prompt={"nodes": 3}), "no prompt"),
        (png_with(prompt=graph(pos=encode(" "))), "no text"),
        (png_with(parameters=f"Negative prompt: blurry\n{SETTINGS}"), "no prompt"),
        (png_with(Comment="Created with GIMP"), "no prompt"),
        (with_exif("JPEG", 0x9286, b"ASCII\0\0\0Holiday"), "no prompt"),
        (with_exif("JPEG", 0x0110, "Canon EOS"), "no prompt"),
    ],
    ids=range(9),
)
def test_absence_says_to_pass_a_prompt(data, cause):
    with pytest.raises(PromptNotFound, match=f"^image bytes: .*{cause}.*; pass a prompt$"):
        embedded(data)


@pytest.fixture
def lion(tmp_path):
    path = tmp_path / "lion.v2.png"
    path.write_bytes(png_with())
    return path


@pytest.mark.parametrize(
    "text", ["a lion,\ncafé", "\ufeffa lion,\r\ncafé\r\n\r\n", f"a lion,\ncafé\n{SETTINGS}\n"]
)
def test_sidecar(lion, text):
    lion.with_suffix(".txt").write_bytes(text.encode())
    assert read_prompt(lion) == EmbeddedPrompt(("a lion,\ncafé",), (), "lion.v2.txt")
    with Image.open(lion) as image:
        image.load()
        assert embedded(image) == read_prompt(lion)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \n", "holds no prompt"),
        ("café".encode("cp1252"), "save it as UTF-8"),
        ("a lion".encode("utf-16"), "save it as UTF-8"),
        ("a lion".encode("utf-16-le"), "save it as UTF-8"),
        (b"a" * 100_001, "100,000"),
        (b"a" * 2_000_000, "100,000"),
    ],
    ids=range(6),
)
def test_unusable_sidecar(lion, content, cause):
    lion.with_suffix(".txt").write_bytes(content)
    with pytest.raises(InputError, match=f"lion.v2.png: .*{cause}"):
        read_prompt(lion)


def test_sidecar_named_after_the_whole_file_and_with_a_label(lion):
    lion.with_name("lion.v2.png.txt").write_text("Prompt: a lion")
    assert read_prompt(lion) == EmbeddedPrompt(("a lion",), (), "lion.v2.png.txt")


def test_sidecar_counts_when_the_metadata_gives_no_answer(lion):
    lion.with_suffix(".txt").write_text("a cat")
    lion.write_bytes(png_with(prompt=GRAPH))
    assert read_prompt(lion).text == "a lion"
    lion.write_bytes(png_with(prompt=graph(pos=encode(["gone", 0]))))
    assert read_prompt(lion).text == "a cat"


def test_missing_file_is_not_a_missing_prompt(tmp_path):
    with pytest.raises(InputError, match="no such file") as caught:
        read_prompt(tmp_path / "gone.png")
    assert not isinstance(caught.value, PromptNotFound)


def labelled(path):
    try:
        prompt = read_prompt(path)
    except PromptNotFound:
        return [], []
    return list(prompt.positive), list(prompt.negative)


def test_real_files(data):
    labels = json.loads((data / "comfyui/labels.json").read_text(encoding="utf-8"))
    found = {label["file"]: labelled(data / "comfyui" / label["file"]) for label in labels}
    assert found == {label["file"]: (label["positive"], label["negative"]) for label in labels}
    assert len(found) == 23


def test_real_files_from_their_workflow_alone(data):
    compared = 0
    for path in (data / "comfyui").glob("*.png"):
        with Image.open(path) as image:
            if "workflow" in image.info:
                prompt = embedded(png_with(image.size, workflow=image.info["workflow"]))
                assert set(prompt.positive) == set(read_prompt(path).positive), path.name
                compared += 1
    assert compared == 17


def test_odd_files(data):
    for name in ("nan_in_graph.png", "large_compressed_workflow.png", "apng_graph.png"):
        assert read_prompt(data / "odd-files" / name).text == "a red disc on a rippled gradient"
    for name in ("a1111.png", "a1111.jpg"):
        prompt = read_prompt(data / "odd-files" / name)
        assert (prompt.text.count("\n"), prompt.negative) == (1, ("blurry",))
