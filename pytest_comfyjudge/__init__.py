"""Tell a good generated image from a bad one.

pytest imports this package in every run, so it imports no numpy, Pillow, torch or SDK up front.

PYTEST_DONT_REWRITE
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .api import (
    assert_good_image,
    assert_looks_like,
    comfyui_judge_image,
    critique_image_llm,
    judge_image,
    score_aesthetic,
    score_clip_alignment,
)
from .core.errors import (
    AmbiguousPrompt,
    BadImage,
    CouldNotJudge,
    InputError,
    PromptNotFound,
    SettingError,
    WorkflowError,
)
from .core.opinion import Advice, Judge, Opinion
from .core.sample import Sample
from .core.verdict import Verdict
from .improvement import Changed, Improvement, NothingLeftToTry
from .judges.contract import Scale, Voter
from .judges.scorer import Measurement, Scorer

if TYPE_CHECKING:
    from .comfyui.client import ComfyUI
    from .comparison.ranking import Leaderboard
    from .comparison.sides import compare, leaderboard
    from .comparison.versus import Comparison
    from .inputs.source import Video
    from .metadata.embedded import EmbeddedPrompt, read_prompt
    from .panel import Panel

__all__ = [
    "Advice",
    "AmbiguousPrompt",
    "BadImage",
    "Changed",
    "ComfyUI",
    "Comparison",
    "CouldNotJudge",
    "EmbeddedPrompt",
    "Improvement",
    "InputError",
    "Judge",
    "Leaderboard",
    "Measurement",
    "NothingLeftToTry",
    "Opinion",
    "Panel",
    "PromptNotFound",
    "Sample",
    "Scale",
    "Scorer",
    "SettingError",
    "Verdict",
    "Video",
    "Voter",
    "WorkflowError",
    "assert_good_image",
    "assert_looks_like",
    "comfyui_judge_image",
    "compare",
    "critique_image_llm",
    "judge_image",
    "leaderboard",
    "read_prompt",
    "score_aesthetic",
    "score_clip_alignment",
]

_LAZY = {
    "ComfyUI": ".comfyui.client",
    "EmbeddedPrompt": ".metadata.embedded",
    "read_prompt": ".metadata.embedded",
    "Panel": ".panel",
    "Video": ".inputs.source",
    "compare": ".comparison.sides",
    "leaderboard": ".comparison.sides",
    "Leaderboard": ".comparison.ranking",
    "Comparison": ".comparison.versus",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)
