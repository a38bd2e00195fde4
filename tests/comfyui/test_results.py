"""Which of a job's files are its results, and what the checks learn of how they were made."""

import io
import json

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from pytest_comfyjudge import BadImage, Panel
from pytest_comfyjudge.cli import main
from tests.support.fake_comfyui import described, node, png, text_to_image
from tests.support.panels import picture


@pytest.fixture
def screen():
    return Panel(panel="screen")


@pytest.fixture
def lists(server):
    """Makes the node report these files, each a name and its bytes, in its lists."""

    def report(key, place="output", animated=None, **files):
        listed = {} if animated is None else {"animated": [animated]}
        for list_name, (name, data) in files.items():
            server.files[place, "", name] = data
            listed[list_name] = [{"filename": name, "subfolder": "", "type": place}]
        server.rewrite = lambda history: history["outputs"].update({key: listed})

    return report


SIDES = {
    "10": node("EmptyImage", batch_size=1),
    "11": node("ImageInvert", image=["6", 0]),
    "12": node("ImageAddNoise", image=["10", 0], seed=3),
    "13": node("ImageInvert", image=["10", 0]),
    "14": node("ImageScale", image=["10", 0]),
}


@pytest.mark.parametrize(
    ("a", "b", "judged"),
    [("6", "11", "b"), ("11", "6", "a"), ("12", "13", "a"), ("14", "13", "b"), ("6", "12", "ab")],
    ids=["before and after", "wired the other way", "render and input", "two edits", "two renders"],
)
def test_the_before_picture_of_a_comparison_is_no_result(client, server, lists, a, b, judged):
    server.types["ImageCompare"] = described(True, image_a="IMAGE", image_b="IMAGE")
    lists("7", "temp", a_images=("a.png", b"a"), b_images=("b.png", b"b"))
    graph = text_to_image() | SIDES | {"7": node("ImageCompare", image_a=[a, 0], image_b=[b, 0])}
    outputs = client.run(graph)
    assert b"".join(output.data for output in outputs).decode() == judged
    shown = ({"a": a, "b": b}[side] for side in judged)
    assert [o.prompt for o in outputs] == ["a fox" if k in ("6", "11") else None for k in shown]


def test_the_preview_of_a_step_on_the_way_is_no_result(client, server, lists):
    server.types["Crop"] = described() | {"has_intermediate_output": True}
    lists("8", "temp", images=("crop.png", b"crop"), input_images=("given.png", b"given"))
    steps = {"8": node("Crop", image=["6", 0]), "7": node("PreviewImage", images=["8", 0])}
    outputs = client.run(text_to_image() | steps)
    assert [output.node for output in outputs] == ["7"]
    assert [output.data for output in outputs["8"]] == [b"crop"]


def test_an_exr_beside_a_png(client, server, lists, screen, data):
    server.types["SaveImageAdvanced"] = described(True, images="IMAGE")
    lists("8", images=("out_00001.exr", (data / "unnamed" / "float.exr").read_bytes()))
    outputs = client.run(text_to_image() | {"8": node("SaveImageAdvanced", images=["6", 0])})
    judged = [(each.name[-3:], each.verdict, each.prompt) for each in screen.each(outputs)]
    assert judged == [("png", "good", "a fox"), ("exr", "good", "a fox")]


def video(*steps, saver="SaveAnimatedWEBP", length=17, prompt="a fox"):
    """The steps come between the decoder and the saver."""
    graph = text_to_image(prompt) | {
        "4": node("WanImageToVideo", width=48, height=48, length=length, batch_size=1)
    }
    last = "6"
    for key, (kind, inputs) in enumerate(steps, 20):
        graph[str(key)], last = node(kind, image=[last, 0], **inputs), str(key)
    return graph | {"7": node(saver, images=[last, 0], filename_prefix="clip")}


def saved(graph=None, frames=(0,) * 17, form="WEBP"):
    """As ComfyUI saves an animation. Pillow merges the frames that repeat."""
    first, *others = map(picture, frames)
    exif, texts, file = Image.Exif(), PngImagePlugin.PngInfo(), io.BytesIO()
    if graph:
        exif[0x0110] = "prompt:" + json.dumps(graph)
        texts.add_text("prompt", json.dumps(graph))
    stored = {"exif": exif} if form == "WEBP" else {"pnginfo": texts}
    first.save(file, form, save_all=True, append_images=others, duration=60, **stored)
    return file.getvalue()


FROZEN = "the animation is frozen: its graph made 17 frames, and all show one picture"
REPEATED = video(("RepeatImageBatch", {"amount": 17}), length=1)


@pytest.mark.parametrize(
    "file",
    [
        saved(video()),
        saved(video(("ImageScale", {"width": 48}), ("SomeFilm", {"batch_size": 4}))),
        saved(REPEATED),
        saved(video(saver="SaveAnimatedPNG"), form="PNG"),
    ],
    ids=["webp", "filtered", "repeated", "apng"],
)
def test_a_file_of_one_frame_whose_graph_made_a_clip_is_frozen(screen, file):
    assert not getattr(Image.open(io.BytesIO(file)), "is_animated", False)
    verdict = screen(file)
    assert (verdict.verdict, verdict.reasons[0]) == ("bad", FROZEN)
    assert screen(file, allow="frozen")
    assert screen(file, "a fox in a freeze frame")


