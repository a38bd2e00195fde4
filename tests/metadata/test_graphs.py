import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_comfyjudge.core.errors import AmbiguousPrompt, InputError, PromptNotFound
from pytest_comfyjudge.metadata.embedded import read_prompt
from tests.support.files import embedded, encode, graph, node, png_with, read_graph, sampler

POS, NEG = ["pos", 0], ["neg", 0]
LLM = node("TextGenerate", clip=["model", 1], prompt="Write a prompt about cats")


def guided(guider):
    custom = node("SamplerCustomAdvanced", guider=["guider", 0], latent_image=["empty", 0])
    return {"guider": guider, "sampler": custom}


def typed(**nodes):
    """The positive text is the output of the node called `text`."""
    return {"pos": encode(["text", 0]), **nodes}


def string(value):
    return node("PrimitiveStringMultiline", value=value)


def second_pass(text="a tiger", **inputs):
    return {
        "pos2": encode(text),
        "big": node("LatentUpscaleBy", samples=["sampler", 0], scale_by=2.0),
        "sampler2": sampler("pos2", latent="big", **inputs),
        "decode2": node("VAEDecode", samples=["sampler2", 0]),
        "save": node("SaveImage", images=["decode2", 0], filename_prefix="ComfyUI"),
    }


LION = {
    "plain": {},
    "only a preview": {"save": node("PreviewImage", images=["decode", 0])},
    "unknown saver": {"save": node("SendToPhone", image=["decode", 0])},
    "two sides through one node": {
        "net": node("ControlNetApplyAdvanced", positive=POS, negative=NEG),
        "sampler": sampler(["net", 0], ["net", 1]),
    },
    "crossed twice": {
        "net": node("ControlNetApplyAdvanced", positive=NEG, negative=POS),
        "sampler": sampler(["net", 1], ["net", 0]),
    },
    "sides after another output": {
        "net": node("RegionalAdapter", positive=POS, negative=NEG),
        "sampler": sampler(["net", 1], ["net", 2]),
    },
    "guider": guided(node("CFGGuider", positive=POS, negative=NEG)),
    "dual guider": guided(node("DualCFGGuider", cond1=POS, cond2=NEG, negative=POS)),
    "one encoder for both": {
        "pos": node("TextEncodeQwenImage21", prompt="a lion", negative_prompt="blurry"),
        "sampler": sampler(["pos", 0], ["pos", 1]),
    },
    "same text twice": {"pos": node("CLIPTextEncodeSDXL", text_g="a lion", text_l="a lion")},
    "one field blank": {"pos": node("CLIPTextEncodeFlux", clip_l="", t5xxl="a lion")},
    "system prompt": {
        "pos": node("CLIPTextEncodeLumina2", system_prompt="superior", user_prompt="a lion")
    },
    "subgraph ids": {"37:8": encode("a lion"), "pos": None, "sampler": sampler("37:8")},
    "primitive": typed(text=string("a lion")),
    "unknown text box": typed(text=node("MyNotepad", text="a lion")),
    "concatenation": typed(
        text=node("StringConcatenate", string_b=["b", 0], string_a="a", delimiter=" "),
        b=string("lion"),
    ),
    "WAS concatenation": typed(
        text=node(
            "Text Concatenate",
            delimiter=" ",
            clean_whitespace="true",
            text_a="a ",
            text_b="",
            text_c="lion",
        )
    ),
    "replacement": typed(text=node("StringReplace", string="a X", find="X", replace="lion")),
    "format": typed(text=node("StringFormat", f_string="a {a}", **{"values.a": "lion"})),
    "wildcard": typed(
        text=node("ImpactWildcardProcessor", wildcard_text="a __cat__", populated_text="a lion")
    ),
    "shown on the way": typed(
        text=node("ShowText|pysssss", text=["b", 0], text_0="the run before"), b=string("a lion")
    ),
    "language model switched off": typed(
        text=node("ComfySwitchNode", switch=["flag", 0], on_false=["b", 0], on_true=["llm", 0]),
        flag=node("PrimitiveBoolean", value=False),
        b=string("a lion"),
        llm=LLM,
    ),
    "numbered switch": {
        "pick": node("ImpactSwitch", select=2, input1=["unused", 0], input2=POS),
        "sampler": sampler("pick"),
    },
    "first wired": {
        "pick": node("Any Switch (rgthree)", any_03=["unused", 0], any_02=POS),
        "sampler": sampler("pick"),
    },
    "context": {
        "base": node("Context (rgthree)", positive=["unused", 0], negative=NEG),
        "ctx": node("Context Big (rgthree)", base_ctx=["base", 0], positive=POS, text_pos_g="no"),
        "sampler": sampler(["ctx", 4], ["ctx", 5]),
        "after": node("Context (rgthree)", base_ctx=["base", 0], images=["decode", 0]),
        "save": node("SaveImage", images=["after", 7]),
    },
    "pipe": {
        "pipe": node("ToBasicPipe", model=["model", 0], positive=POS, negative=NEG),
        "out": node("FromBasicPipe", basic_pipe=["pipe", 0]),
        "sampler": sampler(["out", 3], ["out", 4]),
    },
    "all-in-one loader": {
        "all": node("Efficient Loader", ckpt_name="sd", positive=["text", 0], negative="blurry"),
        "text": string("a lion"),
        "sampler": sampler(["all", 1], ["all", 2], kind="KSampler (Efficient)"),
    },
    "sampler that saves": {
        "all": node("easy fullLoader", ckpt_name="sd", positive="a lion", negative="blurry"),
        "sampler": node("easy fullkSampler", pipe=["all", 0], image_output="Save"),
        "decode": None,
        "save": None,
    },
    "service": {
        "decode": node("ApiImage", seed=1, negative_prompt="blurry", **{"model.prompt": "a lion"})
    },
    "lettering and cut-out": {
        "label": node("DrawText", image=["decode", 0], text="draft"),
        "cut": node("GroundingDinoSAMSegment", image=["label", 0], prompt="the mane"),
        "save": node("SaveImage", images=["cut", 0]),
    },
    "colours from another picture": second_pass()
    | {
        "match": node("ColorMatch", image_ref=["decode2", 0], image_target=["decode", 0]),
        "save": node("SaveImage", images=["match", 0]),
    },
    "earlier stage in the conditioning": {
        "zero": node("ConditioningZeroOut", conditioning=["unused", 0]),
        "b": node("StageB_Conditioning", conditioning=["zero", 0], stage_c=["sampler", 0]),
        "sampler2": sampler("b", "zero"),
        "decode": node("VAEDecode", samples=["sampler2", 0]),
    },
    "last pass without text": second_pass(""),
}


