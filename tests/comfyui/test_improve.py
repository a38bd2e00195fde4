"""`improve` for a workflow: what it changes, where, and what it keeps."""

import copy
import json
from pathlib import Path

import pytest
from PIL import Image, PngImagePlugin

from pytest_comfyjudge import Advice, Opinion, Panel, WorkflowError
from pytest_comfyjudge.cli import main
from pytest_comfyjudge.comfyui_graph.tuning import emphasized
from pytest_comfyjudge.testing import ScriptedJudge
from tests.support.fake_api import raw
from tests.support.fake_comfyui import described, node, png, text_to_image
from tests.support.panels import picture
from tests.test_manual import ROOT, blocks

BLACK = Image.new("RGB", (48, 48))


def bad(problem, subject="", score=None):
    return Opinion("bad", score, advice=[Advice(problem, "seen", "change it", subject)])


def judging(*answers):
    own = ScriptedJudge("mine", *(each if each == "good" else _opinion(each) for each in answers))
    return Panel([own], panel="mine")


def _opinion(answer):
    return bad(answer) if isinstance(answer, str) else answer


def sampled(**inputs):
    graph = text_to_image("a fox in a red scarf")
    graph["5"]["inputs"] |= {"cfg": 7.0} | inputs
    return graph


@pytest.fixture
def changes(client, server):
    """What differs from the graph in each further try, after these problems in turn."""

    def tried(graph, *problems, **keywords):
        server.types = {each["class_type"]: described() for each in graph.values()} | server.types
        before = copy.deepcopy(graph)
        found = client.improve(graph, judge=judging(*problems, "good"), tries=9, **keywords)
        assert graph == before
        assert len(server.graphs) == len(found.tries)
        return [dict(each.changes) for each in found.tries[1:]]

    return tried


@pytest.mark.parametrize(
    ("inputs", "problem", "expected"),
    [
        ({"cfg": 14}, "burnt", {"Sampler.cfg": 6}),
        ({"cfg": 1.0}, "burnt", {"Sampler.seed": 2}),
        ({"cfg": 1.0}, "washed_out", {"Sampler.cfg": 3.5}),
        ({"steps": 1}, "unfinished", {"Sampler.steps": 20}),
        ({"steps": 25}, "noisy", {"Sampler.steps": 50}),
        ({"steps": 2, "cfg": 1}, "noise", {"Sampler.steps": 8}),
        ({"steps": 5}, "collapsed", {"Sampler.steps": 20, "Sampler.cfg": 3.5}),
        ({}, "black", {"Sampler.seed": 2}),
        ({}, bad("unwanted", "people"), {"Negative.text": "blurry, people", "Sampler.seed": 2}),
        ({}, "watermark", {"Negative.text": "blurry, watermark", "Sampler.seed": 2}),
        ({"cfg": 14}, "oversharpened", {"Sampler.cfg": 6}),
        ({}, bad("unwanted", "Blurry"), {"Sampler.seed": 2}),
        ({"seed": 2**64 - 1}, "hands", {"Sampler.seed": 0}),
        ({"cfg": 14}, "low_quality", {"Sampler.cfg": 6, "Sampler.seed": 2}),
        ({"steps": 2}, "off_prompt", {"Sampler.steps": 20, "Sampler.seed": 2}),
        (
            {},
            bad("missing", "a red scarf"),
            {"Positive.text": "a fox in a (red scarf:1.3)", "Sampler.seed": 2},
        ),
    ],
)
def test_it_changes_what_the_advice_means(changes, inputs, problem, expected):
    assert changes(sampled(**inputs), problem) == [expected]


@pytest.mark.parametrize(
    "check", [{"size": "64x64"}, {"alpha": True}, {"frame_count": 17}, {"max_seconds": 1}]
)
def test_no_try_is_spent_on_what_no_seed_can_change(client, server, check):
    found = client.improve(sampled(), panel="screen", **check)
    assert (bool(found), found.best.decided_by, len(server.graphs)) == (False, *check, 1)


def test_an_overshoot_is_taken_back_by_half_and_no_try_is_repeated(changes):
    tried = changes(sampled(cfg=8), "burnt", "washed_out", "burnt", "washed_out")
    assert [each["Sampler.cfg"] for each in tried] == [4, 6.5, 5.2, 5.8]


