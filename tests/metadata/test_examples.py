"""The shapes of ComfyUI's example workflows, rebuilt from its core nodes."""

import pytest

from tests.support.files import embedded, encode, graph, node, png_with, sampler

POS, NEG, CLIP, VAE = ["pos", 0], ["neg", 0], ["model", 1], ["model", 2]
LOADED = {"load": node("LoadImage", image="input.png")}
PHOTO = ["load", 0]
SEEN = {"seen": node("CLIPVisionEncode", clip_vision=["model", 3], image=PHOTO), **LOADED}


def through(kind, **inputs):
    """A node on the positive wire."""
    return {"x": node(kind, conditioning=POS, **inputs), "sampler": sampler("x"), **SEEN}


def both_through(kind, **inputs):
    """A node that takes both sides, and also gives the latent."""
    wired = sampler(["x", 0], ["x", 1], ["x", 2])
    return {"x": node(kind, positive=POS, negative=NEG, **inputs), "sampler": wired, **SEEN}


def custom(guider, **nodes):
    advanced = node("SamplerCustomAdvanced", guider=["guider", 0], latent_image=["empty", 0])
    return {"guider": guider, "sampler": advanced, **nodes}


def saved(key, name):
    return {
        f"{name} decode": node("VAEDecode", samples=[key, 0], vae=VAE),
        name: node("SaveImage", images=[f"{name} decode", 0], filename_prefix="ComfyUI"),
    }


def second_pass(latent, **nodes):
    again = {"pos2": encode("a tiger"), "again": sampler("pos2", latent=latent)}
    return again | saved("again", "save2") | nodes


ENLARGED = node("ImageUpscaleWithModel", upscale_model=["esrgan", 0], image=["decode", 0])
LATENT_HIRES = second_pass(
    "big", big=node("LatentUpscale", samples=["sampler", 0], width=32, height=32, crop="disabled")
)
MODEL_HIRES = second_pass(
    "again in",
    esrgan=node("UpscaleModelLoader", model_name="RealESRGAN_x2plus.pth"),
    big=ENLARGED,
    **{"again in": node("VAEEncode", pixels=["big", 0], vae=VAE)},
)
LION = {
    "unCLIP": through("unCLIPConditioning", clip_vision_output=["seen", 0], strength=1),
    "Redux": through("StyleModelApply", style_model=["s", 0], clip_vision_output=["seen", 0]),
    "ControlNet": through("ControlNetApply", control_net=["c", 0], image=PHOTO, strength=1),
    "Kontext": through("ReferenceLatent", latent=["empty", 0]),
    "mask": through("ConditioningSetMask", mask=["load", 1], set_cond_area="default"),
    "Fill": both_through("InpaintModelConditioning", vae=VAE, pixels=PHOTO, mask=["load", 1]),
    "Wan": both_through("WanImageToVideo", start_image=PHOTO, clip_vision_output=["seen", 0]),
    "VACE": both_through("WanVaceToVideo", reference_image=PHOTO, vae=VAE),
    "LTXV": both_through("LTXVImgToVideo", image=PHOTO, vae=VAE),
    "Hunyuan refiner": both_through("HunyuanRefinerLatent", latent=["empty", 0]),
    "Hunyuan video": custom(
        node("BasicGuider", model=["model", 0], conditioning=["x", 0]),
        x=node("HunyuanImageToVideo", positive=POS, vae=VAE, start_image=PHOTO),
        pos=node("TextEncodeHunyuanVideo_ImageToVideo", clip=CLIP, prompt="a lion"),
    ),
    "OmniGen": custom(
        node("DualCFGGuider", cond1=["a", 0], cond2=["b", 0], negative=NEG),
        a=node("ReferenceLatent", conditioning=POS, latent=["empty", 0]),
        b=node("ReferenceLatent", conditioning=NEG, latent=["empty", 0]),
    ),
    "Perp-Neg": custom(
        node("PerpNegGuider", positive=POS, negative=NEG, empty_conditioning=["blank", 0]),
        blank=encode(""),
    ),
    "Qwen edit": {
        "pos": node("TextEncodeQwenImageEditPlus", clip=CLIP, prompt="a lion", image1=PHOTO)
    },
    "SDXL refiner's encoder": {
        "pos": node("CLIPTextEncodeSDXLRefiner", clip=CLIP, text="a lion", ascore=6)
    },
    "HunyuanDiT": {
        "pos": node("CLIPTextEncodeHunyuanDiT", clip=CLIP, bert="a lion", mt5xl="a lion")
    },
    "SD3's negative": {
        "zero": node("ConditioningZeroOut", conditioning=NEG),
        "early": node("ConditioningSetTimestepRange", conditioning=NEG, start=0, end=0.1),
        "both": node(
            "ConditioningCombine", conditioning_1=["zero", 0], conditioning_2=["early", 0]
        ),
        "sampler": sampler("pos", "both"),
    },
    "Cascade": {
        "zero": node("ConditioningZeroOut", conditioning=POS),
        "c": sampler("pos"),
        "b": node("StableCascade_StageB_Conditioning", conditioning=["zero", 0], stage_c=["c", 0]),
        "sampler": sampler("b", "zero"),
    },
    "text to image to video": {
        "svd": node("SVD_img2vid_Conditioning", init_image=["decode", 0], vae=VAE),
        "video": sampler(["svd", 0], ["svd", 1], ["svd", 2]),
        **saved("video", "save"),
    },
    "upscale model": {"big": ENLARGED, "save": node("SaveImage", images=["big", 0])},
    "model merge": {"keep": node("CheckpointSave", model=["model", 0], filename_prefix="merged")},
    "generated control image": {
        "pos2": encode("a tiger"),
        "sketch": sampler("pos2"),
        "sketched": node("VAEDecode", samples=["sketch", 0]),
        **through("ControlNetApply", image=["sketched", 0]),
    },
    "first of two passes": LATENT_HIRES,
    "first pass before an upscale model": MODEL_HIRES,
}


