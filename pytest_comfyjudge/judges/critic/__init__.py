"""The Claude critic."""

from .judge import Critic

__all__ = ["Critic"]
