"""What a run gives back, and what it uploads."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from pytest_comfyjudge import Panel, WorkflowError
from pytest_comfyjudge.comfyui import downloads, uploads
from tests.support.fake_api import raw
from tests.support.fake_comfyui import described, node, png, text_to_image
from tests.support.panels import picture

INVERT = {
    "1": node("LoadImage", "Source", image="example.png"),
    "2": node("ImageInvert", image=["1", 0]),
    "3": node("SaveImage", images=["2", 0], filename_prefix="inverted"),
}


def blue(output):
    return output.open().getpixel((0, 0))[2]


def several_outputs():
    graph = text_to_image(batch=2)
    return graph | {
        "10": node("ImageInvert", image=["6", 0]),
        "11": node("SaveImage", "Inverted / copy", images=["10", 0], filename_prefix="a/b"),
        "12": node("PreviewImage", "Draft", images=["6", 0]),
    }


def test_the_result_goes_straight_to_the_judges(client, tmp_path):
    (tmp_path / "portrait.json").write_text(json.dumps(text_to_image(batch=2)))
    result = client.run(tmp_path / "portrait.json", prompt="a cat", seed=7)
    assert (len(result), result.prompt, result.seed, result.seconds) == (2, "a cat", 7, 1.25)
    assert [blue(output) for output in result] == [7, 8]
    assert result[0].origin == {
        "workflow": "portrait.json",
        "seed": 7,
        "seconds": 1.25,
        "node": "Final",
    }
    panel = Panel(panel="screen")
    verdicts = panel.each(result)
    assert [(v.name, v.prompt, bool(v)) for v in verdicts] == [
        ("portrait-seed7-1.png", "a cat", True),
        ("portrait-seed7-2.png", "a cat", True),
    ]
    assert panel.rank([result[1], result[:1]])[0].image is result[1]


def test_named_inputs_win_and_the_prompt_is_the_one_that_ran(client):
    inputs = {"Positive.text": "a dog", "Sampler.seed": np.int64(3)}
    result = client.run(text_to_image(), inputs, prompt="a cat")
    assert (result.prompt, result.seed, blue(result[0])) == ("a dog", 3, 3)


def test_each_output_has_the_prompt_behind_it(client):
    other = {f"2{key}": entry for key, entry in text_to_image("a dog").items()}
    for entry in other.values():
        links = {n: [f"2{v[0]}", v[1]] for n, v in entry["inputs"].items() if isinstance(v, list)}
        entry["inputs"].update(links)
    result = client.run(text_to_image("a fox") | other)
    assert [(o.name, o.prompt) for o in result] == [
        ("graph-Final-7-seed1.png", "a fox"),
        ("graph-Final-27-seed1.png", "a dog"),
    ]
    assert result.prompt is None
    assert result["27"].prompt == "a dog"


def test_outputs_are_picked_by_title_and_previews_only_when_asked(client, server):
    result = client.run(several_outputs())
    assert [output.title for output in result] == ["Final"] * 2 + ["Inverted / copy"] * 2
    assert [blue(output) for output in result["Inverted / copy"]] == [254, 253]
    assert not any(request.query.get("type") == "temp" for request in server.requests)
    assert [blue(output) for output in result["Draft"]] == [1, 2]
    with pytest.raises(WorkflowError, match=r"no output is named 'final'.*\"Final\""):
        result["final"]


def test_previews_are_judged_where_nothing_is_saved(client):
    graph = text_to_image() | {"7": node("PreviewImage", images=["6", 0])}
    assert [blue(output) for output in client.run(graph)] == [1]


def test_names_are_the_same_in_every_run_and_safe_to_save(client, server, tmp_path):
    first, second = client.run(several_outputs()), client.run(several_outputs())
    assert [o.name for o in first] == [o.name for o in second]
    paths = second.save(tmp_path / "new")
    assert paths[3] == tmp_path / "new" / "graph-Inverted_copy-seed1-2.png"
    assert [path.read_bytes() for path in paths] == [output.data for output in first]


def test_a_rerun_never_gets_a_cached_file_that_was_replaced_since(client, server):
    client.run(text_to_image())
    server.files = dict.fromkeys(server.files, png(picture(99)))
    assert blue(client.run(text_to_image())[0]) == 1
    first, second = server.sent("/prompt")
    assert first["client_id"]
    assert first["prompt_id"] != second["prompt_id"]
    assert first["prompt"]["5"] == second["prompt"]["5"], "only the saving is done again"


def test_a_prefix_that_was_set_by_name_is_kept(client, server):
    for _ in range(2):
        assert blue(client.run(text_to_image(), {"Final.filename_prefix": "mine"})[0]) == 1
    assert list(server.files) == [("output", "", "mine_00001_.png")]


def test_clips_are_taken_under_any_key_and_other_files_are_not(client, server):
    def entry(name, kind="output"):
        server.files[kind, "", name] = name.encode()
        return {"filename": name, "subfolder": "", "type": kind}

    listed = {
        "8": {"gifs": [entry("vhs.MP4")], "text": ["words"], "audio": [entry("sound.flac")]},
        "1": {"images": [entry("given.png", "input")]},
    }
    server.rewrite = lambda history: history["outputs"].update(listed)
    graph = text_to_image() | {"7": node("SaveWEBM", images=["6", 0], filename_prefix="clip")}
    assert [(o.name, o.data) for o in client.run(graph | {"8": node("CreateVideo")})] == [
        ("graph-SaveWEBM-seed1.webm", b"a clip"),
        ("graph-CreateVideo-seed1.mp4", b"vhs.MP4"),
    ]


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        ({}, "succeeded with no files"),
        ({"7": {"images": []}}, "succeeded with no files"),
        ({"7": {"latents": [{"filename": "a.latent"}]}}, "no files to judge, only a.latent"),
        ({"1": {"images": [{"filename": "a.png", "type": "input"}]}}, "succeeded with no files"),
        ({"6": {"images": [{"filename": "a.png", "type": "temp"}]}}, '"Final".* saved no file'),
        ({"7": {"images": [{"filename": "a.png"}]}}, "a.png of node 7 .* no longer has it"),
        ({"7": {"images": [{"filename": f"{n}.png"} for n in range(2001)]}}, "limit is 2,000"),
    ],
)
def test_a_success_without_its_files_is_an_error(client, server, outputs, cause):
    server.rewrite = lambda history: history.update(outputs=outputs)
    with pytest.raises(WorkflowError, match=cause):
        client.run(text_to_image())


@pytest.mark.parametrize("kind", ["SaveImageWebsocket", "Image Save", "AcmeBucket"])
@pytest.mark.parametrize("other", ["PreviewImage", "SaveImage"])
@pytest.mark.parametrize("said", [{}, {"9": {"images": []}}, {"9": {"text": ["done"]}}])
def test_a_draft_never_stands_in_for_a_saver_that_lists_no_file(client, server, kind, other, said):
    server.types[kind] = described(True, result="IMAGE")
    server.rewrite = lambda history: history["outputs"].update(said)
    graph = text_to_image() | {
        "7": node(other, images=["6", 0], filename_prefix="draft"),
        "8": node("ImageInvert", image=["6", 0]),
        "9": node(kind, result=["8", 0]),
    }
    with pytest.raises(WorkflowError, match=rf"node 9 \({kind}\) saved no file"):
        client.run(graph)


def test_other_output_nodes_are_not_taken_for_savers(client, server):
    server.types |= {
        "Tagger": described(True, image="IMAGE"),
        "SaveLatent": described(True, samples="LATENT"),
        "FreeMemory": described(True, source="*"),
        "SaveToMemory": described(image="IMAGE"),
    }
    server.rewrite = lambda history: history["outputs"].update({"8": {"tags": ["fox"]}})
    graph = text_to_image() | {
        "8": node("Tagger", image=["6", 0]),
        "9": node("SaveLatent", samples=["5", 0]),
        "10": node("FreeMemory", source=["6", 0]),
        "11": node("SaveToMemory", image=["6", 0]),
    }
    assert len(client.run(graph)) == 1


@pytest.mark.parametrize("faults", [{}, {"/object_info": raw("", 404)}])
def test_the_reported_saver_is_named_also_behind_a_narrow_proxy(client, server, data, faults):
    server.types["Image Save"], server.faults = described(True, images="IMAGE"), faults
    with pytest.raises(WorkflowError, match=r"node 7 \(Image Save\) saved no file"):
        client.run(data / "reported" / "unlisted_saver.json", {"8.image": picture()})


def test_the_files_of_a_run_have_a_limit_together(client, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_BYTES", len(png(picture(1))) * 3 // 2)
    assert len(client.run(text_to_image())) == 1
    with pytest.raises(WorkflowError, match=r"_00002_.png of .* passes a run's limit"):
        client.run(text_to_image(batch=2))


def test_files_pictures_and_results_are_uploaded(client, tmp_path):
    (tmp_path / "my föto.PNG").write_bytes(png(picture(1)))
    values = [
        tmp_path / "my föto.PNG",
        png(picture(2)),
        io.BytesIO(png(picture(3))),
        picture(4),
        np.asarray(picture(5))[None] / 255,
        client.run(text_to_image(seed=6)),
    ]
    found = [blue(client.run(INVERT, {"Source.image": value})[0]) for value in values]
    assert found == [254, 253, 252, 251, 250, 249]


def test_an_upload_is_named_by_its_content_and_the_servers_name_is_used(client, server, tmp_path):
    for n in (1, 2, 1):
        (tmp_path / "in.png").write_bytes(png(picture(n)))
        client.run(INVERT | {"1": node("LoadImage", image=tmp_path / "in.png")})
    first, second, third = (graph["1"]["inputs"]["image"] for graph in server.graphs)
    assert first == third != second
    server.files["input", *first.split("/")] = png(picture(99))
    assert blue(client.run(INVERT, {"1.image": tmp_path / "in.png"})[0]) == 254


def test_alpha_survives_because_it_is_the_mask(client, server):
    pixels = np.dstack([np.asarray(picture()), np.tri(48, dtype="uint8") * 255])
    for value in (Image.fromarray(pixels), pixels / 255, pixels.transpose(2, 0, 1)):
        client.run(INVERT, {"1.image": value})
        sent = Image.open(io.BytesIO(server.sent("/upload/image")[-1]["image"][1]))
        assert np.array_equal(sent, pixels)


def test_what_cannot_be_uploaded_is_refused_before_the_job(client, server, tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_UPLOAD_BYTES", 1000)
    for value, cause in [
        (tmp_path / "gone.png", r"gone.png cannot be uploaded .*\"Source\".*: no such file"),
        (tmp_path, "a folder"),
        (bytes(1001), "past the limit"),
        (np.zeros((2, 8, 8, 3)), "2 pictures; pick one"),
        (object(), "pass a number"),
    ]:
        with pytest.raises(WorkflowError, match=cause):
            client.run(INVERT, {"1.image": value})
    assert not server.requests
    server.faults["/upload"] = raw("", 413)
    with pytest.raises(WorkflowError, match="too big"):
        client.run(INVERT, {"1.image": b"12345"})
