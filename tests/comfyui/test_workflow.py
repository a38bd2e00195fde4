"""Reading and editing a graph, with no server."""

import copy
import json

import numpy as np
import pytest

from pytest_comfyjudge import PromptNotFound, WorkflowError, read_prompt
from pytest_comfyjudge.comfyui import loading as module
from pytest_comfyjudge.comfyui_graph.texts import prompt_behind
from pytest_comfyjudge.comfyui_graph.workflow import Workflow
from pytest_comfyjudge.inputs.splitting import split
from tests.support.fake_comfyui import node, text_to_image


def changes(graph, edit):
    """The inputs that an edit changed. The caller's graph must stay as it was."""
    before, workflow = copy.deepcopy(graph), Workflow(graph)
    edit(workflow)
    assert graph == before
    return {f"{k}.{n}": v for k, n, v in workflow.inputs() if before[k]["inputs"][n] != v}


def prompted(graph):
    return changes(graph, lambda workflow: workflow.set_prompt("a cat"))


def two_passes(second_text):
    graph = text_to_image()
    graph["8"] = node("CLIPTextEncode", text=second_text, clip=["1", 1])
    graph["9"] = node(
        "KSampler", positive=["8", 0], negative=["2", 0], latent_image=["5", 0], seed=2
    )
    graph["6"]["inputs"]["samples"] = ["9", 0]
    return graph


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("wrapped", [False, True])
def test_a_file_as_editors_and_shells_save_it(tmp_path, encoding, wrapped):
    graph = text_to_image("un zorro pequeño 狐")
    text = json.dumps({"prompt": graph} if wrapped else graph, indent=2, ensure_ascii=False)
    (tmp_path / "w.json").write_text(text, encoding=encoding, newline="\r\n")
    assert module.load_workflow("w.json", tmp_path).nodes == graph


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            '{"last_node_id": 1, "nodes": [], "links": []}',
            r"does not list its nodes.*Export \(API\)",
        ),
        ('{"1": {"class_type": "A",}}', "not JSON.*line 1 column"),
        ("", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", "not a graph"),
        ("{}", "not a graph"),
        ('{"1": {"class_type": "A"}, "version": 0.4}', "'version' is not a node"),
        (" " * 200_001, "past the limit"),
        (None, "cannot be read.*No such file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unusable_file_is_named_with_its_cause(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(module, "MAX_FILE_BYTES", 200_000)
    if content is not None:
        (tmp_path / "w.json").write_text(content)
    with pytest.raises(WorkflowError, match=f"^w.json: .*{cause}"):
        module.load_workflow(tmp_path / "w.json")


def test_inputs_are_named_by_title_id_or_class():
    graph = text_to_image()
    graph["37:8"] = node("Custom", "v1.5 model", **{"mode.strength": 1})
    inputs = {
        "Sampler.steps": 4,
        "2.text": "ugly",
        "EmptyLatentImage.width": 64,
        "v1.5 model.mode.strength": 2,
        "Final.images": (4, 0),
    }
    assert changes(graph, lambda workflow: workflow.set_inputs(inputs)) == {
        "5.steps": 4,
        "2.text": "ugly",
        "4.width": 64,
        "37:8.mode.strength": 2,
        "7.images": ["4", 0],
    }


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"Sampler.step": 4}, "no input 'Sampler.step'; nearest: 'Sampler.steps'"),
        ({"positive.text": ""}, "nearest: 'Positive.text'"),
        ({"steps": 4}, "nearest: .*steps'"),
        ({"Twin.text": ""}, "fits 2 nodes; use one of '8.text', '9.text'"),
        ({"Sampler.steps": [1, 2, 3]}, "reads as a link"),
        ({"Sampler.steps": [512, 512]}, "reads as a link"),
    ],
)
def test_an_input_that_the_server_would_ignore_is_refused(inputs, cause):
    twins = {key: node("CLIPTextEncode", "Twin", text="") for key in "89"}
    with pytest.raises(WorkflowError, match=cause):
        Workflow(text_to_image() | twins).set_inputs(inputs)


def test_the_prompt_goes_to_the_positive_text_alone():
    dead = {"8": node("CLIPTextEncode", text="an old idea", clip=["1", 1])}
    assert prompted(text_to_image() | dead) == {"3.text": "a cat"}


