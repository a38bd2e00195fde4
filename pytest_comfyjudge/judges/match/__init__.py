"""The match judge: a local vision-language model's probability that the image shows the prompt."""

from .judge import Match

__all__ = ["Match"]
