"""What the screen can find. Kept apart from it, so that naming a finding imports no numpy."""

from dataclasses import dataclass, field

from .opinion import Advice

EMPTY = ("filtered", "nan", "blank", "flat", "transparent", "noise")
"""The findings that can leave no picture at all."""
FINDINGS = (
    *EMPTY,
    *("collapsed", "dead", "seams", "noisy", "burnt", "blur", "grid"),
    *("flicker", "frozen", "overlay", "cut"),
)
"""The gravest first."""
ALLOWABLE = FINDINGS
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
}
_PROBLEMS = {"nan": "black", "flat": "blank", "blur": "unfinished"}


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
        problem = "black" if self.black else _PROBLEMS.get(self.name, self.name)
        return Advice(problem, self.message, _SUGGESTIONS[problem])