@pytest.mark.parametrize(
    "file",
    [
        saved(video(length=1), [0]),
        saved(video(("ImageFromBatch", {"length": 1})), [0]),
        saved(video(("GetLastFrame", {})), [0]),
        saved(video(), [0], "PNG"),
        saved(video(saver="VHS_VideoCombine"), [0], "PNG"),
        saved(video() | {"8": node("Image Save", images=["6", 0])}, [0]),
        saved(video(), range(0, 170, 10)),
    ],
    ids=["one frame", "picked", "last", "converted", "thumbnail", "another saver", "moving"],
)
def test_any_other_file_is_not(screen, file):
    verdict = screen(file)
    assert verdict.ok
    assert "frames_made" not in verdict.origin
    assert FROZEN not in verdict.reasons


@pytest.mark.parametrize(
    ("graph", "animated", "made"),
    [
        (video(), True, 17),
        (video(saver="VHS_VideoCombine"), None, 17),
        (video(("Interpolate Frames", {})), True, "several"),
        (video(), False, None),
        (video(saver="Image Save"), None, None),
    ],
)
def test_a_run_knows_it_without_metadata(client, server, lists, screen, graph, animated, made):
    server.types = {each["class_type"]: described() for each in graph.values()}
    server.types[graph["7"]["class_type"]]["output_node"] = True
    lists("7", animated=animated, images=("clip.webp", saved()))
    verdict = screen(client.run(graph))
    assert (verdict.origin.get("frames_made"), bool(verdict)) == (made, not made)


@pytest.mark.parametrize("prompt", [None, "a vixen"])
def test_the_negative_prompt_reaches_a_check(client, screen, prompt):
    seen = []
    screen(client.run(text_to_image()), prompt, checks=[lambda s: seen.append(s.negative)])
    assert seen == ["blurry"]


def test_the_origin_says_whether_a_picture_went_in(client, screen, tmp_path):
    graph = {"1": node("LoadImage", image="a.png"), "2": node("SaveImage", images=["1", 0])}
    assert client.run(graph, {"1.image": picture()})[0].origin["input_image"]
    assert screen(saved(graph, [0], "PNG")).origin == {"input_image": True}


def test_an_output_remembers_the_files_that_it_was_made_from(client, tmp_path):
    graph = {"1": node("LoadImage", image="a.png"), "2": node("SaveImage", images=["1", 0])}
    (flow := tmp_path / "flow.json").write_text(json.dumps(graph))
    (given := tmp_path / "given.png").write_bytes(png(picture()))
    first = client.run(flow, {"1.image": given})
    assert first[0].made_from == (flow, given)
    assert client.run(graph, {"1.image": first})[0].made_from == (flow, given)
    assert client.run(graph, {"1.image": np.asarray(picture())})[0].made_from == ()


def test_a_workflow_takes_every_check(client):
    def is_blue(sample):
        assert sample.image.getpixel((0, 0))[2] == 1

    facts = {"size": (48, 48), "alpha": False, "frame_count": 1, "checks": [is_blue]}
    [verdict] = client.assert_good_workflow(text_to_image(), panel="screen", **facts)
    assert verdict.checks == dict.fromkeys(["size", "alpha", "frame_count", "is_blue"], "good")


def test_max_seconds_is_the_servers_own_time_for_the_job(client, server):
    server.polls = 3
    client.assert_good_workflow(text_to_image(), panel="screen", max_seconds=1.25)
    with pytest.raises(BadImage, match=r"ran for 1\.25 s, and the limit is 1\.2 s"):
        client.assert_good_workflow(text_to_image(), panel="screen", max_seconds=1.2)


def test_max_seconds_cannot_be_checked_on_a_plain_image(screen):
    verdict = screen(picture(), max_seconds=60)
    assert not verdict.ok
    assert "no run time" in verdict.error


UPSCALER = {
    "1": node("EmptyImage", batch_size=1),
    "2": node("ImageScale", image=["1", 0]),
    "3": node("SaveImage", images=["2", 0], filename_prefix="large"),
}


@pytest.mark.parametrize("graph", [text_to_image(), UPSCALER], ids=["seeded", "no seed"])
def test_a_cached_job_never_passes_for_a_fast_one(client, server, graph):
    judge = Panel(panel="screen", allow="blank", max_seconds=60)
    assert judge(client.run(graph))
    again = judge(client.run(graph))
    assert not again.ok
    assert "from its cache" in again.error
    for _ in range(2):
        client.assert_good_workflow(graph, judge=judge)
    assert server.graphs[-1]["1"] == graph["1"], "the loaded model stays in the cache"


@pytest.mark.parametrize(
    ("flow", "given", "sent"), [("private", "open", 0), ("open", "private", 0), ("open", "open", 1)]
)
def test_what_a_private_file_went_into_is_not_sent_away(server, api, tmp_path, flow, given, sent):
    graph = {"1": node("LoadImage", image="a.png"), "2": node("SaveImage", images=["1", 0])}
    for name in ("private", "open"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "flow.json").write_text(json.dumps(graph))
        picture().save(tmp_path / name / "in.png")
    (tmp_path / "private" / "pytest.ini").write_text("[pytest]\njudge_panel = local")
    flags = [f"--server={server.url}", f"--upload=1.image={tmp_path / given / 'in.png'}"]
    code = main(["run", str(tmp_path / flow / "flow.json"), *flags, "--prompt=x", "--panel=llm"])
    assert (code, len(api.requests)) == (0 if sent else 3, sent)
