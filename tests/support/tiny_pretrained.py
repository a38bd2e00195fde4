"""Small SigLIP and DINOv2 models with seeded random weights, saved as the real ones are."""

import json

import numpy as np
import pytest

from tests.support.kept import kept

TOWER = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
WORDS = "</s> <unk> a red green blue yellow circle square triangle"


def save(folder, make, mean, std):
    import torch

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        make().save_pretrained(folder)
    preprocessor = {"image_mean": mean, "image_std": std}
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    return folder


def pillow_processor(family):
    """The image processor that resizes with Pillow. In transformers 5.0 it has no suffix."""
    import transformers

    name = f"{family}ImageProcessor"
    return getattr(transformers, f"{name}Pil", None) or getattr(transformers, name)


def write_siglip(folder):
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import SiglipConfig, SiglipModel

    vocabulary = {word: number for number, word in enumerate(WORDS.split())}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing("$A </s>", None, [("</s>", 0)])
    tower = TOWER | {"intermediate_size": 64}
    config = SiglipConfig(
        text_config=tower | {"vocab_size": len(vocabulary), "max_position_embeddings": 8},
        vision_config=tower | {"image_size": 32, "patch_size": 8},
    )
    save(folder, lambda: SiglipModel(config), [0.5] * 3, [0.5] * 3)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def write_dino(folder):
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(**TOWER, image_size=56, patch_size=14)
    return save(folder, lambda: Dinov2Model(config), [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


@pytest.fixture(scope="session")
def tiny_siglip(tmp_path_factory):
    return kept(write_siglip, tmp_path_factory.mktemp("tiny-siglip", numbered=False))


@pytest.fixture(scope="session")
def tiny_quality_head(tiny_siglip, tmp_path_factory):
    """It rates every image between 6.5 and 7.5."""
    from pytest_comfyjudge.judges.quality.head import Head
    from pytest_comfyjudge.models.hub import content_hash

    shape = 1, TOWER["num_hidden_layers"] + 1, TOWER["hidden_size"]
    weights = np.random.default_rng(0).normal(0, 0.01, shape).astype("f4")
    model = content_hash(tiny_siglip / "model.safetensors")
    path = tmp_path_factory.mktemp("tiny-quality", numbered=False) / "head.npz"
    Head(model, weights, np.array([7], "f4")).save(path)
    return path


@pytest.fixture(scope="session")
def tiny_dino(tmp_path_factory):
    return kept(write_dino, tmp_path_factory.mktemp("tiny-dino", numbered=False))


@pytest.fixture
def real_defects():
    """A test that asks for this keeps the `defects` check, which other tests switch off."""
