"""The ways in which a render breaks, and what to try about each."""

from ...core.advice import Advice

FAULTS = {
    "burnt": Advice(
        "burnt",
        "it looks burnt, with clipped and oversaturated colours",
        "lower the guidance (cfg), or try another sampler",
    ),
    "smeared": Advice("unfinished", "it looks smeared, with no fine detail", "use more steps"),
    "half-denoised": Advice(
        "unfinished",
        "it looks half-denoised, with blotches of noise left in it",
        "use more steps, or try another sampler",
    ),
    "washed out": Advice(
        "washed_out",
        "it looks washed out, with little contrast",
        "raise the guidance (cfg), and check that the VAE belongs to the model",
    ),
}