@pytest.mark.parametrize(
    ("cfg", "problem", "more"),
    [
        (3, "off_prompt", {"Sampler.cfg": 5.5}),
        (3, "low_quality", {"Sampler.steps": 40}),
        (3, "black", {}),
        (1, "off_prompt", {}),
    ],
)
def test_what_a_new_seed_did_not_mend_gets_more_guidance_or_steps(changes, cfg, problem, more):
    expected = [{"Sampler.seed": 2}, {"Sampler.seed": 3} | more]
    assert changes(sampled(cfg=cfg), problem, problem) == expected


def test_it_keeps_within_the_servers_bounds_and_stops_when_nothing_is_left(changes, server):
    server.types["Service"] = described(
        steps=["INT", {"min": 1, "max": 12}], cfg_scale=["INT", {"min": 9, "max": 30}]
    )
    graph = {
        "1": node("EmptyImage", batch_size=1),
        "2": node("Service", image=["1", 0], steps=2, cfg_scale=25),
        "3": node("SaveImage", images=["2", 0]),
    }
    server._pictures = lambda *_: [picture()]
    assert changes(graph, "collapsed", "collapsed") == [
        {"Service.steps": 12, "Service.cfg_scale": 9}
    ]


def custom_sampler():
    return sampled() | {
        "5": node(
            "SamplerCustomAdvanced",
            noise=["10", 0],
            guider=["11", 0],
            sigmas=["14", 0],
            latent_image=["4", 0],
        ),
        "10": node("RandomNoise", noise_seed=["15", 0], seed=1),
        "11": node("BasicGuider", model=["1", 0], conditioning=["12", 0]),
        "12": node("FluxGuidance", conditioning=["3", 0], guidance=["16", 0]),
        "13": node("BasicScheduler", model=["1", 0], steps=["18", 0]),
        "14": node("SplitSigmas", sigmas=["13", 0], step=2),
        "15": node("PrimitiveInt", "Seed", value=7),
        "16": node("PrimitiveFloat", "Guidance", value=20.0),
        "17": node("PrimitiveInt", "Few", value=4),
        "18": node("ComfySwitchNode", switch=True, on_true=["17", 0], on_false=30),
        "19": node("KSampler", "Unused", steps=1, cfg=30, seed=1),
    }


def test_it_follows_links_and_custom_samplers(changes):
    assert changes(custom_sampler(), "burnt", "unfinished", "black")[-1] == {
        "Guidance.value": 6,
        "Few.value": 20,
        "SplitSigmas.step": 10,
        "Seed.value": 8,
        "RandomNoise.seed": 2,
    }


def test_a_pass_that_only_estimates_depth_keeps_its_one_step(changes):
    graph = sampled(latent_image=["8", 0]) | {
        "8": node("SamplerCustomAdvanced", noise=["9", 0], sigmas=["10", 0], latent_image=["4", 0]),
        "9": node("DisableNoise"),
        "10": node("BasicScheduler", steps=1),
    }
    assert changes(graph, "unfinished") == [{"Sampler.steps": 40}]


def test_a_value_that_others_read_too_is_left_to_them(changes):
    graph = sampled(steps=["8", 0]) | {"8": node("PrimitiveInt", value=4)}
    graph["4"]["inputs"]["width"] = ["8", 0]
    assert changes(graph, "unfinished") == [{"Sampler.steps": 20}]


def test_two_samplers_keep_their_shares_of_one_schedule(changes):
    graph = sampled(steps=4, start_at_step=3, end_at_step=10000, add_noise="disable")
    graph["8"] = copy.deepcopy(graph["5"]) | {"_meta": {"title": "Base"}}
    graph["8"]["inputs"] |= {"start_at_step": 0, "end_at_step": 3, "add_noise": "enable"}
    graph["5"]["inputs"]["latent_image"] = ["8", 0]
    assert changes(graph, "unfinished", "black")[-1] == {
        "Base.steps": 20,
        "Base.end_at_step": 15,
        "Sampler.steps": 20,
        "Sampler.start_at_step": 15,
        "Base.seed": 2,
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("foxes, a Fox", "foxes, a (Fox:1.3)"),
        ("(a fox:1.2), snow", "(a fox:1.4), snow"),
        ("(fox:1.4)", "(fox:1.5)"),
        ("(fox:1.8)", "(fox:1.8)"),
        ("<lora:fox:1> embedding:fox", "<lora:fox:1> embedding:fox"),
    ],
)
def test_a_weight_is_added_or_raised(text, expected):
    assert emphasized(text, "a fox") == expected


