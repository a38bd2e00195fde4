"""Files on the model hub, kept in the Hugging Face cache."""

import warnings
from dataclasses import dataclass
from pathlib import Path

from ..core.capture import uncaptured
from .store import content_hash

TIMEOUT_SECONDS = 5
# What transformers reads. Other weights in a repository are pickles, or for other runtimes.
NEEDED_SUFFIXES = (".json", ".jinja", ".txt", ".model", ".safetensors")


@dataclass(frozen=True)
class Repo:
    """A repository. One that a user names has only its name, and follows the main branch."""

    name: str
    revision: str | None = None
    files: tuple[str, ...] = ()
    """The files that are needed, with the weights last."""
    sha256: str | None = None
    """Of the weights. A mirror that lacks the revision may serve the same ones from main."""

    def cached(self) -> Path | None:
        """The folder of a complete download. Makes no request."""
        return self._cached(self.revision) or self._same_weights(self._cached(None))

    def fetch(self) -> Path:
        from huggingface_hub.errors import RevisionNotFoundError

        if folder := self.cached():
            return folder
        # The hub's advice about symlinks or tokens must not fail a suite that runs with `-W error`.
        with warnings.catch_warnings(action="ignore"):
            try:
                return self._download(self.revision)
            except RevisionNotFoundError:
                if self.revision and (folder := self._same_weights(self._download(None))):
                    return folder
                raise

    def _cached(self, revision: str | None) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        def find(name: str) -> Path | None:
            found = try_to_load_from_cache(self.name, name, revision=revision)
            return Path(found).parent if isinstance(found, str) else None

        if self.files:
            return find(self.files[-1]) if all(map(find, self.files)) else None
        # These come last in `_listing`, so an interrupted download lacks them.
        return find("config.json") and (
            find("model.safetensors") or find("model.safetensors.index.json")
        )

    def _same_weights(self, folder: Path | None) -> Path | None:
        if folder and self.files and content_hash(folder / self.files[-1]) == self.sha256:
            return folder
        return None

    def _download(self, revision: str | None) -> Path:
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

        # With no network a download retries for minutes. This request is made only once.
        url = hf_hub_url(self.name, (self.files or ("config.json",))[-1], revision=revision)
        get_hf_file_metadata(url, timeout=TIMEOUT_SECONDS)
        with uncaptured():
            names = self.files or self._listing()
            paths = [hf_hub_download(self.name, name, revision=revision) for name in names]
        return Path(paths[-1]).parent

    def _listing(self) -> list[str]:
        from huggingface_hub import list_repo_files

        names = list_repo_files(self.name)
        names = [name for name in names if "/" not in name and name.endswith(NEEDED_SUFFIXES)]
        return sorted(names, key=lambda name: (".safetensors" in name, name.endswith(".json")))