@pytest.mark.parametrize("shape", LION)
def test_one_text(shape):
    prompt = embedded(png_with(prompt=graph(**LION[shape])))
    assert prompt.positive == ("a lion",)
    assert prompt.negative == (() if shape == "Hunyuan video" else ("blurry",))


@pytest.mark.parametrize("nodes", [LATENT_HIRES, MODEL_HIRES])
def test_size_picks_the_second_pass(nodes):
    assert embedded(png_with((32, 32), prompt=graph(**nodes))).positive == ("a tiger",)


SEVERAL = {
    "GLIGEN": {
        "box": node(
            "GLIGENTextBoxApply",
            conditioning_to=POS,
            clip=CLIP,
            gligen_textbox_model=["gligen", 0],
            text="a tiger",
        ),
        "sampler": sampler("box"),
    },
    "areas": {
        "pos2": encode("a tiger"),
        "area": node("ConditioningSetArea", conditioning=["pos2", 0], width=8, height=8),
        "all": node("ConditioningCombine", conditioning_1=["area", 0], conditioning_2=POS),
        "sampler": sampler("all"),
    },
    "noisy latent composition": {
        "pos2": encode("a tiger"),
        "ground": sampler("pos", kind="KSamplerAdvanced", add_noise="enable"),
        "subject": sampler("pos2", kind="KSamplerAdvanced", add_noise="enable"),
        "mix": node("LatentComposite", samples_to=["ground", 0], samples_from=["subject", 0]),
        "sampler": sampler("pos", latent="mix", kind="KSamplerAdvanced", add_noise="disable"),
    },
}


@pytest.mark.parametrize("shape", SEVERAL)
def test_several_texts(shape):
    prompt = embedded(png_with(prompt=graph(**SEVERAL[shape])))
    assert (prompt.positive, prompt.negative) == (("a lion", "a tiger"), ("blurry",))
