"""The nodes for ComfyUI. Only ComfyUI imports this, by way of what `install-nodes` writes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from comfy import model_management
from comfy_execution.graph import ExecutionBlocker

from ..checks.max_seconds import MaxSeconds
from ..comfyui_graph.errors import Unreadable
from ..comfyui_graph.graph import Graph
from ..comfyui_graph.passes import Passes, Prompt
from ..comfyui_graph.values import Values
from ..core.errors import CouldNotJudge, InputError
from ..core.text import count, one_line
from ..core.verdict import standing
from ..models.handle import release_gpu_memory
from ..panel import Panel
from ..pipeline.jobs import plan
from ..reports.failure import failure_text, headline
from ..results.records import Record
from ..run import Run
from ..settings.table import Settings

Latents = Mapping[str, Any]

_PANEL = "local"
_ROOM_BYTES = 3 * 2**30
"""What the local judges take on a GPU, at most."""
_RUN = Run()
"""One for the server's life, so that a long queue shares one cap on paid calls."""
_TIPS = {
    "prompt": "What the images should show. Left empty, it is the prompt that made them.",
    "panel": "The judges, such as local, quality, screen or local,llm.",
    "latents": "One for each image. Those of the images kept are passed on.",
    "top": "How many to keep.",
}


class _JudgingNode:
    CATEGORY = "image/judge"
    FUNCTION = "judge"
    OUTPUT_NODE = True
    RETURN_TYPES = ("IMAGE", "LATENT", "STRING")
    RETURN_NAMES = ("images", "latents", "verdicts")
    _OPTIONAL: ClassVar[dict[str, Any]] = {"latents": ("LATENT", {"tooltip": _TIPS["latents"]})}

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        required = {
            "images": ("IMAGE",),
            "prompt": ("STRING", {"default": "", "multiline": True, "tooltip": _TIPS["prompt"]}),
            "panel": ("STRING", {"default": _PANEL, "tooltip": _TIPS["panel"]}),
        }
        hidden = {"graph": "PROMPT", "node": "UNIQUE_ID"}
        return {"required": required, "optional": cls._OPTIONAL, "hidden": hidden}

    def judge(
        self,
        images: Any,
        prompt: str = "",
        panel: str = _PANEL,
        latents: Latents | None = None,
        top: int = 1,
        graph: Mapping[str, Any] | None = None,
        node: str = "",
    ) -> dict[str, Any]:
        if images.ndim == 3:  # Some packs drop the batch's axis.
            images = images[None]
        if latents is not None and len(latents["samples"]) != len(images):
            raise InputError(
                f"{count(len(latents['samples']), 'latent')} for {count(len(images), 'image')};"
                " connect the latents that these images were decoded from"
            )
        records = _judged(images, prompt.strip(), panel.strip() or _PANEL, graph or {}, node)
        kept = self._keep(records, top)
        text = _verdicts(records, kept)
        passed: tuple[object, object]
        if not kept:
            passed = ExecutionBlocker(None), ExecutionBlocker(None)
        elif latents is None:
            passed = images[kept], ExecutionBlocker(f"{type(self).__name__} was given no latents")
        else:
            passed = images[kept], _latents_at(latents, kept)
        return {"ui": {"text": [text]}, "result": (*passed, text)}

    def _keep(self, records: Sequence[Record], top: int) -> list[int]:
        raise NotImplementedError


class ComfyJudgeGate(_JudgingNode):
    DESCRIPTION = "Passes on the good images of a batch. With none, what follows does not run."

    def _keep(self, records: Sequence[Record], top: int) -> list[int]:
        return [record.index for record in records if record]


class ComfyJudgeBest(_JudgingNode):
    DESCRIPTION = "Keeps the best images of a batch, the best first, even if none is good."
    _OPTIONAL: ClassVar[dict[str, Any]] = {
        "top": ("INT", {"default": 1, "min": 1, "max": 4096, "tooltip": _TIPS["top"]}),
        **_JudgingNode._OPTIONAL,
    }

    def _keep(self, records: Sequence[Record], top: int) -> list[int]:
        return [record.index for record in sorted(records, key=standing)[:top]]


