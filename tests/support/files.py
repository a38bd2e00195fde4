"""Small pictures, files and ComfyUI graphs for the tests of the input layer."""

import io
import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from pytest_comfyjudge.core.errors import InputError
from pytest_comfyjudge.inputs.splitting import split
from pytest_comfyjudge.metadata.embedded import embedded_prompt


def picture(height=24, width=40, channels=3, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, channels), np.uint8)


def encoded(image, format="PNG", **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def animation(format, levels=(0, 80, 160, 240), **options):
    first, *rest = (Image.new("RGB", (16, 12), (level,) * 3) for level in levels)
    return encoded(first, format, save_all=True, append_images=rest, **options)


def only_frame(image):
    (source,) = split(image)
    (frame,) = source.frames()
    return frame


def pixels(image):
    return np.asarray(only_frame(image).image)


def refusal(image):
    """The message with which the input is refused, wherever that happens."""
    with pytest.raises(InputError, match=r"\A[^\n]+\Z") as caught:
        [(source.frame_count(), *source.frames()) for source in split(image)]
    return str(caught.value)


def chunk(kind, data=b""):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png_with(size=(16, 16), compress=False, **texts):
    info = PngInfo()
    for key, text in texts.items():
        info.add_text(key, text if isinstance(text, str) else json.dumps(text), zip=compress)
    return encoded(Image.new("RGB", size, "teal"), pnginfo=info)


def embedded(image):
    return embedded_prompt(split(image)[0])


def node(class_type, **inputs):
    return {"class_type": class_type, "inputs": inputs}


def encode(text):
    return node("CLIPTextEncode", text=text, clip=["model", 1])


def sampler(positive, negative="neg", latent="empty", kind="KSampler", **inputs):
    links = {"positive": positive, "negative": negative, "latent_image": latent}
    links = {name: [to, 0] if isinstance(to, str) else to for name, to in links.items()}
    return node(kind, model=["model", 0], seed=1, **links, **inputs)


def graph(**changes):
    """Text to image, with these nodes added or replaced. None removes a node."""
    nodes = {
        "neg": encode("blurry"),
        "unused": encode("a long text that nothing is wired to, and that must never be chosen"),
        "pos": encode("a lion"),
        "model": node("CheckpointLoaderSimple", ckpt_name="sd.safetensors"),
        "empty": node("EmptyLatentImage", width=16, height=16, batch_size=1),
        "sampler": sampler("pos"),
        "decode": node("VAEDecode", samples=["sampler", 0], vae=["model", 2]),
        "save": node("SaveImage", images=["decode", 0], filename_prefix="ComfyUI"),
    }
    return {key: value for key, value in (nodes | changes).items() if value is not None}


def read_graph(**changes):
    return embedded(png_with(prompt=graph(**changes)))
