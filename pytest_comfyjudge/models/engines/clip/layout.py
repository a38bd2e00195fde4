"""Recognises a plain CLIP, the only kind that the tuned towers compute."""

from typing import Any, NamedTuple

from torch import Tensor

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


class Stack(NamedTuple):
    prefix: str
    layers: int
    heads: int
    quick_gelu: bool


def recognise(model: dict[str, Any], tensors: dict[str, Tensor]) -> tuple[Stack, Stack] | None:
    """The image and text stacks, if the config is plain and the tensors are exactly its own."""
    vision: dict[str, Any] = VISION | model["vision_cfg"]
    text: dict[str, Any] = TEXT | model["text_cfg"]
    if set(model) - MODEL_KEYS or len(vision) > len(VISION) or len(text) > len(TEXT):
        return None
    if not all(isinstance(value, int | float) for value in [*vision.values(), *text.values()]):
        return None
    expected = _shapes(model["embed_dim"], vision, text)
    # Loose extras such as `logit_scale` are harmless. One inside a tower means another model.
    found = {
        name: tuple(tensor.shape)
        for name, tensor in tensors.items()
        if name in expected or name.startswith(("visual.", "transformer."))
    }
    if found != expected or not all(tensors[name].is_floating_point() for name in expected):
        return None
    quick_gelu = bool(model.get("quick_gelu"))
    return (
        Stack(IMAGE_BLOCKS, vision["layers"], vision["width"] // vision["head_width"], quick_gelu),
        Stack(TEXT_BLOCKS, text["layers"], text["heads"], quick_gelu),
    )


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
