"""The kind of a setting that names a model: a repository on the model hub, or a folder."""

import os
import re
from pathlib import Path

from .kinds import FOLDER, Kind

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def _source(value: object, folder: Path | None) -> str | Path:
    try:
        path: Path = FOLDER.parse(value, folder)
    except ValueError:
        raise ValueError("a folder, or a name on the model hub such as owner/model") from None
    # Unlike Path, os.path survives a name that is too long.
    is_name = isinstance(value, str) and _HUB_NAME.fullmatch(value) and not os.path.exists(path)  # noqa: PTH110
    return str(value) if is_name else path


MODEL_SOURCE = Kind(_source, "NAME_OR_DIR")
