"""CLIP's images and texts: through our transformer for a plain CLIP, else through open_clip."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from . import clip_tokens, hardware
from .engine import Engine, unit
from .transformer import OPEN_CLIP, Transformer, embed_patches
from .weights import Weights

# open_clip's defaults. A config with any other key may change the arithmetic.
MODEL_KEYS = {"embed_dim", "quick_gelu", "vision_cfg", "text_cfg"}
VISION = {
    "layers": 12,
    "width": 768,
    "head_width": 64,
    "mlp_ratio": 4.0,
    "patch_size": 16,
    "image_size": 224,
}
TEXT = {
    "layers": 12,
    "width": 512,
    "heads": 8,
    "mlp_ratio": 4.0,
    "context_length": 77,
    "vocab_size": 49408,
}
IMAGE_BLOCKS = "visual.transformer.resblocks."
TEXT_BLOCKS = "transformer.resblocks."


class ClipBackboneEngine(Engine):
    def __init__(self, device: str, spec: dict[str, Any]) -> None:
        super().__init__(device, spec)
        clip_tokens.tokenizer_module()  # Here its absence reads as a missing package.

    def load(self) -> None:
        weights = Weights(self.spec) if Path(self.spec["path"]).suffix == ".safetensors" else None
        self._towers: PlainTowers | OpenClipTowers
        if weights and is_plain(self.spec["model"], weights.mapped):
            self._towers = PlainTowers(weights, self.spec["model"])
        else:
            self._towers = OpenClipTowers(self.spec)
        self._tokenizer = clip_tokens.make_tokenizer(self.spec["model"]["text_cfg"])

    def place(self) -> None:
        self._towers.place(self.device)

    def fast_dtype(self) -> torch.dtype:
        plain = isinstance(self._towers, PlainTowers)
        return hardware.fast_dtype(self.device) if plain else torch.float32

    def embed_images(
        self, crops: NDArray[np.uint8], exact: bool
    ) -> tuple[NDArray[np.float32], bool]:
        """Unit-length embeddings, and whether all of them were computed in fp32."""
        return self.at_precision(self._image_batch, crops, exact)

    def embed_text(self, text: str) -> NDArray[np.float32]:
        parts = clip_tokens.split(self._tokenizer, text)
        return self.joined([self.within_memory(lambda: self._mean_of(parts))])

    def _image_batch(self, crops: NDArray[np.uint8], dtype: torch.dtype) -> Tensor:
        pixels = self.normalised(crops, self.spec["mean"], self.spec["std"])
        return unit(self._towers.encode_images(pixels, dtype))

    def _mean_of(self, parts: list[tuple[int, ...]]) -> Tensor:
        vectors = {part: unit(self._towers.encode_text(part, self.device)) for part in set(parts)}
        return unit(torch.cat([vectors[part] for part in parts]).mean(dim=0))


class PlainTowers:
    """OpenAI's architecture, at any size."""

    def __init__(self, weights: Weights, model: dict[str, Any]) -> None:
        vision, text = VISION | model["vision_cfg"], TEXT | model["text_cfg"]
        stack = functools.partial(
            Transformer,
            weights,
            layout=OPEN_CLIP,
            activation="quick_gelu" if model.get("quick_gelu") else "gelu",
            eps=1e-5,
        )
        heads = vision["width"] // vision["head_width"]
        self._image = stack(IMAGE_BLOCKS, layers=vision["layers"], heads=heads)
        self._text = stack(TEXT_BLOCKS, layers=text["layers"], heads=text["heads"])
        self._weights = weights

    def encode_images(self, pixels: Tensor, dtype: torch.dtype) -> Tensor:
        """Normalised pixels, [images, 3, side, side], to embeddings."""
        get, stack = self._weights.get, self._image
        x = embed_patches(pixels, self._weights, "visual.conv1.", bias=False)
        x = torch.cat([get("visual.class_embedding").expand(len(x), 1, -1), x], dim=1)
        x = stack.norm(x + get("visual.positional_embedding"), "visual.ln_pre.")
        class_token = stack(x, dtype, wanted=slice(1))[:, 0]
        return stack.norm(class_token, "visual.ln_post.") @ get("visual.proj")

    def encode_text(self, tokens: Sequence[int], device: torch.device) -> Tensor:
        """One sequence of token ids to its embedding, always in fp32."""
        # The end token has the highest id, and under a causal mask nothing after it matters.
        length = tokens.index(max(tokens)) + 1
        x = self._weights.rows("token_embedding.weight", [tokens[:length]])
        x += self._weights.get("positional_embedding")[:length]
        causal = torch.ones(length, length, dtype=torch.bool, device=device).tril()
        end_token = self._text(x, torch.float32, wanted=slice(-1, None), mask=causal)[:, 0]
        return self._text.norm(end_token, "ln_final.") @ self._weights.get("text_projection")

    def place(self, device: torch.device) -> None:
        self._weights.place(device)


