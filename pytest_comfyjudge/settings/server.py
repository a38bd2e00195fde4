"""The settings for running workflows on a ComfyUI server."""

from typing import Any

from .option import Option

OPTIONS: tuple[Option[Any], ...] = ()
