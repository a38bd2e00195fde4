"""The importable assertions, and the specification's dict functions."""

import os
from typing import TYPE_CHECKING, Any

from .core.findings import FINDINGS
from .core.verdict import Verdict
from .pipeline.ledger import WHOLE_RUN
from .run import Run, running

if TYPE_CHECKING:
    from .panel import Panel
    from .pipeline.jobs import Prompts

_process = Run(WHOLE_RUN)
"""Outside pytest, all calls of these functions are one run."""


def assert_good_image(
    img: object, prompt: "Prompts" = None, *, name: str | None = None, **settings: Any
) -> Verdict:
    """Raise BadImage unless the image is good, and CouldNotJudge when there is no verdict.

    With no prompt, the one embedded in the file is used.
    """
    __tracebackhide__ = True
    return _recording_panel().assert_good_image(img, prompt, name=name, **settings)


def assert_looks_like(img: object, name: str | None = None, **settings: Any) -> Verdict:
    """Raise BadImage unless the image looks like the running test's approved picture.

    `--judge-approve` stores that picture. `name` tells a test's pictures apart.
    """
    __tracebackhide__ = True
    return _recording_panel().assert_looks_like(img, name, **settings)


def judge_image(
    image_path: object,
    prompt: "Prompts" = None,
    *,
    weights: dict[str, float] | None = None,
    threshold: float | None = None,
    clip_threshold: float | None = None,
    server: str | None = None,
    model: str | None = None,
    venv_python: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """The panel's verdict as a dict. Trouble is reported in it; only a bad setting raises.

    `server` is accepted and unused: nothing here needs a ComfyUI server.
    """
    __tracebackhide__ = True
    return quiet_panel(settings.pop("client", None))(
        image_path,
        prompt,
        weights=weights,
        threshold=threshold,
        clip_threshold=clip_threshold,
        model=model,
        venv_python=venv_python,
        **settings,
    ).to_dict()


comfyui_judge_image = judge_image


def score_aesthetic(image: object, **settings: Any) -> dict[str, Any]:
    """`{"ok": True, "score_0_10": ...}`, or `{"ok": False, "error": ...}`."""
    __tracebackhide__ = True
    return _one_judge("aesthetic", image, None, settings)


def score_clip_alignment(
    image: object, prompt: str | None = None, **settings: Any
) -> dict[str, Any]:
    """`{"ok": True, "score_0_1": ...}` with the cosine, or `{"ok": False, "error": ...}`."""
    __tracebackhide__ = True
    return _one_judge("clip", image, prompt, settings)


def critique_image_llm(image: object, prompt: str | None = None, **settings: Any) -> dict[str, Any]:
    """`{"ok", "verdict", "score_0_10", "reasons"}`, or `error`. It uploads the image, at a cost."""
    __tracebackhide__ = True
    return _one_judge("llm", image, prompt, settings)


def _one_judge(
    judge: str, image: object, prompt: str | None, settings: dict[str, Any]
) -> dict[str, Any]:
    __tracebackhide__ = True
    # These functions measure and give no verdict, so a blank image gets its score like any other.
    # The critic is the exception: a broken image is not worth paying for.
    alone: dict[str, Any] = {
        "panel": judge,
        "require": (),
        "veto": (),
        "allow": None if judge == "llm" else FINDINGS,
    }
    if judge == "llm" and not ("panel" in settings or _process.settings().panel_has_the_critic):
        why = "not sent, because the panel setting leaves the critic out; pass panel='llm'"
        return {"ok": False, "skipped": True, "error": why}
    result = judge_image(image, prompt, **(alone | settings))
    detail: dict[str, Any] = result["details"][judge]
    if judge == "llm" and result["ok"] and result["votes"][judge] == "skipped":
        detail["error"] = f"not sent, because {result['reasons'][0]}"
    return detail


def quiet_panel(client: Any = None) -> "Panel":
    """A panel that adds no rows. Under pytest it obeys the run's settings and its cap."""
    from .panel import Panel

    return Panel(client=client, run=_process)


def _recording_panel() -> "Panel":
    from .panel import Panel

    return Panel(run=running[-1] if running else _process)
