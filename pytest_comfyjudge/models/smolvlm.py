"""SmolVLM, or another model of the Idefics3 family: it answers yes or no about an image."""

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from PIL import Image

from ..core.errors import JudgeError
from .handle import PretrainedHandle
from .hub import Repo

if TYPE_CHECKING:
    from .smolvlm_engine import SmolVlmEngine  # noqa: F401

FAMILY = ("idefics3", "smolvlm")
FILES = ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors")


class Answers(NamedTuple):
    odds: list[float]
    """For each question, the log-odds of yes against no."""
    exact: bool
    """Whether they were computed in fp32."""


class SmolVlm(PretrainedHandle["SmolVlmEngine"]):
    setting = "match_model"
    repos = (
        Repo(
            "HuggingFaceTB/SmolVLM-500M-Instruct",
            "753c1752602b5e739af7a7fa6947a635051897a3",
            FILES,
            "d05b567eeaf534e83d375551f068ed57b5f52d37c657197f644af5ef9db091a2",
        ),
        Repo(
            "HuggingFaceTB/SmolVLM-256M-Instruct",
            "d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
            FILES,
            "74dea5904032e5ae99a2e0eef5179e6ac0f1dedc3ab0c7c2a5d4d387c843203e",
        ),
    )

    def is_pinned(self) -> bool:
        """Whether it is one of `repos`, or a copy of one. Downloads nothing."""
        if isinstance(self._source, Repo):
            return self._source in self.repos
        with contextlib.suppress(JudgeError):  # Whoever uses a broken folder reports it.
            return self.weights_hash() in [repo.sha256 for repo in self.repos]
        return False

    def ask(self, image: Image.Image, questions: Sequence[str], exact: bool = True) -> Answers:
        side = self._spec()["side"]
        # The whole image squeezed square, as the model's processor does when it does not split.
        pixels = np.asarray(image.resize((side, side), Image.Resampling.LANCZOS))
        encodable = [question.encode(errors="replace").decode() for question in questions]
        odds, exact = self.engine.ask(pixels, encodable, exact)
        return Answers(odds.tolist(), exact)

    def _spec(self) -> dict[str, Any]:
        config = self.read_json("config.json")
        with self._reading():
            if (kind := config.get("model_type")) not in FAMILY:
                raise JudgeError(
                    f"{self.name} is a model of type {kind!r}, and match runs only SmolVLM and "
                    f"Idefics3; set {self.setting} to a model like {self.repos[0].name}"
                )
            return {"side": config["vision_config"]["image_size"]}
