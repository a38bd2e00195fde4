"""ComfyUI's string and video nodes, and Impact Pack's providers."""

import json

import pytest

from pytest_comfyjudge.comfyui_graph import strings
from pytest_comfyjudge.core.errors import PromptNotFound
from pytest_comfyjudge.inputs.metadata import Metadata
from pytest_comfyjudge.metadata.embedded import find_prompt, read_prompt
from tests.support.files import encode, graph, node, read_graph, sampler

pytestmark = pytest.mark.filterwarnings("error")

POS, NEG = ["pos", 0], ["neg", 0]


def text_of(text, **nodes):
    return read_graph(pos=encode(["text", 0]), text=text, **nodes).positive[0]


def replace(string, pattern, by, **inputs):
    return node("RegexReplace", string=string, regex_pattern=pattern, replace=by, **inputs)


def extract(pattern, mode, **inputs):
    string = "A1 lion, a2 tiger"
    return node("RegexExtract", string=string, regex_pattern=pattern, mode=mode, **inputs)


@pytest.mark.parametrize(
    ("made", "text"),
    [
        (node("StringSubstring", string="a lion (2)", start=0, end=-4), "a lion"),
        (node("CaseConverter", string="a LION", mode="UPPERCASE"), "A LION"),
        (node("CaseConverter", string="a LION", mode="lowercase"), "a lion"),
        (node("CaseConverter", string="a LION", mode="Capitalize"), "A lion"),
        (node("CaseConverter", string="a LION", mode="Title Case"), "A Lion"),
        (node("StringTrim", string=" a lion ", mode="Left"), "a lion "),
        (node("JsonExtractString", json_string='{"a": "a lion"}', key="a"), "a lion"),
        (replace("a CAT, a cat", r"\bcat\b", "lion"), "a lion, a lion"),
        (replace("a CAT, a cat", "cat", "lion", case_insensitive=False), "a CAT, a lion"),
        (replace("a cat, a cat", "cat", "lion", count=1), "a lion, a cat"),
        (replace("lion a", r"(\w+) (?P<x>\w{1,3})", r"\g<x>\n\1"), "a\nlion"),
        (replace("# no\na lion", "^#.*$\n", "", multiline=True), "a lion"),
        (replace("a<\n> lion", "<.*>", "", dotall=True), "a lion"),
        (replace("a {animal}", "{animal}", "lion"), "a lion"),
        (extract(r"a\d \w+", "First Match"), "A1 lion"),
        (extract(r"a\d \w+", "All Matches"), "A1 lion\na2 tiger"),
        (extract(r"a(\d) (\w+)", "First Group", group_index=2), "lion"),
        (extract(r"a\d (\w+)", "All Groups", group_index=1), "lion\ntiger"),
    ],
)
def test_string_nodes(made, text):
    assert text_of(made) == text


def test_a_length_feeds_a_number():
    cut = node("StringSubstring", string="a lioness", start=0, end=["length", 0])
    assert text_of(cut, length=node("StringLength", string="sixsix")) == "a lion"


@pytest.mark.parametrize(
    ("test", "text"),
    [
        (node("StringContains", string="Cat", substring="ca", case_sensitive=False), "yes"),
        (node("StringContains", string="Cat", substring="ca", case_sensitive=True), "no"),
        (node("StringCompare", string_a="cat", string_b="at", mode="Ends With"), "yes"),
        (node("StringCompare", string_a="cat", string_b="at", mode="Equal"), "no"),
        (node("RegexMatch", string="cat", regex_pattern="^C"), "yes"),
        (node("RegexMatch", string="cat", regex_pattern="^a"), "no"),
    ],
)
def test_a_comparison_sets_a_switch(test, text):
    switch = node("ComfySwitchNode", switch=["test", 0], on_true="yes", on_false="no")
    assert text_of(switch, test=test) == text


