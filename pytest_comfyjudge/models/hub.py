"""Models' files: fetched from the hub into its cache, kept in our own folder, and hashed."""

import contextlib
import hashlib
import os
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from ..core.capture import uncaptured

TIMEOUT_SECONDS = 5
# What transformers reads. Other weights in a repository are pickles, or for other runtimes.
NEEDED_SUFFIXES = (".json", ".jinja", ".txt", ".model", ".safetensors")
SHA256 = re.compile(r"[0-9a-f]{64}")
# A smaller file is hashed or converted in less time than a stored result would save.
LARGE_BYTES = 64 * 2**20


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


def models_dir() -> Path:
    chosen = os.environ.get("COMFYJUDGE_MODELS_DIR")
    if chosen:
        return absolute(Path(chosen))
    return platformdirs.user_cache_path("comfyjudge", appauthor=False) / "models"


def absolute(path: Path) -> Path:
    """Safe from a later `chdir`. Links stay: a venv's interpreter is one, and so is a hub file."""
    return Path(path).expanduser().absolute()


def content_hash(path: Path) -> str:
    """The file's SHA-256, without reading a large file twice."""
    if path.is_symlink():
        blob = path.readlink()
        if blob.parent.name == "blobs" and SHA256.fullmatch(blob.name):
            return blob.name  # The hub cache names a large file by its hash.
    status = path.stat()
    if status.st_size < LARGE_BYTES:
        return _read_hash(path)
    # The change time catches a copy over the file that keeps its size and modification time.
    identity = ascii((str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    memo = models_dir() / "hashes" / hashlib.sha256(identity.encode()).hexdigest()[:32]
    with contextlib.suppress(OSError, ValueError):
        if SHA256.fullmatch(digest := memo.read_text("ascii")):
            return digest
    digest = _read_hash(path)
    with contextlib.suppress(OSError):
        memo.parent.mkdir(parents=True, exist_ok=True)
        memo.write_text(digest, "ascii")
    return digest


def _read_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