def test_a_primitive_that_others_share_is_left_alone():
    graph = text_to_image(["8", 0]) | {"8": node("PrimitiveString", value="a fox")}
    graph["7"]["inputs"]["filename_prefix"] = ["8", 0]
    assert prompted(graph) == {"3.text": "a cat"}


@pytest.mark.parametrize(
    ("encoder", "fields"),
    [
        (
            node("CLIPTextEncodeSDXL", text_g="a fox", text_l="photo", clip=["1", 1]),
            "text_g text_l",
        ),
        (node("CLIPTextEncodeFlux", clip_l="", t5xxl="a fox", clip=["1", 1]), "clip_l t5xxl"),
        (node("CLIPTextEncode", text="", clip=["1", 1]), "text"),
        (
            node("ImpactWildcardEncode", wildcard_text="__pet__", populated_text="a fox"),
            "wildcard_text populated_text",
        ),
    ],
)
def test_every_field_of_the_encoder_is_set(encoder, fields):
    expected = {f"3.{name}": "a cat" for name in fields.split()}
    assert prompted(text_to_image() | {"3": encoder}) == expected


def test_every_pass_gets_the_prompt_unless_it_was_left_blank():
    assert prompted(two_passes("a fox ")) == {"3.text": "a cat", "8.text": "a cat"}
    assert prompted(two_passes("")) == {"3.text": "a cat"}


def test_a_prompt_with_no_certain_place_is_refused():
    with pytest.raises(WorkflowError, match=r"different prompts in '3.text', '8.text'.*inputs="):
        prompted(two_passes("sharp details"))
    with pytest.raises(WorkflowError, match="no text that is understood leads to an output"):
        prompted({"1": node("Odd", my_prompt="a fox"), "2": node("SaveImage", images=["1", 0])})
    with pytest.raises(WorkflowError, match="prompt= cannot be set"):
        Workflow(text_to_image()).set_prompt(" ")


def test_real_graphs_take_a_prompt_and_a_seed(data):
    """Each runs with exactly the new prompt and its own negative, or is refused as ambiguous."""
    taken = 0
    for file in sorted((data / "comfyui").rglob("*.*")):
        texts = split(file)[0].metadata().texts if file.suffix in (".png", ".webp") else {}
        if "prompt" not in texts:
            continue
        workflow = Workflow(json.loads(texts["prompt"]))
        workflow.set_seed(77)
        assert workflow.seed == 77
        try:
            workflow.set_prompt("a cat")
        except WorkflowError as error:
            assert "different prompts" in str(error)  # noqa: PT017
            continue
        if not workflow.takes_prompt:
            with pytest.raises(PromptNotFound, match="no text behind it"):
                read_prompt(file)
            continue
        savers = [key for key, name, _ in workflow.inputs() if name == "images"]
        assert {prompt_behind(workflow.graph(), key, False).text for key in savers} - {""} == {
            "a cat"
        }
        values = [value for *_, value in workflow.inputs()]
        assert all(text in values for text in read_prompt(file).negative), file.name
        taken += 1
    assert taken >= 12


def test_every_seed_is_set_and_links_become_literals():
    graph = two_passes("") | {
        "10": node("PrimitiveInt", value=5),
        "11": node("RandomNoise", noise_seed=["10", 0]),
    }
    top = 2**64 - 1
    assert changes(graph, lambda workflow: workflow.set_seed(np.uint64(top))) == {
        "5.seed": top,
        "9.seed": top,
        "11.noise_seed": top,
    }


@pytest.mark.parametrize("seed", [-1, 2**64, 1.5, "7", True])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(WorkflowError, match="whole number"):
        Workflow(text_to_image()).set_seed(seed)


def test_a_seed_with_no_place_is_refused():
    with pytest.raises(WorkflowError, match="no node has a seed"):
        Workflow({"1": node("EmptyImage")}).set_seed(1)


def test_the_graphs_own_seed_is_known_only_where_there_is_one():
    linked = text_to_image(seed=["8", 0]) | {"8": node("PrimitiveInt", value=5)}
    refiner = {"9": node("KSamplerAdvanced", noise_seed=0, add_noise="disable")}
    assert Workflow(linked | refiner).seed == 5
    assert Workflow(two_passes("")).seed is None


