"""A small Idefics3 model with seeded random weights, saved as SmolVLM is."""

import pytest

from tests.support.kept import kept

SPECIAL = ["<|im_start|>", "<global-img>", "<fake_token_around_image>", "<image>"]
SPECIAL += ["<end_of_utterance>"]


def write_vlm(folder):
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers
    from transformers import (
        Idefics3Config,
        Idefics3ForConditionalGeneration,
        PreTrainedTokenizerFast,
    )

    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        special_tokens=SPECIAL,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    core.train_from_iterator(["User Assistant Can you see Yes yes No no"], trainer)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token=SPECIAL[0], extra_special_tokens=SPECIAL[1:]
    )
    tower = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
    tower |= {"num_attention_heads": 2, "initializer_range": 0.2}
    config = Idefics3Config(
        vision_config=tower | {"image_size": 32, "patch_size": 8},
        text_config=tower | {"model_type": "llama", "vocab_size": len(tokenizer)},
        image_token_id=core.token_to_id("<image>"),
        pad_token_id=None,
        scale_factor=2,
        initializer_range=0.2,
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        Idefics3ForConditionalGeneration(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_vlm(tmp_path_factory):
    return kept(write_vlm, tmp_path_factory.mktemp("tiny-vlm", numbered=False))
