"""The faults that the screen and `defects` can find, and what to try about each.

They are kept apart from the code that finds them, so that naming one imports no numpy.
"""

from dataclasses import dataclass, field

from .opinion import Advice

EMPTY = ("filtered", "nan", "blank", "flat", "transparent", "noise")
"""The findings that can leave no picture at all."""
FINDINGS = (
    *EMPTY,
    *("collapsed", "dead", "seams", "noisy", "burnt", "blur", "grid"),
    *("flicker", "frozen", "overlay", "cut"),
)
"""The screen's, the gravest first."""
DEFECTS = {
    "burnt": "looks burnt, with clipped and oversaturated colours",
    "washed_out": "looks washed out, with little contrast",
    "exposure": "is far too dark or too bright",
    "inverted": "looks like a negative, with its colours inverted",
    "channels": "looks as if its colour channels were swapped",
    "cast": "has a strong colour cast",
    "false_colours": "has false colours",
    "posterised": "is posterised, with bands of a few levels",
    "noisy": "looks noisy or half-denoised, with grain or blotches over its surfaces",
    "blur": "looks blurred or smeared, with no fine detail",
    "oversharpened": "is oversharpened, with halos along its edges",
    "blocky": "is blocky, as if pixelated or heavily compressed",
    "stripes": "has stripes across it",
    "grid": "has a grid pattern over it",
    "seams": "has seams between tiles",
    "scrambled": "is scrambled, with rows or tiles out of place",
    "warped": "is warped",
    "ghosting": "has ghosting, as of two copies or colour channels out of line",
    "dragged": "has a part where one row or column is dragged out",
    "dead": "has a part that was left unfilled",
    "watermark": "has a watermark stamped over it",
}
"""The faults of the `defects` check, each worded to follow "the image"."""
ALLOWABLE = tuple(dict.fromkeys((*FINDINGS, *DEFECTS, "defects")))
"""Every name that the `allow` setting takes."""

_SUGGESTIONS = {
    "black": "run the VAE in higher precision (--fp32-vae), as an overflow to NaN is saved black",
    "blank": "check that the sampler gets a latent, and that no safety filter replaced the picture",
    "transparent": "check that the mask is neither empty nor inverted",
    "noise": "denoise it fully: more steps, denoise 1.0, and no leftover noise",
    "collapsed": "use another sampler or scheduler for this model, or lower the guidance",
    "dead": "check that every tile or outpainted margin is sampled, or try another seed",
    "seams": "give the tiles more overlap, and match their colours or lower their denoise",
    "noisy": "use more steps, or a sampler that suits this model",
    "burnt": "lower the guidance (CFG)",
    "unfinished": "use more steps",
    "grid": "use the model's own VAE and a size that it was trained for, or weaken the LoRA",
    "flicker": "decode the clip in one piece or with more temporal overlap, or try another seed",
    "frozen": "describe the motion in the prompt, loosen the conditioning, or change the seed",
    "filtered": "reword the prompt or try another seed, as nsfw_content_detected was set for it",
    "overlay": "make fewer frames, decode the clip in one piece, or try another seed",
    "cut": "ask for one continuous shot, make fewer frames, or try another seed",
    "washed_out": "raise the guidance (CFG), and check that the VAE belongs to the model",
    "exposure": "check the values' range (0 to 1, or -1 to 1) and gamma, or try another seed",
    "inverted": "look for a step that inverts the values, or that saves a mask instead",
    "channels": "check the order of the channels: OpenCV's is BGR, and Pillow's is RGB",
    "cast": "use the model's own VAE, check that no channel is lost, or weaken the LoRA",
    "false_colours": "use the model's own VAE, and clip the values before they are cast to 8 bits",
    "posterised": "keep more bits: check the model's quantisation and the format that is saved",
    "oversharpened": "weaken the sharpening or the upscaler, or lower the guidance (CFG)",
    "blocky": "save at a higher quality, and enlarge with a smooth filter or an upscaler",
    "stripes": "use the model's own VAE and a size that it was trained for, or less quantisation",
    "scrambled": "check each reshape and transpose, the row stride, and the order of the tiles",
    "warped": "try another seed, or lower the strength of the step that redraws or warps it",
    "ghosting": "check that the layers, tiles or channels that are blended are aligned",
    "dragged": "check that the file is whole, and that padded margins are sampled",
    "watermark": "put 'watermark' in the negative prompt, or try another seed",
}
_PROBLEMS = {"nan": "black", "flat": "blank", "blur": "unfinished"}
_OF_THE_PIPELINE = ("inverted", "channels", "posterised", "blocky", "dragged")
"""Every seed would have these alike."""


def advice_on(fault: str, evidence: str) -> Advice:
    """What to try about a finding of the screen or a fault of `defects`."""
    problem = _PROBLEMS.get(fault, fault)
    return Advice(
        problem, evidence, _SUGGESTIONS[problem], seed_can_help=fault not in _OF_THE_PIPELINE
    )


@dataclass(frozen=True)
class Finding:
    name: str
    message: str
    frame: int | None = None
    """The index of the first frame that shows it. None for a still or a whole animation."""
    hard: bool = True
    """It makes the image bad. A slight case, which good pictures show too, is only reported."""
    black: bool = field(default=False, compare=False)
    """The missing picture is black, which has a cause of its own."""

    @property
    def advice(self) -> Advice:
        return advice_on("black" if self.black else self.name, self.message)