@pytest.mark.parametrize("changes", LION.values(), ids=LION)
def test_graph_shapes(changes):
    prompt = read_graph(**changes)
    assert (prompt.positive, prompt.negative) == (("a lion",), ("blurry",))
    assert prompt.source == "ComfyUI graph"


@pytest.mark.parametrize(
    "changes",
    [
        guided(node("BasicGuider", conditioning=POS)),
        {"neg": node("ConditioningZeroOut", conditioning=["unused", 0])},
        {"neg": encode(["llm", 0]), "llm": LLM},
    ],
)
def test_no_negative(changes):
    prompt = read_graph(**changes)
    assert (prompt.positive, prompt.negative) == (("a lion",), ())


def test_regions_are_all_kept():
    prompt = read_graph(
        region=encode("a red bird"),
        area=node("ConditioningSetArea", conditioning=["region", 0]),
        both=node("ConditioningCombine", conditioning_1=["area", 0], conditioning_2=POS),
        sampler=sampler("both"),
    )
    assert prompt.text == "a lion\na red bird"


def test_last_pass_wins_unless_it_only_finishes_the_one_before():
    assert read_graph(**second_pass()).positive == ("a tiger",)
    assert read_graph(**second_pass(add_noise="disable")).positive == ("a lion", "a tiger")
    assert read_graph(**second_pass(kind="FaceDetailer")).positive == ("a lion", "a tiger")


