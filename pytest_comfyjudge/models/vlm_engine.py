"""Runs SmolVLM on all questions in one pass, or any other model through its chat template."""

import functools
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn import functional
from transformers import AutoModelForImageTextToText, AutoProcessor, AutoTokenizer

from ..core.errors import JudgeError
from . import hardware
from .pretrained_engine import PretrainedEngine, keep_stored_matrices, products_in

# SmolVLM's chat template and pixel scale, for one image that is not split.
BEFORE_IMAGE = "User:<fake_token_around_image><global-img>"
AFTER_IMAGE = "<fake_token_around_image>"
AFTER_QUESTION = "<end_of_utterance>\nAssistant:"
HALF = [0.5] * 3

ANSWERS = ((" Yes", " yes"), (" No", " no"))
# A larger model would sooner begin with a sentence.
BRIEFLY = "Please answer yes or no."
CHAT_BATCH = 4
# A model that gives yes and no less probability than this is about to say something else.
LEAST_ANSWER_SHARE = 0.05
# They spare the vision tower when an image is asked about again. Each takes about a megabyte.
REMEMBERED_IMAGES = 16


class VlmEngine(PretrainedEngine):
    # SmolVLM's questions in one pass. Its mask and attention grow with the square of their length.
    cpu_batch = gpu_batch = 24

    def load(self) -> None:
        self._reader = _OnePass(self) if self.spec["side"] else _Chat(self)

    def fast_dtype(self) -> torch.dtype:
        return hardware.fast_dtype(self.device)

    def ask(
        self, pixels: NDArray[np.uint8], questions: list[str], exact: bool
    ) -> tuple[NDArray[np.float32], bool]:
        """Log-odds, and whether they are as exact as they can be."""
        exact = exact or isinstance(self._reader, _Chat)
        return self.at_precision(functools.partial(self._reader.odds, pixels), questions, exact)

    def states(
        self, pixels: NDArray[np.uint8], questions: list[str], layers: int, exact: bool
    ) -> tuple[NDArray[np.float32], bool]:
        """The last token's state after `layers` layers, and whether it was computed in fp32."""
        assert isinstance(self._reader, _OnePass)
        work = functools.partial(self._reader.states, pixels, layers=layers)
        return self.at_precision(work, questions, exact)


class _Chat:
    """Any model, through its own processor and template. It runs in one number type."""

    def __init__(self, engine: VlmEngine) -> None:
        self._engine = engine
        self._processor: Any = AutoProcessor.from_pretrained(  # type: ignore[no-untyped-call]
            engine.folder, local_files_only=True
        )
        if not getattr(self._processor, "chat_template", None):
            raise ValueError("its processor has no chat template")
        dtype = torch.float32 if engine.fast_dtype() == torch.float32 else "auto"
        self._model = engine.pretrained(AutoModelForImageTextToText, dtype=dtype)
        tokenizer = self._processor.tokenizer
        tokenizer.padding_side = "left"
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        self._yes, self._no = (_spellings(tokenizer, word) for word in ("yes", "no"))
        marks = sorted(filter(str.strip, tokenizer.get_added_vocab()), key=len, reverse=True)
        self._marks = re.compile("|".join(map(re.escape, marks)) or "$^")

    def odds(self, pixels: NDArray[np.uint8], questions: list[str], _: torch.dtype) -> Tensor:
        image = Image.fromarray(pixels)
        starts = range(0, len(questions), CHAT_BATCH)
        logits = torch.cat([self._logits(image, questions[at : at + CHAT_BATCH]) for at in starts])
        yes, no = (logits.log_softmax(1)[:, ids].logsumexp(1) for ids in (self._yes, self._no))
        if (share := float((yes.exp() + no.exp()).mean())) < LEAST_ANSWER_SHARE:
            first = self._processor.tokenizer.decode(logits[0].argmax())
            raise JudgeError(
                f"{self._engine.name} puts only {share:.1%} of its probability on yes and no, and "
                f"begins its answer with {first!r}; set match_model to a model that answers at "
                "once, without reasoning first"
            )
        return yes - no

    def _logits(self, image: Image.Image, questions: list[str]) -> Tensor:
        texts, first = list(map(self._text, questions)), self._processor.tokenizer.bos_token
        inputs = self._processor(
            text=texts,
            images=[[image]] * len(texts),
            padding=True,
            add_special_tokens=not (first and texts[0].startswith(first)),
            return_tensors="pt",
        ).to(self._engine.device, self._model.dtype)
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


