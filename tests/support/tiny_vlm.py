"""Small vision-language models with seeded random weights: SmolVLM's family, and LLaVA."""

import pytest

from tests.support.kept import kept
from tests.support.tiny_pretrained import pillow_processor

SPECIAL = ["<|im_start|>", "<global-img>", "<fake_token_around_image>", "<image>"]
SPECIAL += ["<end_of_utterance>"]
TOWER = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
TOWER |= {"num_attention_heads": 2, "initializer_range": 0.2}
TEMPLATE = (
    "{{ bos_token }}{% for part in messages[0].content %}{{ part.text or '<image>' }}{% endfor %}"
    "{% if add_generation_prompt %}<end_of_utterance>Assistant{% endif %}"
)


def _tokenizer():
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
    from transformers import PreTrainedTokenizerFast

    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        special_tokens=SPECIAL,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    core.train_from_iterator(["User Assistant Can you see Yes yes No no"], trainer)
    return PreTrainedTokenizerFast(
        tokenizer_object=core,
        bos_token=SPECIAL[0],
        eos_token=SPECIAL[-1],
        additional_special_tokens=SPECIAL[1:-1],
        model_input_names=["input_ids", "attention_mask"],
    )


def write_llava(folder):
    import torch
    from transformers import LlavaConfig, LlavaForConditionalGeneration, LlavaProcessor

    tokenizer = _tokenizer()
    config = LlavaConfig(
        vision_config=TOWER
        | {"model_type": "clip_vision_model", "image_size": 32, "patch_size": 8},
        text_config=TOWER | {"model_type": "llama", "vocab_size": len(tokenizer)},
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        LlavaForConditionalGeneration(config).save_pretrained(folder)
    LlavaProcessor(
        pillow_processor("CLIP")(size={"shortest_edge": 32}, crop_size=32),
        tokenizer,
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=TEMPLATE,
    ).save_pretrained(folder)
    return folder


def write_vlm(folder):
    import torch
    from transformers import Idefics3Config, Idefics3ForConditionalGeneration

    tokenizer = _tokenizer()
    config = Idefics3Config(
        vision_config=TOWER | {"image_size": 32, "patch_size": 8},
        text_config=TOWER
        | {"model_type": "llama", "vocab_size": len(tokenizer), "num_key_value_heads": 1},
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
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
