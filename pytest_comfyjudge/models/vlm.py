"""SmolVLM, or any other image-text-to-text model: it answers yes or no about an image."""

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from ..core.errors import JudgeError
from .handle import PretrainedHandle
from .hub import Repo, content_hash

if TYPE_CHECKING:
    from .vlm_chat_engine import ChatEngine  # noqa: F401
    from .vlm_engine import VlmEngine

SMOLVLM_FAMILY = ("idefics3", "smolvlm")
FILES = ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors")
PROCESSOR_FILES = ("chat_template.*", "processor_config.json", "tokenizer_config.json")
# Many models spend a token on every few hundred pixels, and do so for each question.
LONGEST_SIDE = 768


class Answers(NamedTuple):
    odds: list[float]
    """For each question, the log-odds of yes against no."""
    exact: bool
    """Whether asking again would be no more exact. For SmolVLM that means fp32."""


class Vlm(PretrainedHandle["VlmEngine | ChatEngine"]):
    engine_class = "vlm_engine:VlmEngine"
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
        """The model's own answers about an RGB image, in the fastest number type unless `exact`."""
        if side := self._spec()["side"]:
            # The whole image squeezed square, as SmolVLM's processor does when it does not split.
            image = image.resize((side, side), Image.Resampling.LANCZOS)
        elif max(image.size) > LONGEST_SIDE:
            image = ImageOps.contain(image, (LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
        with self.loaded() as engine:
            odds, exact = engine.ask(np.asarray(image), _encodable(questions), exact)
        return Answers(odds.tolist(), exact)

    def states(
        self, image: Image.Image, questions: Sequence[str], side: int, layers: int, exact: bool
    ) -> tuple[NDArray[np.float32], bool]:
        """SmolVLM's hidden state where it is about to answer, as [questions, width].

        It sees the image at `side` pixels square, and stops after `layers` layers. The second
        result says whether it was computed in fp32.
        """
        pixels = np.asarray(image.resize((side, side), Image.Resampling.LANCZOS))
        with self.loaded() as engine:
            return cast("VlmEngine", engine).states(pixels, _encodable(questions), layers, exact)

    def _spec(self) -> dict[str, Any]:
        config = self.read_json("config.json")
        with self._reading():
            text = config.get("text_config") or {}
            rope = text.get("rope_parameters") or text.get("rope_scaling") or {}
            # Our own forward pass knows SmolVLM with a plain Llama. transformers runs the rest.
            plain = text.get("model_type", "llama") == "llama" and set(rope) <= {
                "rope_theta",
                "rope_type",
            }
            small = plain and config.get("model_type") in SMOLVLM_FAMILY
            return {"side": config["vision_config"]["image_size"] if small else None}

    def _engine_class(self) -> str:
        return self.engine_class if self._spec()["side"] else "vlm_chat_engine:ChatEngine"

    def _facts(self) -> Any:
        if self._spec()["side"]:
            return super()._facts()
        paths = (path for pattern in PROCESSOR_FILES for path in self.fetch().glob(pattern))
        return [super()._facts(), {path.name: content_hash(path) for path in paths}]


def _encodable(questions: Sequence[str]) -> list[str]:
    return [question.encode(errors="replace").decode() for question in questions]
