"""The two forms in which ComfyUI stores its graph in a file."""

from pathlib import Path

from ...inputs.metadata import Metadata
from ..fields import CONTAINERS, Fields, Json
from ..found import EmbeddedPrompt, Unreadable
from .graph import Graph, is_api_graph
from .outputs import saved_prompt
from .workflow import from_workflow, is_workflow


def read_graph(fields: Fields, metadata: Metadata, location: Path | None) -> EmbeddedPrompt | None:
    if (data := _graph_that_ran(fields)) is None:
        return None
    return EmbeddedPrompt(*saved_prompt(Graph.from_api(data), metadata, location), "ComfyUI graph")


def read_workflow(
    fields: Fields, metadata: Metadata, location: Path | None
) -> EmbeddedPrompt | None:
    # The editor's form can differ from what ran, so it never overrules the graph that did.
    if _graph_that_ran(fields):
        return None
    for data in fields.objects("workflow"):
        if is_workflow(data) or is_api_graph(data):
            graph = from_workflow(data) if is_workflow(data) else Graph.from_api(data)
            return EmbeddedPrompt(*saved_prompt(graph, metadata, location), "ComfyUI workflow")
    if "workflow" in metadata.texts:
        raise Unreadable("its ComfyUI workflow is damaged")
    return None


def _graph_that_ran(fields: Fields) -> Json | None:
    return next(filter(is_api_graph, fields.objects("prompt", *CONTAINERS)), None)