def _judged(
    images: Any, prompt: str, panel: str, graph: Mapping[str, Any], node: str
) -> list[Record]:
    """An image with no verdict stops the job: to pass it on or to drop it would be a guess."""
    judges = Panel(run=_RUN)
    # The job is still running, so it has no run time yet. Whoever queued it checks that.
    settings = judges.settings_for({"panel": panel}).without(MaxSeconds.max_seconds)
    found = Prompt((prompt,)) if prompt or settings.screen_only else _prompt_behind(graph, node)
    jobs = [
        replace(job, name=f"image {number}", prompt_optional=True)
        for number, job in enumerate(plan(images, found.text or None, None), 1)
    ]
    for job in jobs:
        job.source.negative = found.negative_text
    with _on_comfyuis_device(settings) as placed:
        records = list(judges.records(jobs, placed))
    if unjudged := [record for record in records if not record.ok]:
        raise CouldNotJudge(failure_text(unjudged))
    return records


def _prompt_behind(data: Mapping[str, Any], node: str) -> Prompt:
    graph = Graph.from_api(data)
    if node not in graph.nodes:
        raise InputError("this node was added as the graph ran, so fill in its prompt")
    try:
        return Passes(graph, Values(graph), False).behind(graph.nodes[node])
    except Unreadable as why:
        raise InputError(f"fill in this node's prompt, or link the text to it: {why}") from None


@contextmanager
def _on_comfyuis_device(settings: Settings) -> Iterator[Settings]:
    """ComfyUI cannot unload our models, so they leave the GPU before the next node runs."""
    device = model_management.get_torch_device()
    if settings.device == "auto" and device.type in ("cpu", "cuda", "mps"):
        settings = settings.updated({"device": device.type})
    if settings.device == "cuda" and not settings.screen_only:
        model_management.free_memory(_ROOM_BYTES, device)
    try:
        yield settings
    finally:
        release_gpu_memory()


def _latents_at(latents: Latents, kept: list[int]) -> Latents:
    """`batch_index` gives each the noise that it would have had in the whole batch."""
    samples, mask = latents["samples"], latents.get("noise_mask")
    places = latents.get("batch_index") or range(len(samples))
    chosen = {**latents, "samples": samples[kept], "batch_index": [places[n] for n in kept]}
    if mask is not None and mask.ndim > 2 and len(mask) > 1:
        chosen["noise_mask"] = mask[[n % len(mask) for n in kept]]
    return chosen


def _verdicts(records: Sequence[Record], kept: Sequence[int]) -> str:
    lines = [f"Kept {len(kept)} of {count(len(records), 'image')}."]
    if not kept:
        lines[0] += " What follows does not run."
    for record in (*(records[n] for n in kept), *(r for r in records if r.index not in kept)):
        score = f" (score {record.score:.1f})" * bool(record.voters)
        lines.append(f"{'kept' if record.index in kept else 'dropped'}: {headline(record)}{score}")
        lines += [f"  try: {one_line(advice.suggestion)}" for advice in record.advice[:1]]
    return "\n".join(lines)


NODE_CLASS_MAPPINGS = {node.__name__: node for node in (ComfyJudgeGate, ComfyJudgeBest)}
NODE_DISPLAY_NAME_MAPPINGS = {
    "ComfyJudgeGate": "Keep Good Images (comfyjudge)",
    "ComfyJudgeBest": "Keep Best Images (comfyjudge)",
}
WEB_DIRECTORY = str(Path(__file__).with_name("web"))

__all__ = ["NODE_CLASS_MAPPINGS", "NODE_DISPLAY_NAME_MAPPINGS", "WEB_DIRECTORY"]
