"""The fixture and workflow files, in pytest runs."""

import json

import pytest
from PIL import Image

from tests.support.fake_api import raw, serving
from tests.support.fake_comfyui import FakeComfyUI, node, png, text_to_image
from tests.support.panels import picture
from tests.test_manual import ROOT, blocks

SECRET = "s3cr3t-t0ken"
BLACK = Image.new("RGB", (48, 48))


@pytest.fixture
def project(suite, server):
    """Its judges do what the prompt says. The runs are in this process, which is quicker."""

    def run(*arguments):
        reports = ("--judge-json=results.json", "--junitxml=junit.xml")
        return suite.pytester.runpytest_inprocess(*reports, *arguments)

    def export(name, graph):
        (suite.path / name).parent.mkdir(exist_ok=True)
        (suite.path / name).write_text(json.dumps(graph))

    suite.pytester.makeini(f"[pytest]\njudge_server = {server.url}")
    suite.quickly, suite.export = run, export
    return suite


def test_a_workflow_file_is_a_test(project):
    project.export("test_fine.workflow.json", text_to_image("good", seed=5, batch=2))
    project.export("deep/test_poor.workflow.json", text_to_image("bad"))
    project.export("test_editor.workflow.json", {"nodes": [], "links": []})
    project.export("other.workflow.json", text_to_image("good"))
    project.export("test_data.json", {})
    result = project.quickly()
    result.assert_outcomes(passed=1, failed=2)
    result.stdout.fnmatch_lines(
        [
            "BadImage: test_poor-seed1.png is bad, *",
            "*prompt*bad (from the workflow)",
            "*WorkflowError: test_editor.workflow.json: it has no node that runs",
        ]
    )
    assert "seeds" not in result.stdout.str().replace(str(project.path), "")
    assert project.rows == [("test_poor", "bad"), ("test_fine", "good"), ("test_fine", "good")]
    assert project.json["results"][1]["origin"] == {
        "workflow": "test_fine.workflow.json",
        "seed": 5,
        "seconds": 1.25,
        "node": "Final",
    }
    project.quickly("other.workflow.json").assert_outcomes(passed=1)


def test_no_server_is_red_and_so_is_a_failed_job_under_report_only(project, server):
    project.export("test_a.workflow.json", text_to_image("good"))
    project.write("def test_b(comfyui): comfyui.run('test_a.workflow.json')")
    server.faults["/prompt"] = raw("", 500)
    project.quickly("--judge-report-only").assert_outcomes(failed=2)
    assert project.json["totals"] == {"images": 1, "good": 0, "bad": 0, "could_not_judge": 1}
    project.pytester.makeini("[pytest]")
    result = project.quickly()
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(["*there is no server*--judge-server*"] * 2)


def test_the_fixture_finds_files_beside_the_test(project):
    project.export("deep/portrait.json", text_to_image("bad"))
    project.export("portrait.json", {})
    project.write(
        """
        @pytest.fixture(scope="module")
        def shared(comfyui):
            return comfyui.run("portrait.json", prompt="good")

        def test_asserted(shared):
            assert assert_good_image(shared).prompt == "good"

        def test_ranked(comfyui, judge):
            results = [comfyui.run("portrait.json", prompt=p, seed=3) for p in ("6.5", "9", "2")]
            assert judge.rank(results)[0].image is results[1][0]

        @pytest.mark.judge(seeds=[4, 9])
        def test_seeds(comfyui):
            verdicts = comfyui.assert_good_workflow("portrait.json", prompt="good", skip_llm=True)
            assert [verdict.origin["seed"] for verdict in verdicts] == [4, 9]
        """,
        name="deep/test_it",
    )
    project.pytester.syspathinsert()
    project.quickly().assert_outcomes(passed=3)


