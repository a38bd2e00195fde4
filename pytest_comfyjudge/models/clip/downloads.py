"""The two default downloads: CLIP from the model hub, and the head from its author."""

import os
import warnings
from pathlib import Path

from ...pipeline.session import uncaptured
from .store import content_hash, models_dir
from .trouble import explained

CLIP_REPO = "timm/vit_large_patch14_clip_224.openai"
CLIP_FILE = "open_clip_model.safetensors"
HEAD_FILE = "sac+logos+ava1-l14-linearMSE.pth"
HEAD_URL = (
    "https://raw.githubusercontent.com/christophschuhmann/improved-aesthetic-predictor/"
    "6934dd81792f086e613a121dbce43082cb8be85e/sac%2Blogos%2Bava1-l14-linearMSE.pth"
)
HEAD_SHA256 = "21dd590f3ccdc646f0d53120778b296013b096a035a2718c9cb0d511bff0f1e0"
TIMEOUT_SECONDS = 5


def cached_clip() -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(CLIP_REPO, CLIP_FILE)
    return Path(found) if isinstance(found, str) else None


def fetch_clip() -> Path:
    with explained(
        f"cannot download the CLIP weights {CLIP_REPO}",
        "run `comfyjudge fetch` where the model hub can be reached, or set clip_model to a folder",
    ):
        return cached_clip() or _download_clip()


def _download_clip() -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    # The hub's advice about symlinks or tokens must not fail a suite that runs with `-W error`.
    with warnings.catch_warnings(action="ignore"):
        # With no network the download retries for minutes. This request is made only once.
        get_hf_file_metadata(hf_hub_url(CLIP_REPO, CLIP_FILE), timeout=TIMEOUT_SECONDS)
        with uncaptured():
            return Path(hf_hub_download(CLIP_REPO, CLIP_FILE))


def cached_head() -> Path | None:
    path = models_dir() / HEAD_FILE
    return path if path.is_file() and content_hash(path) == HEAD_SHA256 else None


def fetch_head() -> Path:
    with explained(
        "cannot download the aesthetic head",
        "run `comfyjudge fetch` where GitHub can be reached, or set aesthetic_head to a .pth file",
    ):
        return cached_head() or _download_head()


def _download_head() -> Path:
    import filelock
    import pooch

    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise ConnectionError("HF_HUB_OFFLINE is set")
    folder = models_dir()
    folder.mkdir(parents=True, exist_ok=True)
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS)
    with filelock.FileLock(folder / f"{HEAD_FILE}.lock"), uncaptured():
        return Path(
            pooch.retrieve(
                HEAD_URL, f"sha256:{HEAD_SHA256}", HEAD_FILE, folder, downloader=downloader
            )
        )
