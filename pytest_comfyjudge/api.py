"""The importable assertions, and the specification's dict functions."""

import os
from typing import TYPE_CHECKING, Any

from .core.findings import ALLOWABLE
from .core.verdict import Verdict
from .run import Run

if TYPE_CHECKING:
    from .panel import Panel
    from .pipeline.jobs import Prompts


def assert_good_image(
    img: object, prompt: "Prompts" = None, *, name: str | None = None, **settings: Any
) -> Verdict:
    """Fail the test unless the image is good.

    Args:
        img: A path, bytes, PIL image, array, tensor or video, or a batch of them.
        prompt: One for all images, or one each. By default, the one stored in the file.
        name: What to call the image in reports and in a baseline.
        **settings: Any setting, such as `size=(1024, 1024)` or `panel="local"`.

    Returns:
        The verdict, which is good unless `report_only` is set.

    Raises:
        BadImage: The image is bad, or below its baseline.
        CouldNotJudge: No verdict could be reached.
        SettingError: A setting is unknown or has a bad value.

    Example:
        assert_good_image("output/lion.png", "a lion at sunset")
    """
    __tracebackhide__ = True
    return _recording_panel().assert_good_image(img, prompt, name=name, **settings)


def assert_looks_like(img: object, name: str | None = None, **settings: Any) -> Verdict:
    """Fail the test unless the image looks like the one that `--judge-approve` stored for it.

    Args:
        img: Anything that `assert_good_image` takes.
        name: Tells a test's approved pictures apart.
        **settings: Any setting, such as `look_tolerance=2`.

    Returns:
        The verdict.

    Raises:
        BadImage: It looks different.
        CouldNotJudge: No picture is approved yet, or the image cannot be read.
        SettingError: A setting is bad, or no pytest test is running.

    Example:
        assert_looks_like(render(seed=7))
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
    """Judge an image and return the verdict as a dict. A bad or unreadable image raises nothing.

    Args:
        image_path: Anything that `assert_good_image` takes.
        prompt: By default, the one stored in the file.
        weights: Each judge's weight in the score. They do not change the verdict.
        threshold: The lowest good aesthetic score.
        clip_threshold: The lowest good CLIP cosine.
        server: Accepted and unused, since judging needs no ComfyUI server.
        model: The critic's model.
        venv_python: Another Python in which to run the models.
        **settings: Any other setting.

    Returns:
        A dict with `ok`, `verdict`, `score`, `votes`, `reasons`, `error` and `details`.

    Raises:
        SettingError: A setting is unknown or has a bad value.

    Example:
        judge_image("output/lion.png", "a lion at sunset")["verdict"]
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
    """LAION's aesthetic score of an image, even of a broken one.

    Args:
        image: Anything that `assert_good_image` takes.
        **settings: Any setting, such as `device="cpu"`.

    Returns:
        `{"ok": True, "score_0_10": ...}`, or `{"ok": False, "error": ...}`.

    Raises:
        SettingError: A setting is unknown or has a bad value.

    Example:
        score_aesthetic("output/lion.png")["score_0_10"]
    """
    __tracebackhide__ = True
    return _one_judge("aesthetic", image, None, settings)


def score_clip_alignment(
    image: object, prompt: str | None = None, **settings: Any
) -> dict[str, Any]:
    """The cosine of an image's and a prompt's CLIP embeddings.

    Args:
        image: Anything that `assert_good_image` takes.
        prompt: By default, the one stored in the file.
        **settings: Any setting, such as `crop="whole"`.

    Returns:
        `{"ok": True, "score_0_1": ...}`, or `{"ok": False, "error": ...}`.

    Raises:
        SettingError: A setting is unknown or has a bad value.

    Example:
        score_clip_alignment("output/lion.png", "a lion")["score_0_1"]
    """
    __tracebackhide__ = True
    return _one_judge("clip", image, prompt, settings)


def critique_image_llm(image: object, prompt: str | None = None, **settings: Any) -> dict[str, Any]:
    """Ask the critic alone. This uploads the image and the prompt, at a cost.

    Args:
        image: Anything that `assert_good_image` takes.
        prompt: By default, the one stored in the file.
        **settings: Any setting, such as `model`.

    Returns:
        A dict with `ok`, `verdict`, `score_0_10` and `reasons`, or with `ok` and `error`.

    Raises:
        SettingError: A setting is unknown or has a bad value.

    Example:
        critique_image_llm("output/lion.png", "a lion")["reasons"]
    """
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
        "allow": None if judge == "llm" else ALLOWABLE,
    }
    if judge == "llm" and not (
        "panel" in settings or Run.current().settings().panel_has_the_critic
    ):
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

    return Panel(client=client, run=Run.of_the_functions())


def _recording_panel() -> "Panel":
    from .panel import Panel

    return Panel(run=Run.current())
