"""A small, real open_clip model that learns drawn shapes in seconds, and a head to go with it.

On `draw(colour, shape)`, the cosine with `caption(colour, shape)` is above 0.35, and with any
other caption below 0.15. The head scores every image between 6.2 and 7.8.
"""

import itertools
import json

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.support.kept import kept

INKS = {
    "red": (215, 40, 40),
    "green": (40, 170, 60),
    "blue": (40, 70, 215),
    "yellow": (235, 205, 40),
}
COLOURS = tuple(INKS)
SHAPES = ("circle", "square", "triangle")
MODEL = {
    "embed_dim": 768,
    "quick_gelu": True,
    "vision_cfg": {"image_size": 32, "patch_size": 16, "layers": 2, "width": 48, "head_width": 16},
    "text_cfg": {"context_length": 77, "vocab_size": 49408, "width": 32, "heads": 2, "layers": 2},
}
STEPS = 300


def caption(colour, shape):
    return f"a {colour} {shape}"


def draw(colour, shape, size=(256, 256), seed=0):
    """A shape near the middle of a softly lit, slightly grainy backdrop."""
    rng = np.random.default_rng(seed)
    width, height = size
    light = np.linspace(-25, 25, height)[:, None] + np.linspace(-10, 10, width)
    backdrop = rng.uniform(130, 170) + light + rng.normal(0, 2, (height, width))
    image = Image.fromarray(backdrop.astype(np.uint8)).convert("RGB")
    x, y = np.array(size) / 2 + rng.uniform(-0.03, 0.03, 2) * min(size)
    r = rng.uniform(0.31, 0.34) * min(size)
    pen = ImageDraw.Draw(image)
    if shape == "triangle":
        pen.polygon([(x, y - r), (x + r, y + r), (x - r, y + r)], INKS[colour])
    else:
        paint = {"circle": pen.ellipse, "square": pen.rectangle}[shape]
        paint((x - r, y - r, x + r, y + r), INKS[colour])
    return image


def train(folder):
    """Write a trained model to `folder`, in open_clip's `local-dir:` format."""
    import open_clip
    import torch
    from safetensors.torch import save_file

    pairs = list(itertools.product(COLOURS, SHAPES))
    transform = open_clip.image_transform(32, is_train=False)
    examples = [(n % len(pairs), 64 + 8 * (n % 11), 1000 + n) for n in range(40 * len(pairs))]
    pixels = torch.stack([transform(draw(*pairs[k], (s, s), seed)) for k, s, seed in examples])
    labels = torch.tensor([k for k, _, _ in examples])
    captions = open_clip.tokenize([caption(*pair) for pair in pairs], context_length=8)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # The same weights on any number of cores, and quick on a busy one.
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.manual_seed(0)
            model = open_clip.CLIP(**MODEL)
            _fit(model, pixels, labels, captions)
    finally:
        torch.set_num_threads(threads)
    save_file(model.state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": MODEL}))
    return folder


def _fit(model, pixels, labels, captions):
    import torch

    # Captions are short, so training looks at the first few positions only.
    length = captions.shape[1]
    positions, mask = model.positional_embedding, model.attn_mask
    model.positional_embedding = torch.nn.Parameter(positions[:length], requires_grad=False)
    model.attn_mask = mask[:length, :length]
    # Words and places must stand out from the start, or a few steps teach colours but no shapes.
    model.token_embedding.weight.requires_grad_(False).mul_(50)
    model.visual.positional_embedding.data.mul_(3)
    optimiser = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], fused=True)
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = 3e-3 * min((step + 1) / 10, 2 * (1 - step / STEPS), 1)
        chosen = torch.randint(len(pixels), (24,))
        # Random words match nothing, so that an unrelated prompt scores low too.
        nonsense = torch.randint(1, 49000, (24, length))
        nonsense[:, 0], nonsense[:12, 1] = captions[0, 0], captions[0, 1]
        nonsense[range(24), torch.randint(3, length, (24,))] = captions.max()
        texts = model.encode_text(torch.cat([captions, nonsense]), normalize=True)
        cosines = model.encode_image(pixels[chosen], normalize=True) @ texts.T
        # A fixed last column holds the right caption above 0.22, and every other one below it.
        logits = 12 * torch.nn.functional.pad(cosines - 0.22, (0, 1))
        right = torch.nn.functional.one_hot(labels[chosen], logits.shape[1]).bool()
        loss = torch.nn.functional.softplus(1.5 - logits[right]).mean()
        loss += logits.masked_fill(right, -99).logsumexp(dim=1).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    model.positional_embedding, model.attn_mask = positions, mask


def write_head(path):
    """Seeded weights in the real head's layout, scaled so that no unit vector leaves 7 ± 0.8."""
    import torch

    generator = torch.Generator().manual_seed(0)
    widths = itertools.pairwise([768, 1024, 128, 64, 16, 1])
    state, weight, bias = {}, torch.eye(768), torch.zeros(768)
    for n, (inputs, outputs) in zip((0, 2, 4, 6, 7), widths, strict=True):
        w = state[f"layers.{n}.weight"] = torch.randn(outputs, inputs, generator=generator)
        b = state[f"layers.{n}.bias"] = torch.randn(outputs, generator=generator) / 100
        w /= inputs**0.5
        if outputs == 1:
            w *= 0.8 / (w @ weight).norm()
            b.copy_(7 - w @ bias)
        weight, bias = w @ weight, w @ bias + b
    torch.save(state, path)
    return path


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    return kept(train, tmp_path_factory.mktemp("tiny-clip", numbered=False))


@pytest.fixture(scope="session")
def tiny_head(tmp_path_factory):
    return write_head(tmp_path_factory.mktemp("tiny-head", numbered=False) / "tiny-head.pth")