def two_outputs(kind="SaveImage", **changes):
    first = node(kind, images=["decode", 0], filename_prefix="drafts/first")
    return graph(**(second_pass() | {"save1": first} | changes))


def test_size_picks_the_output():
    assert embedded(png_with((16, 16), prompt=two_outputs())).text == "a lion"
    assert embedded(png_with((32, 32), prompt=two_outputs())).text == "a tiger"


def test_format_picks_the_output():
    assert embedded(png_with((9, 9), prompt=two_outputs("SaveAnimatedWEBP"))).text == "a tiger"


def test_name_picks_the_output(tmp_path):
    previewed = two_outputs(save1=node("PreviewImage", images=["decode", 0]))
    for name, nodes, text in [
        ("first_00007_.png", two_outputs(), "a lion"),
        ("ComfyUI_00007_.png", two_outputs(), "a tiger"),
        ("ComfyUI_temp_abcde_00001_.png", previewed, "a lion"),
        ("renamed.png", previewed, "a tiger"),
    ]:
        (tmp_path / name).write_bytes(png_with((9, 9), prompt=nodes))
        assert read_prompt(tmp_path / name).text == text


@pytest.mark.parametrize(
    "nodes",
    [
        two_outputs(big=node("UnknownUpscaler", samples=["sampler", 0])),
        graph(
            **second_pass()
            | {
                "both": node("ImageBatch", image1=["decode", 0], image2=["decode2", 0]),
                "save": node("SaveImage", images=["both", 0]),
            }
        ),
        graph(
            pos2=encode("a tiger"),
            pick=node("ComfySwitchNode", switch=["dice", 0], on_true=POS, on_false=["pos2", 0]),
            dice=node("CoinToss", seed=1),
            sampler=sampler("pick"),
        ),
        graph(**typed(text=node("RandomSwitch", text1="a lion", text2="a tiger"))),
    ],
)
def test_ambiguity_lists_the_candidates(nodes):
    with pytest.raises(AmbiguousPrompt) as caught:
        embedded(png_with(prompt=nodes))
    assert sorted(caught.value.candidates) == ["a lion", "a tiger"]
    assert '"a lion"' in str(caught.value)
    assert '"a tiger"' in str(caught.value)


def test_candidates_are_shown_where_they_differ():
    start = "masterpiece, best quality,\n" * 9
    nodes = two_outputs(pos=encode(start + "a lion"), pos2=encode(start + "a tiger"))
    with pytest.raises(AmbiguousPrompt, match=r"a tiger.*a lion"):
        embedded(png_with((9, 9), prompt=nodes))


def test_second_output_without_a_prompt_is_not_given_the_first_ones():
    with pytest.raises(AmbiguousPrompt, match="only some"):
        read_graph(photo=node("LoadImage", image="a.png"), s=node("SaveImage", images=["photo", 0]))


@pytest.mark.parametrize(
    "changes",
    [
        typed(text=LLM),
        typed(text=node("OllamaGenerate", prompt="Describe a cat")),
        typed(text=node("Florence2Run", image=["decode", 0], text_input="")),
        typed(text=node("Mystery", text=["b", 0]), b=string("Describe a cat")),
        typed(text=node("Mystery", text="Describe a cat", seed=1)),
        typed(text=node("StringConcatenate", string_a="best", string_b=["llm", 0]), llm=LLM),
        typed(text=node("ShowText|pysssss", text=["llm", 0], text_0="the run before"), llm=LLM),
        {"pos": node("WildcardEncode", clip=["model", 1], text="a __cat__")},
        {"pos": node("OddEncoder", clip=["model", 1], words="a cat")},
        second_pass(["llm", 0]) | {"llm": LLM},
        typed(
            text=node("ComfySwitchNode", switch=["dice", 0], on_true=["llm", 0], on_false=""),
            dice=node("CoinToss", seed=1),
            llm=LLM,
        ),
        {
            "pos": encode(""),
            "zero": node("ConditioningZeroOut", conditioning=POS),
            "pick": node("ComfySwitchNode", switch=["dice", 0], on_true=POS, on_false=["zero", 0]),
            "dice": node("CoinToss", seed=1),
            "sampler": sampler("pick"),
        },
        {
            "edit": node("OddEditor", image=["decode", 0], seed=1, scene_description="a cat"),
            "save": node("SaveImage", images=["edit", 0]),
        },
    ],
)
def test_text_that_cannot_be_known_is_not_guessed(changes):
    with pytest.raises(PromptNotFound, match=r"node \w+ \(.*pass a prompt"):
        read_graph(**changes)


