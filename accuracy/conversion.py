"""The editor's files, converted here and by ComfyUI's frontend: python -m accuracy.conversion

It needs a running ComfyUI, Chromium, and the package comfyui-workflow-templates-json.
"""

import argparse
import json
import shutil
from collections import Counter
from functools import cache
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

import requests

from pytest_comfyjudge.comfyui_graph.conversion import to_api
from pytest_comfyjudge.comfyui_graph.editor import EDITOR_ONLY
from pytest_comfyjudge.comfyui_graph.errors import Unreadable
from pytest_comfyjudge.comfyui_graph.node_types import NodeTypes

EXPORT = """async (workflow) => {
    await app.loadGraphData(workflow, true, false, null, {
        showMissingNodesDialog: false, showMissingModelsDialog: false, skipAssetScans: true,
    });
    return JSON.stringify((await app.graphToPrompt()).output);
}"""


def templates():
    for file in sorted((files("comfyui_workflow_templates_json") / "templates").iterdir()):
        data = json.loads(file.read_bytes()) if file.name.endswith(".json") else None
        if isinstance(data, dict) and isinstance(data.get("nodes"), list):
            yield file.name.removesuffix(".json"), data


def kinds(workflow):
    subgraphs = (workflow.get("definitions") or {}).get("subgraphs", [])
    found = {node["type"] for graph in (workflow, *subgraphs) for node in graph["nodes"]}
    return found - {subgraph["id"] for subgraph in subgraphs} - EDITOR_ONLY


def export(workflows, info, arguments, exports):
    """Adds to `exports` what the frontend makes of each, saving as it goes."""
    from playwright.sync_api import Error, sync_playwright

    def serve(route):
        url = route.request.url
        path = urlsplit(url).path.lstrip("/") or "index.html"
        if not url.startswith(arguments.server + "/"):
            route.abort()
        elif path.endswith("object_info"):
            route.fulfill(json=info)
        elif arguments.frontend and (arguments.frontend / path).is_file():
            route.fulfill(path=arguments.frontend / path)
        elif route.request.method != "GET":  # The frontend would store its settings there.
            route.fulfill(json={})
        else:
            route.continue_()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--disable-gpu", "--disable-background-networking"],
        )
        page = browser.new_page(viewport={"width": 300, "height": 200})
        page.route("**/*", serve)
        page.goto(arguments.server, timeout=600_000)
        page.wait_for_function("window.app?.graph && window.app.canvas", timeout=600_000)
        page.wait_for_timeout(10_000)
        page.evaluate("app.canvas.stopRendering(); document.body.style.display = 'none'")
        for name, workflow in workflows.items():
            try:
                exports[name] = json.loads(page.evaluate(EXPORT, workflow))
            except Error as error:
                exports[name] = error.message
            arguments.exports.write_text(json.dumps(exports))
        browser.close()


def differences(ours, theirs):
    """In what the server reads: each node's id, class and inputs."""
    for key in ours.keys() | theirs.keys():
        mine, other = ours.get(key, {}), theirs.get(key, {})
        if not mine or mine["class_type"] != other.get("class_type"):
            yield f"node {key}: {mine.get('class_type')}, not {other.get('class_type')}"
            continue
        for name in mine["inputs"].keys() | other["inputs"].keys():
            got, wanted = (node["inputs"].get(name, "nothing") for node in (mine, other))
            if got != wanted:
                yield f"{mine['class_type']} {key}.{name}: {got!r:.60}, not {wanted!r:.60}"


def job(graph, info):
    """What the server would do: its output nodes and their declared inputs, whatever the ids."""

    def plain(value):
        return json.dumps(value, sort_keys=True) if isinstance(value, dict) else value

    @cache
    def digest(key):
        kind, inputs = graph[key].get("class_type"), graph[key]["inputs"]
        groups = info.get(kind, {}).get("input", {})
        declared = {*groups.get("required", ()), *groups.get("optional", ())}
        read = {
            name: (digest(value[0]), value[1]) if isinstance(value, list) else plain(value)
            for name, value in inputs.items()
            if name.partition(".")[0] in declared
        }
        return hash((kind, frozenset(read.items())))

    outputs = (k for k, n in graph.items() if info.get(n.get("class_type"), {}).get("output_node"))
    return sorted(map(digest, outputs))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", help="such as http://127.0.0.1:8188")
    parser.add_argument("exports", type=Path, help="a JSON file that keeps the frontend's exports")
    parser.add_argument("--frontend", type=Path, help="the static folder of another frontend")
    parser.add_argument("--object-info", type=Path, help="a saved one, in place of the server's")
    arguments = parser.parse_args()
    if arguments.object_info:
        info = json.loads(arguments.object_info.read_bytes())
    else:
        info = requests.get(f"{arguments.server}/object_info", timeout=600).json()
    types = NodeTypes(lambda route: info if route == "/object_info" else {})
    every = dict(templates())
    known = {name: data for name, data in every.items() if kinds(data) <= info.keys()}
    exports = json.loads(arguments.exports.read_bytes()) if arguments.exports.exists() else {}
    if wanted := {name: data for name, data in known.items() if name not in exports}:
        export(wanted, info, arguments, exports)

    tally = Counter()
    for name, workflow in known.items():
        try:
            ours = to_api(workflow, types)
        except Unreadable as error:
            outcome, lines = "refused", [str(error)]
        else:
            if isinstance(exports[name], str):
                outcome, lines = "the frontend failed", exports[name].splitlines()[:1]
            else:
                lines = sorted(differences(ours, exports[name]))
                alike = job(ours, info) == job(exports[name], info)
                outcome = "identical" if not lines else "the same job" if alike else "different"
        tally[outcome] += 1
        if lines:
            print(f"{name}: {outcome}", *lines, sep="\n  ")
    print(f"The server knows the nodes of {len(known)} of {len(every)} templates: {dict(tally)}")


if __name__ == "__main__":
    main()
