"""Against a real ComfyUI, named by COMFYJUDGE_TEST_SERVER. It needs no checkpoint and no GPU.

Use 0.33 or later. On 0.3.64 the tests of newer nodes are skipped, and the rest must pass.
"""

import json
import os
import time
import uuid

import pytest
import requests
from PIL import ImageOps

from pytest_comfyjudge import ComfyUI, Panel, WorkflowError
from pytest_comfyjudge.cli import main
from tests.support.fake_comfyui import node
from tests.support.panels import picture

ADDRESS = os.environ.get("COMFYJUDGE_TEST_SERVER") or os.environ.get("COMFYJUDGE_SERVER")


@pytest.fixture
def address(pytestconfig):
    given = pytestconfig.getoption("judge_server")
    if not (found := given[0] if given else ADDRESS):
        pytest.skip("neither --judge-server nor COMFYJUDGE_TEST_SERVER names a real ComfyUI")
    return found if "://" in found else f"http://{found}"


@pytest.fixture
def real(address):
    return ComfyUI(address, timeout=120, queue_timeout=300)


@pytest.fixture
def recent(real, address):
    if requests.get(f"{address}/node_replacements").status_code == 404:
        pytest.skip("this needs ComfyUI 0.33 or later")
    return real


def save(source, title=None):
    return node("SaveImage", title, images=[source, 0], filename_prefix="comfyjudge/test")


def empty(size=8, batch=1):
    return node("EmptyImage", width=size, height=size, batch_size=batch, color=0x336699)


INVERT = {
    "1": node("LoadImage", "Source", image="example.png"),
    "2": node("ImageInvert", image=["1", 0]),
    "3": save("2", "Inverted"),
    "4": node("PreviewImage", "As loaded", images=["1", 0]),
}
NO_MODEL = {
    "6": node("CheckpointLoaderSimple", "Model", ckpt_name="missing.safetensors"),
    "7": node("EmptyLatentImage", width=64, height=64, batch_size=1),
    "8": node("VAEDecode", samples=["7", 0], vae=["6", 2]),
    "9": save("8"),
}


def close(output, expected):
    """ComfyUI rounds down as it saves."""
    pairs = zip(output.open().tobytes(), expected.tobytes(), strict=True)
    return all(abs(a - b) <= 1 for a, b in pairs)


@pytest.mark.parametrize("n", range(4))
def test_uploads_of_one_name_do_not_collide(real, tmp_path, n):
    picture(60 * n).save(tmp_path / "in.png")
    result = real.run(INVERT, {"Source.image": tmp_path / "in.png"})
    assert [output.title for output in result] == ["Inverted"]
    assert close(result[0], ImageOps.invert(picture(60 * n)))
    assert close(result["As loaded"][0], picture(60 * n))
    assert Panel(panel="screen")(result)


@pytest.mark.parametrize("prefix", [{}, {"Inverted.filename_prefix": "comfyjudge/cached"}])
def test_a_cached_rerun(real, prefix):
    first, second = (real.run(INVERT, {"Source.image": picture(7)} | prefix) for _ in range(2))
    assert first[0].name == second[0].name
    assert close(second[0], ImageOps.invert(picture(7)))


@pytest.mark.parametrize("suffix", ["webm", "mp4"])
def test_a_clip(real, tmp_path, suffix):
    frames = [picture(10 * n) for n in range(9)]
    frames[6] = frames[6].point(lambda _: 0)
    frames[0].save(tmp_path / "in.webp", append_images=frames[1:], lossless=True)
    graph = {"1": node("LoadImage", image=tmp_path / "in.webp")}
    name = {"filename_prefix": "comfyjudge/clip"}
    if suffix == "webm":
        graph["2"] = node("SaveWEBM", images=["1", 0], codec="vp9", fps=8.0, crf=20.0, **name)
    else:
        graph["2"] = node("CreateVideo", images=["1", 0], fps=8.0)
        graph["3"] = node("SaveVideo", video=["2", 0], format="auto", codec="auto", **name)
    (clip,) = real.run(graph)
    verdict = Panel(panel="screen")(clip)
    assert (clip.name, verdict.ok, verdict.verdict) == (f"graph.{suffix}", True, "bad")
    assert "black" in verdict.reasons[0]
    assert "frame" in verdict.reasons[0]


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (NO_MODEL, r'refused the graph: node 6 "Model".*missing.safetensors'),
        (NO_MODEL | {"1": empty(), "2": save("1")}, r'only some outputs: node 6 "Model"'),
        ({"1": node("NoSuchNode"), "2": save("1")}, "NoSuchNode'? (not found|does not exist)"),
        ({"1": empty(size=0), "2": save("1")}, r"node 1 \(EmptyImage\): Value 0 smaller than min"),
        ({"1": empty(), "2": node("PreviewAny", source=["1", 0])}, "no files to judge"),
        (
            {
                "1": empty(),
                "2": node("ImageToMask", "Cut out", image=["1", 0], channel="alpha"),
                "3": node("MaskToImage", mask=["2", 0]),
                "4": save("3"),
            },
            r'node 2 "Cut out" \(ImageToMask\) failed: IndexError: index 3',
        ),
    ],
    ids=["refused", "partial", "unknown", "bounds", "no files", "execution"],
)
def test_a_failure_names_the_node(real, graph, cause):
    with pytest.raises(WorkflowError, match=cause):
        real.run(graph)