@pytest.mark.parametrize(
    ("made", "cause"),
    [
        (replace("a" * 60 + "!", "(a|aa)+$", ""), "past the limit of 0.05 s"),
        (replace("a", "(?:(?:a{9999}){9999}){9999}", ""), "too large"),
        (replace("a", "(" * 40 + "a" + ")+" * 40, ""), "too large"),
        (replace("a", "[ -\uffff]" * 500, ""), "too large"),
        (replace("a" * 90_000, ".+", r"\g<0>" * 9_000), "100,000 characters"),
        (replace("a" * 500, "a", "b" * 500), "100,000 characters"),
        (replace("a lion", "(", ""), "RegexReplace"),
        (replace("a lion", "lion", r"\2"), "RegexReplace"),
        (replace("a lion {e}", "n {e}", ""), "RegexReplace"),
        (extract(r"a(\d)", "All Matches"), "RegexExtract"),
        (node("CaseConverter", string="a lion", mode="snake"), "CaseConverter"),
    ],
)
def test_a_result_that_is_costly_or_uncertain_is_refused(made, cause, monkeypatch):
    monkeypatch.setattr(strings, "MAX_REGEX_SECONDS", 0.05)
    with pytest.raises(PromptNotFound, match=cause):
        text_of(made)


PROVIDERS = {
    "pipe": node("ToBasicPipe", model=["model", 0], positive=POS, negative=NEG),
    "pipe2": node("ToBasicPipe", model=["model", 0], positive=["pos2", 0], negative=NEG),
    "pos2": encode("a tiger"),
    "base": node("KSamplerProvider", seed=1, basic_pipe=["pipe", 0]),
    "other": node("KSamplerAdvancedProvider", basic_pipe=["pipe2", 0]),
}
BASE, OTHER, LATENT = ["base", 0], ["other", 0], ["empty", 0]
UPSCALED = node("IterativeLatentUpscale", samples=LATENT, upscaler=["up", 0])
REGIONAL = node(
    "RegionalSampler", seed=1, samples=LATENT, regional_prompts=["all", 0], base_sampler=BASE
)


@pytest.mark.parametrize(
    ("nodes", "positive"),
    [
        (
            {"sampler": node("TwoSamplersForMask", mask_sampler=OTHER, base_sampler=BASE)},
            ("a lion", "a tiger"),
        ),
        (
            {
                "sampler": REGIONAL,
                "all": node("CombineRegionalPrompts", regional_prompts1=["region", 0]),
                "region": node("RegionalPrompt", advanced_sampler=OTHER),
            },
            ("a lion", "a tiger"),
        ),
        (
            {
                "sampler": REGIONAL,
                "all": node(
                    "RegionalPromptSimple", basic_pipe=["pipe", 0], wildcard_prompt="a fox"
                ),
            },
            ("a lion", "a fox"),
        ),
        (
            {
                "sampler": UPSCALED,
                "up": node(
                    "PixelKSampleUpscalerProvider", model=["model", 0], positive=POS, negative=NEG
                ),
            },
            ("a lion",),
        ),
        (
            {
                "sampler": UPSCALED,
                "up": node("TwoSamplersUpscalerPipe", base_sampler=BASE, basic_pipe=["pipe2", 0]),
            },
            ("a lion",),
        ),
    ],
)
def test_impact_providers(nodes, positive):
    prompt = read_graph(**PROVIDERS | nodes)
    assert (prompt.positive, prompt.negative) == (positive, ("blurry",))


FRAMES = ["frames", 0]


@pytest.mark.parametrize(
    ("format", "saver"),
    [
        ("MP4", node("SaveVideo", video=["video", 0], filename_prefix="video/a")),
        ("WEBM", node("SaveWEBM", images=FRAMES, filename_prefix="a")),
        ("MP4", node("VHS_VideoCombine", images=FRAMES, filename_prefix="a")),
    ],
)
def test_a_clip_gets_the_prompt_of_its_own_saver(format, saver):
    text = json.dumps(
        graph(
            moving=encode("it roars"),
            animate=sampler("moving"),
            frames=node("VAEDecode", samples=["animate", 0]),
            video=node("CreateVideo", images=FRAMES, fps=16),
            clip=saver,
        )
    )
    for texts in ({"prompt": text}, {"comment": json.dumps({"prompt": text, "workflow": {}})}):
        assert find_prompt(Metadata(texts, format, (16, 16), True), "a", None).text == "it roars"


