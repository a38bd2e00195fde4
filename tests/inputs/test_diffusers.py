"""What real diffusers pipelines return. They are built small, with random weights."""

import numpy as np
import pytest
import torch
import transformers

from pytest_comfyjudge import Panel, Video
from pytest_comfyjudge.inputs.splitting import split
from tests.support.files import refusal

diffusers = pytest.importorskip("diffusers")

TEXT = torch.zeros(2, 4, 8)
CALL = {"prompt_embeds": TEXT, "guidance_scale": 1, "num_inference_steps": 1}
CALL |= {"height": 32, "width": 48}


@pytest.fixture(scope="module")
def text_to_image():
    """Its safety checker flags every picture."""
    from diffusers.pipelines.stable_diffusion import StableDiffusionSafetyChecker

    torch.manual_seed(0)
    small = {"block_out_channels": (8,), "norm_num_groups": 4, "layers_per_block": 1}
    tower = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    tower |= {"num_hidden_layers": 1}
    checker = StableDiffusionSafetyChecker(
        transformers.CLIPConfig(text_config=tower, vision_config=tower, projection_dim=8)
    )
    checker.concept_embeds_weights.data.fill_(-2)
    return diffusers.StableDiffusionPipeline(
        vae=diffusers.AutoencoderKL(**small),
        unet=diffusers.UNet2DConditionModel(
            sample_size=64,
            down_block_types=("DownBlock2D",),
            up_block_types=("UpBlock2D",),
            cross_attention_dim=8,
            attention_head_dim=1,
            **small,
        ),
        scheduler=diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
        safety_checker=checker,
        feature_extractor=transformers.CLIPImageProcessor(),
        text_encoder=None,
        tokenizer=None,
    )


@pytest.fixture(scope="module")
def text_to_video():
    torch.manual_seed(0)
    return diffusers.WanPipeline(
        vae=diffusers.AutoencoderKLWan(base_dim=3, dim_mult=[1, 1, 1, 1], num_res_blocks=1),
        transformer=diffusers.WanTransformer3DModel(
            num_attention_heads=1, attention_head_dim=12, text_dim=8, ffn_dim=8, num_layers=1
        ),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        text_encoder=None,
        tokenizer=None,
    )


@pytest.mark.parametrize("output_type", ["pil", "np", "pt"])
def test_a_video_result_is_a_clip_for_each_video(text_to_video, output_type):
    result = text_to_video(num_frames=9, output_type=output_type, **CALL)
    for form in (result, dict(result), *[result.frames] * (output_type != "pil")):
        clips = split(form)
        assert [clip.frame_count() for clip in clips] == [9, 9]
        for clip, frames in zip(clips, result.frames, strict=True):
            assert [*clip.frames()] == [*split(Video(frames))[0].frames()]


def test_a_video_latent_is_refused(text_to_video):
    assert "latent" in refusal(text_to_video(num_frames=9, output_type="latent", **CALL))


@pytest.mark.parametrize("options", [{}, {"output_type": "np"}, {"return_dict": False}])
def test_the_safety_checker_is_blamed_for_its_black_image(text_to_image, options):
    verdicts = Panel(panel="screen").each(text_to_image(**CALL, **options))
    assert len(verdicts) == 2
    for verdict in verdicts:
        assert not verdict
        assert "safety checker" in verdict.reasons[0]
        assert [advice.problem for advice in verdict.advice] == ["filtered"]


def test_only_a_flagged_image_is_blamed_on_it(text_to_image):
    result = text_to_image(**CALL, output_type="np")
    result.nsfw_content_detected = [False, True]
    verdicts = Panel(panel="screen").each(result)
    assert not np.any(result.images)
    assert [verdict.advice[0].problem for verdict in verdicts] == ["black", "filtered"]
