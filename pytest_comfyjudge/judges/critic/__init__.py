"""The critic: Claude, or another vision model on a server of the user's."""

from .judge import Critic

__all__ = ["Critic"]
