"""The prompt of a file that ComfyUI saved: from the graph that ran, or else from the editor's."""

from pathlib import Path

from ..comfyui_graph.editor import from_workflow, is_workflow
from ..comfyui_graph.errors import Unreadable
from ..comfyui_graph.graph import Graph, is_api_graph
from ..comfyui_graph.outputs import saved_prompt
from ..inputs.metadata import Metadata
from .reading import CONTAINERS, EmbeddedPrompt, Fields, Json


def read_graph(fields: Fields, metadata: Metadata, location: Path | None) -> EmbeddedPrompt | None:
    if (data := graph_that_ran(fields)) is None:
        return None
    return EmbeddedPrompt(*saved_prompt(Graph.from_api(data), metadata, location), "ComfyUI graph")


def read_workflow(
    fields: Fields, metadata: Metadata, location: Path | None
) -> EmbeddedPrompt | None:
    # The editor's form can differ from what ran, so it never overrules the graph that did.
    if graph_that_ran(fields):
        return None
    for data in fields.objects("workflow"):
        if is_workflow(data) or is_api_graph(data):
            graph = from_workflow(data) if is_workflow(data) else Graph.from_api(data)
            return EmbeddedPrompt(*saved_prompt(graph, metadata, location), "ComfyUI workflow")
    if "workflow" in metadata.texts:
        raise Unreadable("its ComfyUI workflow is damaged")
    return None


def graph_that_ran(fields: Fields) -> Json | None:
    return next(filter(is_api_graph, fields.objects("prompt", *CONTAINERS)), None)