class OpenClipTowers:
    """Any other model that open_clip can load, run by open_clip itself in fp32."""

    def __init__(self, spec: dict[str, Any]) -> None:
        with hardware.no_side_effects(), torch.inference_mode(False):
            import open_clip

            # Without `require_pretrained`, missing weights are random ones and a log line.
            self._model = open_clip.create_model(
                spec["stock_name"], spec["stock_pretrained"], require_pretrained=True
            ).eval()
        self._context = spec["model"]["text_cfg"].get("context_length", 77)
        self._device: torch.device | None = torch.device("cpu")

    def encode_images(self, pixels: Tensor, dtype: torch.dtype) -> Tensor:
        return cast("Tensor", self._model.encode_image(pixels))

    def encode_text(self, tokens: Sequence[int], device: torch.device) -> Tensor:
        padded = [*tokens, *[0] * (self._context - len(tokens))]
        return cast("Tensor", self._model.encode_text(torch.tensor([padded], device=device)))

    def place(self, device: torch.device) -> None:
        if device != self._device:
            self._device = None  # A move that runs out of memory leaves it on both.
            with torch.inference_mode(False):
                self._model.to(device)
            self._device = device


def is_plain(model: dict[str, Any], tensors: dict[str, Tensor]) -> bool:
    """Whether the config is OpenAI's architecture, and the tensors are exactly its own."""
    vision: dict[str, Any] = VISION | model["vision_cfg"]
    text: dict[str, Any] = TEXT | model["text_cfg"]
    if set(model) - MODEL_KEYS or len(vision) > len(VISION) or len(text) > len(TEXT):
        return False
    if not all(isinstance(value, int | float) for value in [*vision.values(), *text.values()]):
        return False
    expected = _shapes(model["embed_dim"], vision, text)
    # Loose extras such as `logit_scale` are harmless. One inside a tower means another model.
    found = {
        name: tuple(tensor.shape)
        for name, tensor in tensors.items()
        if name in expected or name.startswith(("visual.", "transformer."))
    }
    return found == expected and all(tensors[name].is_floating_point() for name in expected)


def _shapes(out: int, vision: dict[str, Any], text: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    width, patch = vision["width"], vision["patch_size"]
    shapes: dict[str, tuple[int, ...]] = {
        "visual.conv1.weight": (width, 3, patch, patch),
        "visual.class_embedding": (width,),
        "visual.positional_embedding": ((vision["image_size"] // patch) ** 2 + 1, width),
        "visual.proj": (width, out),
        "token_embedding.weight": (text["vocab_size"], text["width"]),
        "positional_embedding": (text["context_length"], text["width"]),
        "text_projection": (text["width"], out),
    }
    layers: dict[str, tuple[int, ...]] = {
        "visual.ln_pre.": (width,),
        "visual.ln_post.": (width,),
        "ln_final.": (text["width"],),
    }
    for prefix, tower in ((IMAGE_BLOCKS, vision), (TEXT_BLOCKS, text)):
        width, hidden = tower["width"], int(tower["width"] * tower["mlp_ratio"])
        for index in range(tower["layers"]):
            layers |= {
                f"{prefix}{index}.ln_1.": (width,),
                f"{prefix}{index}.attn.in_proj_": (3 * width, width),
                f"{prefix}{index}.attn.out_proj.": (width, width),
                f"{prefix}{index}.ln_2.": (width,),
                f"{prefix}{index}.mlp.c_fc.": (hidden, width),
                f"{prefix}{index}.mlp.c_proj.": (width, hidden),
            }
    for name, shape in layers.items():
        shapes |= {f"{name}weight": shape, f"{name}bias": shape[:1]}
    return shapes