@pytest.mark.parametrize(
    ("made", "text"),
    [
        (
            node(
                "StringFunction|pysssss",
                action="append",
                tidy_tags="yes",
                text_a="a lion,",
                text_b="",
                text_c="at dusk",
            ),
            "a lion, at dusk",
        ),
        (
            node(
                "StringFunction|pysssss",
                action="replace",
                tidy_tags="no",
                text_a="a cat",
                text_b="/c.t/",
                text_c="lion",
            ),
            "a lion",
        ),
        (
            node(
                "CR Text Replace",
                text="a cat",
                find1="cat",
                replace1="lion",
                find2="",
                replace2="x",
            ),
            "a lion",
        ),
        (node("Text Find and Replace", text="a cat", find="c.t", replace="lion"), "a lion"),
        (
            node("CR Combine Prompt", part1="a lion", part2="at dusk", separator=", "),
            "a lion, at dusk",
        ),
    ],
)
def test_the_text_helpers_of_packs(made, text):
    assert text_of(made) == text


INSTRUCTION = "You are a prompt engineer. Expand this: "
ASKED = node("PrimitiveStringMultiline", value="a lion")


@pytest.mark.parametrize(
    "nodes",
    [
        {"llm": node("TextGenerate", prompt="a lion")},
        {"llm": node("TextGenerate", prompt="Expand this prompt: a lion")},
        {"llm": node("TextGenerateLTX2Prompt", prompt=["asked", 0], image=["photo", 0])},
        {
            "llm": node("TextGenerate", prompt=["joined", 0]),
            "joined": node("StringConcatenate", string_a=INSTRUCTION, string_b=["asked", 0]),
        },
        {
            "llm": node("TextGenerate", prompt=["set", 0]),
            "set": node(
                "StringReplace", string=INSTRUCTION + "{}", find="{}", replace=["asked", 0]
            ),
        },
    ],
)
def test_an_enhancers_request_stands_for_what_it_wrote(nodes):
    tidied = replace(["llm", 0], "a ", "")
    assert text_of(tidied, asked=ASKED, photo=node("LoadImage"), **nodes) == "a lion"


def test_a_question_about_a_picture_is_no_prompt():
    asked = node("TextGenerate", prompt="the main colours", image=["photo", 0])
    with pytest.raises(PromptNotFound, match="TextGenerate"):
        text_of(asked, photo=node("LoadImage"))


@pytest.mark.parametrize("kind", ["SAM_SmartInpainter", "RepaintRegion"])
def test_the_word_that_finds_a_region_is_no_part_of_the_prompt(kind):
    paint = node(kind, image=["photo", 0], prompt="mane", positive=POS, negative=NEG, seed=1)
    saved = node("SaveImage", images=["paint", 0])
    assert read_graph(paint=paint, photo=node("LoadImage"), save=saved).positive == ("a lion",)


@pytest.mark.parametrize(
    ("name", "text"),
    [("text_helper", "a walrus, on an ice floe"), ("search_word", "a knitted green collar")],
)
def test_the_reported_files(data, name, text):
    assert read_prompt(data / "reported" / f"{name}.png").text == text


@pytest.mark.parametrize(
    ("box", "text"),
    [
        (node("Textbox", text="from the run before", passthrough=["first", 0]), "a lion"),
        (node("Textbox", text="a tiger", passthrough=""), "a tiger"),
        (node("Text Box", text="", text_input=["first", 0]), "a lion"),
        (node("Prompt Box", text="a lion", override=["first", 0]), "a lion"),
    ],
)
def test_a_text_box_with_a_second_input(box, text):
    assert text_of(box, first=node("Textbox", text="a lion")) == text


def test_a_text_box_whose_two_texts_differ_is_not_guessed_at():
    with pytest.raises(PromptNotFound, match="Text Box"):
        text_of(node("Text Box", text="a tiger", text_input="a lion"))


def test_the_reported_passthrough(data):
    assert read_prompt(data / "unnamed" / "passthrough.png").text == "a windmill at noon"
