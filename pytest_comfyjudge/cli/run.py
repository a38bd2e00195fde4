"""`comfyjudge run`."""

from .console import Commands


def declare(commands: Commands) -> None:
    pass