def test_a_projects_own_fixture_and_judge_images_server_are_left_alone(project, server):
    conftest = project.path / "conftest.py"
    own = "import pytest\n@pytest.fixture(scope='session')\ndef comfyui(): return 'mine'\n"
    conftest.write_text(conftest.read_text() + "\n" + own)
    project.export("test_a.workflow.json", text_to_image("good"))
    project.write(
        """
        from pytest_comfyjudge import judge_image

        def test_it(comfyui):
            assert comfyui == "mine"
            assert judge_image(picture(), "good", server="not an address")["verdict"] == "good"
        """
    )
    project.quickly().assert_outcomes(passed=2)
    assert len(server.graphs) == 1


def test_bad_seeds_within_the_allowance_fail_nothing(project, server, monkeypatch):
    project.export("test_a.workflow.json", text_to_image("good"))
    server.draw = lambda seed: BLACK if seed in (2, 9) else picture(seed)
    result = project.quickly("--judge-pass-rate=7 of 8")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["test_a.workflow.json: 7 of 8 seeds good, 7 needed; bad: seed 2"])
    assert [(row["image"], row["origin"]["seed"]) for row in project.json["results"]] == [
        (f"seed {seed}", seed) for seed in range(8)
    ]
    assert project.json["totals"]["bad"] == 1

    monkeypatch.setenv("COMFYJUDGE_SEEDS", "2-9")
    arguments = ("-o", "judge_pass_rate=7 of 8")
    result = project.quickly(*arguments)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        [
            "BadImage: test_a.workflow.json: 6 of 8 seeds good, 7 needed; bad: seed 2, 9",
            "seed 2 is bad: *black*",
        ],
        consecutive=True,
    )
    result = project.quickly(*arguments, "--judge-report-only")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*6 of 8 seeds good*"])


@pytest.mark.parametrize(
    ("route", "fault", "said", "rows"),
    [
        ("/view", raw("no picture"), "CouldNotJudge: *3 of 4 seeds good*not judge: seed 1", 4),
        ("/prompt", raw("", 500), "WorkflowError: test_a.workflow.json, seed 1: *500", 2),
    ],
)
def test_the_allowance_does_not_cover_a_seed_with_no_verdict(
    project, server, route, fault, said, rows
):
    project.export("test_a.workflow.json", text_to_image("good"))
    server.faults[route] = [None, fault]
    result = project.quickly("--judge-pass-rate=2 of 4")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([said])
    assert [row["ok"] for row in project.json["results"]] == [True, False, True, True][:rows]


def test_a_graph_without_a_seed_runs_once_and_must_be_good(project, server):
    blank = {"1": node("EmptyImage", batch_size=1), "2": node("SaveImage", images=["1", 0])}
    project.export("test_blank.workflow.json", blank)
    arguments = ("--judge-pass-rate=1 of 8", "--judge-panel=screen")
    project.quickly(*arguments).assert_outcomes(failed=1)
    assert len(server.graphs) == 1
    result = project.quickly(*arguments, "--judge-allow=blank")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["test_blank.workflow.json has no seed to vary*"])


def test_a_baseline_follows_each_seed_whatever_the_files_are_called(project, monkeypatch):
    project.export("test_a.workflow.json", text_to_image("9"))
    baseline = "--judge-baseline=baseline.json"
    assert project.quickly(baseline, "--judge-update-baseline", "--judge-seeds=3").ret == 0
    result = project.quickly(baseline, "--judge-seeds=2,0")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["Baseline: 2 images compared, 0 drifted"])
    monkeypatch.setenv("SCRIPT", "7")
    result = project.quickly(baseline, "--judge-pass-rate=2 of 3")
    result.stdout.fnmatch_lines(["BadImage: *0 of 3 seeds good*"])


