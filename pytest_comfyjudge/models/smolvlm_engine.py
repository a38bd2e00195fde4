"""All questions about an image in one forward pass."""

import functools
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import AutoModelForImageTextToText, AutoTokenizer

from . import hardware
from .pretrained_engine import PretrainedEngine, keep_stored_matrices, products_in

# The family's chat template and pixel scale, for one image that is not split.
BEFORE_IMAGE = "User:<fake_token_around_image><global-img>"
AFTER_IMAGE = "<fake_token_around_image>"
AFTER_QUESTION = "<end_of_utterance>\nAssistant:"
HALF = [0.5] * 3

ANSWERS = ((" Yes", " yes"), (" No", " no"))
# A megabyte each. They spare the vision tower when an image is asked about again.
REMEMBERED_IMAGES = 16


class SmolVlmEngine(PretrainedEngine):
    # Questions in one pass. Its mask and attention grow with the square of their length.
    cpu_batch = gpu_batch = 24

    def load(self) -> None:
        # Converting each matrix as it is used takes half the memory of a copy in fp32.
        model = self.pretrained(AutoModelForImageTextToText, dtype="auto")
        self._model = model.model
        self._tokenizer = AutoTokenizer.from_pretrained(self.folder, local_files_only=True)
        self._before = self._ids((self._tokenizer.bos_token or "") + BEFORE_IMAGE)
        yes, no = ([self._ids(word)[0] for word in words] for words in ANSWERS)
        if set(yes) & set(no):
            raise ValueError("its tokenizer cannot tell yes from no")
        # Only four of the output layer's 49,280 rows are read, so the rest need no memory.
        self._answer_rows: Tensor = model.lm_head.weight[torch.tensor([yes, no])].float()
        del model.lm_head
        with torch.inference_mode(False):
            keep_stored_matrices(model)
        self._seen = functools.lru_cache(REMEMBERED_IMAGES)(self._see)

    def fast_dtype(self) -> torch.dtype:
        return hardware.fast_dtype(self.device)

    def ask(
        self, pixels: NDArray[np.uint8], questions: list[str], exact: bool
    ) -> tuple[NDArray[np.float32], bool]:
        """Log-odds, and whether they were computed in fp32."""
        exact = exact or self.fast_dtype() == torch.float32

        def answers(some: list[str]) -> Tensor:
            dtype = torch.float32 if exact else self.fast_dtype()
            return self._answer(self._seen(pixels.tobytes(), dtype), some, dtype)

        odds = self.in_batches(answers, questions)
        if not exact and not torch.cat(odds).isfinite().all():  # fp16 can overflow.
            return self.ask(pixels, questions, exact=True)
        return self.joined(odds), exact

    def _see(self, pixels: bytes, dtype: torch.dtype) -> Tensor:
        """The image as [tokens, width] of the language model's input."""
        side = self.spec["side"]
        array = np.frombuffer(pixels, np.uint8).reshape(1, side, side, 3)
        with products_in(dtype, self.device):
            patches = self._model.vision_model(self.normalised(array, HALF, HALF))
            tokens: Tensor = self._model.connector(patches.last_hidden_state)[0]
        return tokens.float().cpu()

    def _answer(self, image: Tensor, questions: list[str], dtype: torch.dtype) -> Tensor:
        start = self._before + [0] * len(image) + self._ids(AFTER_IMAGE)
        end = self._ids(AFTER_QUESTION)
        ids, visible, ends = merged(
            [start + self._ids(question, plain=True) + end for question in questions]
        )
        language = self._model.text_model
        inputs = language.get_input_embeddings()(torch.tensor(ids, device=self.device))
        inputs[len(self._before) :][: len(image)] = image
        mask = torch.zeros(visible.shape).masked_fill(~visible, -torch.inf)
        with products_in(dtype, self.device):
            hidden = language(
                inputs_embeds=inputs[None],
                attention_mask=mask[None, None].to(self.device),
                position_ids=(visible.sum(dim=1) - 1)[None].to(self.device),
                use_cache=False,
            ).last_hidden_state[0, ends]
        yes, no = (self._answer_rows @ hidden.float().cpu().T).logsumexp(dim=1)
        odds: Tensor = yes - no
        return odds

    def _ids(self, text: str, *, plain: bool = False) -> list[int]:
        """In `plain` text, what is spelled like a special token is ordinary characters."""
        encoded = self._tokenizer(text, add_special_tokens=False, split_special_tokens=plain)
        return list(encoded.input_ids)


def merged(sequences: Sequence[Sequence[int]]) -> tuple[list[int], Tensor, list[int]]:
    """Sequences as one in which a shared beginning stands once.

    Gives its tokens, which of them each may attend to, and where each sequence ends. A token sees
    just what it would in its own sequence, so the model's output for it is the same.
    """
    places: dict[tuple[int, int], int] = {}
    ends = []
    for sequence in sequences:
        place = -1
        for token in sequence:
            place = places.setdefault((place, token), len(places))
        ends.append(place)
    visible = torch.eye(len(places), dtype=torch.bool)
    for (previous, _), place in places.items():
        if previous >= 0:
            visible[place] |= visible[previous]
    return [token for _, token in places], visible, ends
