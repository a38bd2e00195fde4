"""A model in the format of transformers, from the hub or a folder."""

import json
from pathlib import Path
from typing import Any, ClassVar

from ..core.errors import JudgeError
from . import store
from .errors import explained
from .hub import Repo
from .model import Model, Source

# The files that decide a model's output. A README or a generation config does not.
FINGERPRINTED = ("*.safetensors", "config.json", "preprocessor_config.json", "tokenizer.json")


class PretrainedModel(Model):
    repos: ClassVar[tuple[Repo, ...]]
    """The repositories that are pinned. The first is the default."""
    setting: ClassVar[str]
    """The setting that names another."""
    version: ClassVar[int] = 1
    """Raise this when the same input would get another output: it retires every cached score."""

    def __init__(self, source: Source, device: str, venv_python: Path | None) -> None:
        super().__init__(source, device, venv_python)
        self._source: Path | Repo
        if isinstance(source, Path):
            self._source = source
        else:
            pinned = (repo for repo in self.repos if source in (None, repo.name))
            self._source = next(pinned, None) or Repo(str(source))
        self.name = self._source.name
        self.remedy = (
            f"delete the folder if it is a download, or set {self.setting} to a model like "
            f"{self.repos[0].name}"
        )

    def read_json(self, name: str) -> Any:
        with explained(f"cannot read {self.fetch() / name}", self.remedy):
            return json.loads((self.fetch() / name).read_bytes())

    def weights_hash(self) -> str:
        with self._reading():
            return " ".join(map(store.content_hash, sorted(self.fetch().glob("*.safetensors"))))

    def _needs_download(self) -> bool:
        with explained(f"cannot find {self.name}", self._download_remedy):
            return isinstance(self._source, Repo) and not self._source.cached()

    def _find(self) -> Path:
        folder = self._source
        if isinstance(folder, Repo):
            with explained(f"cannot download {self.name}", self._download_remedy):
                folder = folder.fetch()
        for pattern in ("config.json", "*.safetensors"):
            if not any(folder.glob(pattern)):
                raise JudgeError(f"there is no {pattern} in {folder}; {self.remedy}")
        return folder

    def _facts(self) -> Any:
        paths = (path for pattern in FINGERPRINTED for path in self.fetch().glob(pattern))
        return [{path.name: store.content_hash(path) for path in paths}, self.version]

    @property
    def _download_remedy(self) -> str:
        return (
            "run `comfyjudge fetch` where the model hub can be reached, "
            f"or set {self.setting} to a folder that holds the model"
        )