def test_a_change_that_another_would_undo_is_refused():
    graph = text_to_image(["9", 0]) | {
        "8": node("PrimitiveString", "Style", value="oil"),
        "9": node("StringConcatenate", string_a="a fox", string_b=["8", 0], delimiter=", "),
    }
    workflow = Workflow(graph)
    workflow.edit({"Style.value": "ink"}, None, 3)
    assert prompt_behind(workflow.graph(), "7", False).text == "a fox, ink"
    with pytest.raises(WorkflowError, match=r'"Style".* would do nothing'):
        Workflow(graph).edit({"Style.value": "ink"}, "a cat", None)
    with pytest.raises(WorkflowError, match="sets every seed"):
        Workflow(graph).edit({"Sampler.seed": 1}, None, 3)
    with pytest.raises(WorkflowError, match="a prompt goes in prompt="):
        Workflow(graph).edit("a cat", None, None)


def enhanced(request="a fox"):
    """As the official templates have it: an instruction, the request, and a switch around both."""
    return text_to_image(["14", 0]) | {
        "10": node("PrimitiveStringMultiline", value=request),
        "11": node("StringConcatenate", string_a="You are a prompt writer.", string_b=["10", 0]),
        "12": node("TextGenerate", prompt=["11", 0], clip=["1", 1]),
        "13": node("PrimitiveBoolean", "Enhance", value=True),
        "14": node("ComfySwitchNode", switch=["13", 0], on_true=["12", 0], on_false=["10", 0]),
    }


def test_the_prompt_goes_to_an_enhancer_and_does_not_cut_it_off():
    assert prompted(enhanced()) == prompted(enhanced("")) == {"10.value": "a cat"}
    styled = enhanced() | {
        "15": node("StringConcatenate", string_a=["14", 0], string_b="ink", delimiter=", "),
        "3": node("CLIPTextEncode", text=["15", 0], clip=["1", 1]),
    }
    assert prompted(styled) == {"10.value": "a cat"}
    inline = enhanced() | {"12": node("TextGenerate", prompt="Expand this prompt: a fox")}
    assert prompted(inline) == {"12.prompt": "Expand this prompt: a cat"}
    off = enhanced() | {"13": node("PrimitiveBoolean", "Enhance", value=False)}
    assert changes(off, lambda workflow: workflow.edit({"Enhance.value": True}, "a cat", None)) == {
        "10.value": "a cat",
        "13.value": True,
    }


def test_an_input_wins_over_the_prompt():
    graph = two_passes("a fox")
    assert changes(graph, lambda workflow: workflow.edit({"8.text": "sharp"}, "a cat", None)) == {
        "3.text": "a cat",
        "8.text": "sharp",
    }


@pytest.mark.parametrize(("own", "changed"), [("", {}), ("a fox, whole", {"8.prompt": "a cat"})])
def test_a_gate_is_passed_through_and_judges_the_new_prompt(own, changed):
    graph = text_to_image() | {
        "8": node("ComfyJudgeGate", images=["6", 0], prompt=own),
        "7": node("SaveImage", images=["8", 0]),
    }
    assert prompt_behind(Workflow(graph).graph(), "7", False).text == "a fox"
    assert prompted(graph) == {"3.text": "a cat"} | changed


@pytest.mark.parametrize(
    ("source", "seed"),
    [
        (node("Seed (rgthree)", seed=515), 515),
        (node("CR Seed", seed=515), 515),
        (node("Seed (rgthree)", seed=-1), None),
        (node("RandomInt", seed=515), None),
    ],
)
def test_a_seed_is_followed_to_its_node(source, seed):
    assert Workflow(text_to_image(seed=["8", 0]) | {"8": source}).seed == seed


@pytest.mark.parametrize(
    ("name", "saver", "prompt", "place"),
    [
        ("t5_link", "8", "a kite rises over a dune", "2.positive_prompt"),
        ("enhancer", "9", "a fox", "20.value"),
    ],
)
def test_the_reported_graphs(data, name, saver, prompt, place):
    graph = json.loads((data / "reported" / f"{name}.json").read_text())
    assert prompt_behind(Workflow(graph).graph(), saver, False).text == prompt
    assert prompted(graph) == {place: "a cat"}
