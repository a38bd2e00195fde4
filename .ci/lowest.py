"""Print a pin for the lowest release series of each dependency that pyproject.toml accepts."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["video"]:
    name, version = re.split(">=|,", requirement)[:2]
    print(f"{name}=={version}{'' if '.' in version else '.0'}.*")