class _OnePass:
    """SmolVLM's family. The image is encoded once, and the questions share what they begin with."""

    def __init__(self, engine: VlmEngine) -> None:
        self._engine = engine
        # Converting each matrix as it is used takes half the memory of a copy in fp32.
        model = engine.pretrained(AutoModelForImageTextToText, dtype="auto")
        self._model = model.model
        self._tokenizer = AutoTokenizer.from_pretrained(engine.folder, local_files_only=True)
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

    def odds(self, pixels: NDArray[np.uint8], questions: list[str], dtype: torch.dtype) -> Tensor:
        states = self.states(pixels, questions, dtype, len(self._model.text_model.layers))
        yes, no = (self._answer_rows @ states.T).logsumexp(dim=1)
        odds: Tensor = yes - no
        return odds

    def _see(self, pixels: bytes, side: int, dtype: torch.dtype) -> Tensor:
        """The image as [tokens, width] of the language model's input.

        A smaller image than the model was trained on has fewer patches. Their positions are
        interpolated down, and their outputs up again, so the language model sees its usual grid.
        """
        engine, tower = self._engine, self._model.vision_model
        array = np.frombuffer(pixels, np.uint8).reshape(1, side, side, 3)
        places = tower.embeddings.position_embedding.weight
        with products_in(dtype, engine.device):
            grid = tower.embeddings.patch_embedding(engine.normalised(array, HALF, HALF))
            patches = grid[0].flatten(1).T
            hidden = tower.encoder(inputs_embeds=(_resized(places, len(patches)) + patches)[None])
            output = _resized(tower.post_layernorm(hidden[0][0]), len(places))
            tokens: Tensor = self._model.connector(output[None])[0]
        return tokens.float().cpu()

    def states(
        self, pixels: NDArray[np.uint8], questions: list[str], dtype: torch.dtype, layers: int
    ) -> Tensor:
        image = self._seen(pixels.tobytes(), len(pixels), dtype)
        device = self._engine.device
        start = self._before + [0] * len(image) + self._ids(AFTER_IMAGE)
        end = self._ids(AFTER_QUESTION)
        ids, visible, ends = merged(
            [start + self._ids(question, plain=True) + end for question in questions]
        )
        language = self._model.text_model
        inputs = language.get_input_embeddings()(torch.tensor(ids, device=device))
        inputs[len(self._before) :][: len(image)] = image
        mask = torch.zeros(visible.shape).masked_fill(~visible, -torch.inf)
        language.config.num_hidden_layers = layers  # The weights above these are never read.
        with products_in(dtype, device):
            hidden: Tensor = language(
                inputs_embeds=inputs[None],
                attention_mask=mask[None, None].to(device),
                position_ids=(visible.sum(dim=1) - 1)[None].to(device),
                use_cache=False,
            ).last_hidden_state[0, ends]
        return hidden.float().cpu()

    def _ids(self, text: str, *, plain: bool = False) -> list[int]:
        """In `plain` text, what is spelled like a special token is ordinary characters."""
        encoded = self._tokenizer(text, add_special_tokens=False, split_special_tokens=plain)
        return list(encoded.input_ids)


def _resized(tokens: Tensor, count: int) -> Tensor:
    """A square grid of [tokens, width], interpolated to one of `count` tokens."""
    if count == len(tokens):
        return tokens
    grid = tokens.float().T.unflatten(1, (math.isqrt(len(tokens)), -1))[None]
    shrunk = count < len(tokens)
    resized: Tensor = functional.interpolate(
        grid.cpu(), math.isqrt(count), mode="bilinear", antialias=shrunk
    )
    return resized[0].flatten(1).T.contiguous().to(tokens.device)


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
