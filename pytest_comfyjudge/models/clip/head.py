# MOVED
from pathlib import Path

from ..aesthetic_head import AestheticHead

Head = AestheticHead


def get_head(path: Path | None, venv_python: Path | None = None) -> Head:
    return Head.shared(path, "cpu", venv_python)
