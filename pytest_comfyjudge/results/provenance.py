"""When and from what a run's results were made, so that two runs can be told apart."""

import os
import subprocess
from datetime import datetime
from pathlib import Path
from typing import TypedDict

from ..settings.table import Settings


class Provenance(TypedDict):
    time: str
    """In ISO 8601, with the local time zone."""
    commit: str | None
    version: str
    """Of pytest-comfyjudge."""
    label: str | None


def provenance(settings: Settings, folder: Path | None = None) -> Provenance:
    """That of a run that ends now, in the repository that holds `folder` or the current one."""
    from importlib.metadata import version

    return {
        "time": datetime.now().astimezone().isoformat(timespec="seconds"),
        "commit": _commit(folder) or os.getenv("GITHUB_SHA") or os.getenv("CI_COMMIT_SHA"),
        "version": version("pytest-comfyjudge"),
        "label": settings.label,
    }


def _commit(folder: Path | None) -> str | None:
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    try:
        done = subprocess.run(
            command, cwd=folder, input="", capture_output=True, text=True, timeout=10, check=False
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.strip()