def test_a_timeout_stops_the_job(real, address):
    mark = uuid.uuid4().hex
    slow = {"0": empty(96) | {"_meta": {"title": mark}}, "200": save("199")}
    for n in range(1, 200):
        slow[str(n)] = node("ImageBlur", image=[str(n - 1), 0], blur_radius=20, sigma=5.0)
    with pytest.raises(WorkflowError, match=r"timed out after running for 0.3 s"):
        real.run(slow, timeout=0.3)
    for _ in range(600):
        jobs = requests.get(f"{address}/history", {"max_items": 50}).json().values()
        if ended := [job for job in jobs if mark in json.dumps(job["prompt"])]:
            break
        time.sleep(0.1)
    assert [job["status"]["messages"][-1][0] for job in ended] == ["execution_interrupted"]


def test_a_workflow_file_over_seeds(real, address, pytester, capsys):
    loaded = real.run(INVERT, {"Source.image": picture()}).graph["1"]
    noise = node("ImageAddNoise", image=["1", 0], seed=0, strength=0.01)
    file = pytester.path / "test_grain.workflow.json"
    file.write_text(json.dumps({"1": loaded, "2": noise, "3": save("2")}))
    options = [f"server={address}", "panel=screen", "pass-rate=2 of 3", "json=r.json"]

    def rows():
        results = json.loads((pytester.path / "r.json").read_text())["results"]
        assert len({row["pixels"] for row in results}) == 3
        return [(row["origin"]["seed"], row["verdict"]) for row in results]

    pytester.runpytest_subprocess(*(f"--judge-{o}" for o in options)).assert_outcomes(passed=1)
    assert rows() == [(0, "good"), (1, "good"), (2, "good")]
    assert main(["run", str(file), "--seeds=5-7", *(f"--{o}" for o in options)]) == 0
    assert rows() == [(5, "good"), (6, "good"), (7, "good")]


def test_a_video_in_which_nothing_moves(real, tmp_path):
    options = {"fps": 8.0, "lossless": True, "quality": 80, "method": "default"}
    graph = {
        "1": node("LoadImage", image=picture(3)),
        "2": node("RepeatImageBatch", image=["1", 0], amount=17),
        "3": node("SaveAnimatedWEBP", images=["2", 0], filename_prefix="comfyjudge/a", **options),
    }
    judge, [clip] = Panel(panel="screen"), real.run(graph)
    for given in (clip, clip.save(tmp_path / clip.name)):
        assert "frozen: its graph made 17 frames" in judge(given).reasons[0]
    assert judge(real.run(graph, {"2.amount": 1}))


def test_max_seconds_times_the_work_and_not_the_cache(real):
    graph = INVERT | {"1": node("LoadImage", image=picture(8))}
    real.run(graph)
    assert "from its cache" in Panel(panel="screen")(real.run(graph), max_seconds=60).error
    for _ in range(2):
        [verdict] = real.assert_good_workflow(graph, panel="screen", max_seconds=60)
        assert 0 < verdict.details["max_seconds"]["seconds"] < 60


def test_an_exr_beside_a_png_by_a_new_choice_of_format(recent):
    as_png = {"format": "png", "format.bit_depth": "16-bit", "format.input_color_space": "sRGB"}
    deep = node("SaveImageAdvanced", "Deep", images=["2", 0], filename_prefix="deep", **as_png)
    seen = []
    for inputs, suffix in (({}, "png"), ({"Deep.format": "exr"}, "exr")):
        result = recent.run(INVERT | {"5": deep}, {"Source.image": picture(5)} | inputs)
        assert [output.name[-3:] for output in result] == ["png", suffix]
        assert Panel(panel="screen")(result, checks=[lambda sample: seen.append(sample.image)])
        assert close(result[0], seen[-1])


def test_a_choice_with_its_new_sub_input(recent):
    by_factor = {"resize_type": "scale by multiplier", "resize_type.multiplier": 2.0}
    resize = node("ResizeImageMaskNode", "Resize", input=["1", 0], scale_method="area", **by_factor)
    inputs = {"Resize.resize_type": "scale width", "Resize.resize_type.width": 24}
    [output] = recent.run({"1": empty(), "2": resize, "3": save("2")}, inputs)
    assert output.open().size == (24, 24)


def test_only_the_after_picture_of_a_comparison(recent):
    compare = node("ImageCompare", image_a=["1", 0], image_b=["2", 0], compare_view="")
    graph = {"1": INVERT["1"], "2": INVERT["2"], "3": compare}
    [output] = recent.run(graph, {"Source.image": picture(6)})
    assert close(output, ImageOps.invert(picture(6)))


def test_a_renamed_node_is_checked_as_its_successor(recent):
    """Every renamed node of ComfyUI's own needs a model, so the test stops at its validation."""
    graph = {
        "1": node("T2IAdapterLoader", t2i_adapter_name="missing.safetensors"),
        "2": node("PreviewAny", source=["1", 0]),
    }
    with pytest.raises(WorkflowError, match=r"\(ControlNetLoader\).*control_net_name: 'missing"):
        recent.run(graph)
