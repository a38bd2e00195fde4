"""Reading a workflow from any file that holds one: JSON, or a picture or video of ComfyUI's."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..comfyui_graph.editor import is_workflow
from ..comfyui_graph.errors import InvalidWorkflowError, invalid_workflow
from ..comfyui_graph.graph import is_api_graph
from ..comfyui_graph.node_types import NodeTypes
from ..comfyui_graph.workflow import WANTED, Workflow
from ..core.errors import InputError
from ..inputs.errors import cause, file_label
from ..inputs.limits import is_media_name
from ..inputs.source import PathSource
from ..metadata.reading import CONTAINERS, Fields

MAX_FILE_BYTES = 32_000_000

GraphOrPath = Mapping[Any, Any] | str | os.PathLike[str]


def load_workflow(
    graph: GraphOrPath, folder: Path | None = None, types: NodeTypes | None = None
) -> Workflow:
    """A relative path is tried in `folder` first. Raises InvalidWorkflowError."""
    if not isinstance(graph, str | os.PathLike):
        return Workflow(graph, types=types)
    path, name = locate(graph, folder), workflow_name(graph)
    workflow = Workflow(_read(path, name), name, types)
    workflow.files = (path.absolute(),)
    return workflow


def workflow_name(graph: GraphOrPath) -> str:
    return file_label(Path(graph).name) if isinstance(graph, str | os.PathLike) else "graph"


def locate(path: str | os.PathLike[str], folder: Path | None) -> Path:
    """A relative path is tried in `folder`, and then in the current one."""
    given = Path(os.path.expanduser(path))  # noqa: PTH111
    return folder / given if folder and os.path.exists(folder / given) else given  # noqa: PTH110


def _read(path: Path, name: str) -> object:
    if is_media_name(path.name):
        return _embedded(path, name)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise invalid_workflow(name, f"{path} cannot be read ({cause(error)})") from None
    if len(content) > MAX_FILE_BYTES:
        raise invalid_workflow(name, f"the file is past the limit of {MAX_FILE_BYTES // 10**6} MB")
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        with suppress(InputError):  # It may be a picture under another name.
            return _embedded(path, name)
        raise invalid_workflow(name, f"this is not JSON ({cause(error)}); {WANTED}") from None


def _embedded(path: Path, name: str) -> object:
    """The graph that ran, or else the editor's, whose seed may have been changed since."""
    try:
        metadata = PathSource(path).metadata()
    except InputError as error:
        raise InvalidWorkflowError(*error.args) from None
    fields = Fields(metadata.texts if metadata else {})
    stored = list(fields.objects("prompt", *CONTAINERS, "workflow"))
    ran, saved = next(filter(is_api_graph, stored), None), next(filter(is_workflow, stored), None)
    if not (ran or saved):
        raise invalid_workflow(
            name, "it holds no ComfyUI graph; its metadata may have been stripped"
        )
    # Older versions leave the titles out of the graph that they run.
    for node in saved["nodes"] if ran and saved else ():
        with suppress(LookupError, TypeError, AttributeError):
            (ran or {})[str(node["id"])].setdefault("_meta", {"title": node["title"]})
    return ran or saved
