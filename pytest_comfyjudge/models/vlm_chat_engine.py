"""Runs any image-text-to-text model of transformers, through its own processor and template."""

import re
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from transformers import AutoModelForImageTextToText, AutoProcessor

from ..core.errors import JudgeError
from . import hardware
from .pretrained_engine import PretrainedEngine

# A larger model would sooner begin with a sentence.
BRIEFLY = "Please answer yes or no."
# A model that gives yes and no less probability than this is about to say something else.
LEAST_ANSWER_SHARE = 0.05


class ChatEngine(PretrainedEngine):
    """It runs in one number type: the stored one where 16 bits are fast, and otherwise fp32."""

    cpu_batch = gpu_batch = 4

    def load(self) -> None:
        self._processor: Any = AutoProcessor.from_pretrained(  # type: ignore[no-untyped-call]
            self.folder, local_files_only=True
        )
        if not getattr(self._processor, "chat_template", None):
            raise ValueError("its processor has no chat template")
        dtype = "auto" if hardware.fast_dtype(self.device).itemsize == 2 else torch.float32
        self._model = self.pretrained(AutoModelForImageTextToText, dtype=dtype)
        tokenizer = self._processor.tokenizer
        tokenizer.padding_side = "left"
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        self._yes, self._no = (_spellings(tokenizer, word) for word in ("yes", "no"))
        marks = sorted(filter(str.strip, tokenizer.get_added_vocab()), key=len, reverse=True)
        self._marks = re.compile("|".join(map(re.escape, marks)) or "$^")

    def ask(
        self, pixels: NDArray[np.uint8], questions: list[str], exact: bool
    ) -> tuple[NDArray[np.float32], bool]:
        """Log-odds of yes against no, and True, since asking again would be no more exact."""
        image = Image.fromarray(pixels)
        logits = torch.cat(self.in_batches(lambda some: self._logits(image, some), questions))
        yes, no = (logits.log_softmax(1)[:, ids].logsumexp(1) for ids in (self._yes, self._no))
        if (share := float((yes.exp() + no.exp()).mean())) < LEAST_ANSWER_SHARE:
            first = self._processor.tokenizer.decode(logits[0].argmax())
            raise JudgeError(
                f"{self.name} puts only {share:.1%} of its probability on yes and no, and "
                f"begins its answer with {first!r}; set match_model to a model that answers at "
                "once, without reasoning first"
            )
        return self.joined([yes - no]), True

    def _logits(self, image: Image.Image, questions: list[str]) -> Tensor:
        texts, first = list(map(self._text, questions)), self._processor.tokenizer.bos_token
        inputs = self._processor(
            text=texts,
            images=[[image]] * len(texts),
            padding=True,
            add_special_tokens=not (first and texts[0].startswith(first)),
            return_tensors="pt",
        ).to(self.device, self._model.dtype)
        # Only `generate` knows how every family takes padding, and where its answer begins.
        reply = self._model.generate(
            **inputs,
            max_new_tokens=1,
            do_sample=False,
            num_beams=1,
            output_logits=True,
            return_dict_in_generate=True,
        )
        logits: Tensor = reply.logits[0].float().cpu()
        return logits

    def _text(self, question: str) -> str:
        plain = self._marks.sub(" ", question)  # A prompt's "<image>" must not stand for one.
        plain = plain if plain.endswith(BRIEFLY) else f"{plain} {BRIEFLY}"
        chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": plain}]}]
        text: str = self._processor.apply_chat_template(
            chat, add_generation_prompt=True, enable_thinking=False
        )
        return text


def _spellings(tokenizer: Any, word: str) -> list[int]:
    """The tokens that are this word, with or without a capital and a space."""
    forms = [space + case for space in ("", " ") for case in (word, word.title())]
    ids = {each for form in forms for each in tokenizer.encode(form, add_special_tokens=False)}
    if found := sorted(each for each in ids if tokenizer.decode(each).strip().lower() == word):
        return found
    raise ValueError(f"its tokenizer has no token for {word!r}")
