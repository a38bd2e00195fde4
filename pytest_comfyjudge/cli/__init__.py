"""The `comfyjudge` command. Each module's `declare` adds its commands."""

from .main import main

__all__ = ["main"]