@pytest.mark.parametrize("table", ["tool.pytest", "tool.pytest.ini_options"])
@pytest.mark.parametrize(("seeds", "rate"), [("2", "0.5"), ('"0,1"', '"1 of 2"')])
def test_the_keys_as_they_are_typed_in_toml(project, server, table, seeds, rate):
    (project.path / "tox.ini").unlink()
    keys = [f'judge_server = "{server.url}"', f"judge_seeds = {seeds}", f"judge_pass_rate = {rate}"]
    project.pytester.makepyprojecttoml("\n".join([f"[{table}]", *keys]))
    project.export("test_a.workflow.json", text_to_image("good"))
    project.quickly().stdout.fnmatch_lines(["*2 of 2 seeds good, 1 needed"])


def test_approved_pictures_follow_a_run_whatever_the_files_are_called(project, server):
    project.export("portrait.json", text_to_image(batch=2))
    project.write(
        """
        def test_it(comfyui, assert_looks_like):
            assert_looks_like(comfyui.run("portrait.json", seed=7))
        """
    )
    project.quickly("--judge-approve").assert_outcomes(passed=1)
    project.quickly().assert_outcomes(passed=1)
    server.draw = lambda seed: picture(seed).rotate(180)
    result = project.quickly()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*BadImage: *portrait-seed7-1.png*"])


def test_the_manuals_code(project, monkeypatch):
    monkeypatch.setenv("SCRIPT", "good")
    project.export("portrait.json", text_to_image())
    restyle = text_to_image() | {"4": node("LoadImage", "Source", image="example.png")}
    restyle["7"]["_meta"]["title"] = "Restyled"
    project.export("restyle.json", restyle)
    picture().save(project.path / "fox.png")
    project.pytester.makepyfile(test_it=blocks(ROOT / "docs" / "workflows.md", "python")[0])
    project.quickly("-W", "error").assert_outcomes(passed=3)


def test_no_report_holds_a_secret(project, server, monkeypatch):
    project.export("test_a.workflow.json", text_to_image("good"))
    project.write("def test_b(comfyui): comfyui.run('test_a.workflow.json')")
    server.faults["/view"] = lambda handler: raw(str(handler.headers), 500)(handler)
    monkeypatch.setenv("COMFYJUDGE_SERVER_HEADER", f"X-Key: {SECRET}")
    address = server.url.replace("//", f"//ana:{SECRET}@")
    loud = ("--showlocals", "--full-trace", "-vv", "--judge-html=r.html", "--judge-csv=r.csv")
    monkeypatch.setenv("COMFYJUDGE_SERVER", address)
    result = project.quickly(*loud)
    result.assert_outcomes(failed=2)
    assert server.requests[-1].headers["X-Key"] == SECRET
    usage = project.quickly(f"--judge-server-header={SECRET}")
    assert usage.ret == pytest.ExitCode.USAGE_ERROR
    files = [
        (project.path / n).read_text() for n in ("r.html", "r.csv", "results.json", "junit.xml")
    ]
    assert not any(SECRET in text for text in [*files, result.stdout.str(), usage.stderr.str()])


def test_workers_are_spread_over_the_servers(project, server):
    project.export("test_a.workflow.json", text_to_image("good"))
    with serving(FakeComfyUI()) as other:
        both = f"--judge-server={server.url},{other.url}"
        result = project.run(both, "--judge-seeds=2", "--dist=each", "--tx=2*popen")
        result.assert_outcomes(passed=2)
        result.stdout.fnmatch_lines(["*2 of 2 seeds good*"])
        assert [len(server.graphs), len(other.graphs)] == [2, 2]


def test_seeds_that_give_one_picture_are_red_whatever_their_files_hold(project, server):
    def stamped(_):
        for number, key in enumerate(server.files):
            server.files[key] = png(picture()) + bytes(number)

    server.rewrite = stamped
    project.export("test_a.workflow.json", text_to_image("good"))
    project.write("def test_b(comfyui): comfyui.assert_good_workflow('test_a.workflow.json')")
    result = project.quickly("--judge-pass-rate=1 of 3")
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(["*BadImage: *the seed changed nothing: 3 seeds gave*"] * 2)
    assert project.json["totals"]["bad"] == 4