def test_a_weight_reaches_no_judge_and_no_encoder_that_cannot_read_it(client, server, changes):
    other = sampled() | {"3": node("TextEncodeQwenImageEdit", prompt="a fox", clip=["1", 1])}
    assert changes(other, bad("missing", "fox")) == [{"Sampler.seed": 2}]
    found = client.improve(sampled(), prompt="a cat", judge=judging(bad("missing", "cat"), "good"))
    assert server.graphs[-1]["3"]["inputs"]["text"] == "a (cat:1.3)"
    assert found.best.prompt == "a cat"


def test_the_best_try_is_kept_and_its_graph_runs_again(client, server, tmp_path):
    judge = judging(*(bad("hands", score=score) for score in (2, 4, 3)))
    told = []
    found = client.improve(
        sampled() | {"4": node("LoadImage", "Source", image="a.png")},
        {"Source.image": picture()},
        tries=3,
        seed=[10, 30, 20],
        judge=judge,
        save_to=tmp_path,
        progress=lambda *said: told.append(said[:2]),
    )
    assert (bool(found), found.summary) == (False, "no good image in 3 tries; the best was try 2")
    assert (told, len(server.sent("/upload/image"))) == ([(1, 3), (2, 3), (3, 3)], 1)
    image, graph = found.saved
    assert (image.name, graph.name) == ("graph-seed30.png", "graph-best.json")
    assert json.loads(graph.read_text()) == found.graph
    assert found.graph["7"]["inputs"]["filename_prefix"] == "out"
    assert client.run(graph)[0].data == image.read_bytes() == png(picture(30))


def test_it_stops_when_it_cannot_judge_or_a_job_fails(client, server):
    found = client.improve(sampled(), judge=judging("burnt", RuntimeError("down")))
    assert (bool(found), len(found.tries), found.best.ok) == (False, 2, True)
    server.faults["/prompt"] = [None, raw("full", 500), raw("full", 500)]
    found = client.improve(sampled(), judge=judging("burnt"))
    assert found.summary.startswith("try 2 could not be judged")
    assert found.outputs.seed == 1
    with pytest.raises(WorkflowError, match="500: full"):
        client.improve(sampled(), judge=judging("burnt"))


@pytest.fixture
def folder(server, pytester, monkeypatch):
    """Seed 1 gives a black picture, and the screen is the only judge."""
    monkeypatch.setenv("COMFYJUDGE_SERVER", server.url)
    monkeypatch.setenv("COMFYJUDGE_PANEL", "screen")
    server.draw = lambda seed: BLACK if seed == 1 else picture(seed)
    Path("portrait.json").write_text(json.dumps(sampled()))


@pytest.mark.parametrize(
    ("flags", "code", "said"),
    [
        ([], 0, "bad as it stands, and good on try 2 with Sampler.seed=2"),
        (["--fail-under=100"], 0, "100% good (1 of 1 image)"),
        (["--set=Sampler.seed=5"], 0, "good as it stands"),
        (["--seeds=1,40"], 0, "with Sampler.seed=40"),
        (["--tries=1"], 1, "no good image in 1 try"),
        (["--tries=0"], 2, "tries must be"),
    ],
)
def test_the_command(folder, capsys, flags, code, said):
    assert main(["improve", "portrait.json", "--save-to=best", *flags]) == code
    assert said in "".join(capsys.readouterr())
    assert len(list(Path("best").iterdir())) == (0 if code == 2 else 2)


def test_the_command_keeps_its_best_when_the_server_fails(folder, server):
    server.faults["/prompt"] = [None, raw("", 500)]
    assert main(["improve", "portrait.json", "--save-to=best"]) == 3
    assert sorted(f.name for f in Path("best").iterdir()) == [
        "portrait-best.json",
        "portrait-seed1.png",
    ]


def test_the_manuals_code_and_command(folder, server, pytester):
    page = ROOT / "docs" / "loop.md"
    info = PngImagePlugin.PngInfo()
    info.add_text("prompt", json.dumps(sampled()))
    picture().save(pytester.path / "portrait.png", pnginfo=info)
    render = "def render(prompt, seed, cfg): return picture(seed).point(lambda v: v * (seed > 1))"
    pytester.makepyfile(my_pipeline=f"from tests.support.panels import picture\n{render}")
    pytester.makepyfile(**{f"test_{n}": code for n, code in enumerate(blocks(page, "python"))})
    pytester.syspathinsert()
    pytester.runpytest_inprocess("-W", "error", "--judge-fail-under=100").assert_outcomes(passed=2)
    [line] = blocks(page, "sh")
    assert main(line.replace("127.0.0.1:8188", server.url).split()[1:]) == 0
    assert json.loads(Path("best/portrait-best.json").read_text())["5"]["inputs"]["seed"] == 2