def test_deep_chains():
    depth = 3000
    nodes = {"t0": string("a lion"), "c0": encode([f"t{depth}", 0]), "i0": graph()["decode"]}
    for i in range(depth):
        nodes[f"t{i + 1}"] = node("StringConcatenate", string_a=[f"t{i}", 0], string_b="")
        nodes[f"c{i + 1}"] = node("Both", conditioning_1=[f"c{i}", 0], conditioning_2=[f"c{i}", 0])
        nodes[f"i{i + 1}"] = node("Sharpen", image=[f"i{i}", 0])
    nodes |= {"sampler": sampler(f"c{depth}"), "save": node("SaveImage", images=[f"i{depth}", 0])}
    assert read_graph(**nodes).text == "a lion"


def test_cycles():
    loop = node("ConditioningCombine", conditioning_1=["loop", 0], conditioning_2=POS)
    assert read_graph(loop=loop, sampler=sampler("loop", latent="sampler")).text == "a lion"
    with pytest.raises(PromptNotFound):
        read_graph(**typed(text=node("StringConcatenate", string_a=["text", 0], string_b="x")))


def test_text_that_doubles_is_stopped_at_the_limit():
    nodes = {
        f"t{i + 1}": node("StringConcatenate", string_a=[f"t{i}", 0], string_b=[f"t{i}", 0])
        for i in range(60)
    }
    with pytest.raises(InputError, match="100,000"):
        read_graph(t0=string("lion"), pos=encode(["t60", 0]), **nodes)


@given(st.data())
def test_unknown_nodes_ids_and_order_change_nothing(data):
    nodes = graph()
    wires = [("sampler", "positive"), ("sampler", "negative"), ("save", "images")]
    for index, (key, name) in enumerate(data.draw(st.lists(st.sampled_from(wires)))):
        usual = "image" if name == "images" else "conditioning"
        socket = data.draw(st.sampled_from([usual, "input", "anything"]))
        nodes[f"x{index}"] = node("Custom", amount=0.5, **{socket: nodes[key]["inputs"][name]})
        nodes[key]["inputs"][name] = [f"x{index}", 0]
    ids = {key: f"7:{n}" for n, key in enumerate(data.draw(st.permutations(list(nodes))))}
    for each in nodes.values():
        for value in each["inputs"].values():
            if isinstance(value, list):
                value[0] = ids[value[0]]
    prompt = embedded(png_with(prompt={new: nodes[old] for old, new in ids.items()}))
    assert (prompt.positive, prompt.negative) == (("a lion",), ("blurry",))


ALL_NODES = [each for changes in LION.values() for each in graph(**changes).values()]
KINDS = st.sampled_from(sorted({each["class_type"] for each in ALL_NODES}))
NAMES = st.sampled_from(sorted({name for each in ALL_NODES for name in each["inputs"]}))
KEYS = st.sampled_from(["pos", "neg", "sampler", "decode", "empty", "a", "b"])
JUNK = st.sampled_from([None, "a lion", "", 2, 1e400, True, [], {"a": 1}, [[1], 2]])
ANY_NODE = st.builds(
    lambda kind, inputs: node(kind, **inputs),
    KINDS,
    st.dictionaries(NAMES, st.tuples(KEYS, st.integers(0, 2)) | JUNK),
)


@given(st.dictionaries(KEYS, ANY_NODE))
def test_any_graph_gives_its_own_text_or_says_to_pass_one(changes):
    try:
        outcome = read_graph(**changes).text
    except (PromptNotFound, AmbiguousPrompt) as error:
        outcome = str(error)
    assert any(words in outcome for words in ("lion", "blurry", "pass a prompt"))
