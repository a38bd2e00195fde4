"""The commands and sample output of the pages on workflows, video, the screen and the critic.

The Python of workflows.md runs in comfyui/test_plugin.py, and that of critic.md in test_manual.py.
"""

import json
import shlex

from pytest_comfyjudge import Panel, Video
from pytest_comfyjudge.cli import main
from tests.support import clips, renders
from tests.support.fake_api import completion
from tests.support.fake_comfyui import server, text_to_image
from tests.support.panels import picture
from tests.test_manual import ROOT, blocks

__all__ = ["server"]


def block(page, language):
    [only] = blocks(ROOT / "docs" / page, language)
    return only


def test_the_workflow_commands(pytester, server, monkeypatch):
    monkeypatch.setenv("COMFYJUDGE_PANEL", "screen")
    for file in (pytester.mkdir("tests") / "test_portrait.workflow.json", "portrait.json"):
        (pytester.path / file).write_text(json.dumps(text_to_image()))
    jobs = []
    for line in block("workflows.md", "sh").replace("127.0.0.1:8188", server.url).splitlines():
        program, *arguments = shlex.split(line)
        if program == "pytest":
            pytester.runpytest_subprocess(*arguments).assert_outcomes(passed=1)
        else:
            assert main(arguments) == 0
        jobs.append(len(server.graphs) - sum(jobs))
    assert jobs == [1, 8, 4]
    assert len(list((pytester.path / "renders").iterdir())) == 4


def test_the_video_test(pytester):
    pytester.makepyfile(test_it=block("inputs.md", "python"))
    pytester.runpytest_inprocess("-W", "error").assert_outcomes(passed=1)


def test_the_words_for_a_broken_clip():
    frames, judge = clips.pan(33), Panel(panel="screen")
    spoilt = (clips.with_flash(frames, 20), frames[:17] + frames[16:17] * 16)
    said = [judge(Video(each, fps=16)).reasons[0] for each in spoilt]
    assert said == [
        "frame 21 of 33 at 1.25 s flickers: it flashes grey",
        "frame 17 of 33 at 1.00 s is frozen: it stays for 17 frames, "
        "up to frame 33 of 33 (the last) at 2.00 s",
    ]


def test_the_words_for_a_broken_animation():
    frames = clips.pan(5)
    black = frames[0].point(lambda _: 0)
    spoilt = ([*frames[:3], black], frames + [black] * 3)
    said = [renders.screened(*each)[0].message for each in spoilt]
    assert said == ["frame 4 of 4 (the last) is entirely black", block("screen.md", "text").strip()]


def test_the_variables_for_another_server(api, monkeypatch):
    api.answers = [completion()]
    for line in block("critic.md", "sh").replace("http://127.0.0.1:11434", api.url).splitlines():
        _, setting = shlex.split(line, comments=True)
        monkeypatch.setenv(*setting.split("="))
    assert Panel(panel="llm")(picture(), "a circle")
    asked = api.paths[0], api.requests[0]["model"], api.headers[0]["Authorization"]
    assert asked == ("/v1/chat/completions", "my-vision-model", "Bearer my-key")


def test_the_sheet_of_prompts(pytester):
    picture().save(pytester.mkdir("lions") / "001.png")
    (pytester.path / "sheet.csv").write_text(block("prompts.md", "text"))
    assert main(["check", "lions", "--prompts=sheet.csv", "--panel=screen", "--json=r.json"]) == 0
    [row] = json.loads((pytester.path / "r.json").read_text())["results"]
    assert (row["prompt"], row["origin"]["seed"]) == ("a lion, at dusk", 7)
