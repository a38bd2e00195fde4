"""The LAION aesthetic head: one affine map from a unit-length CLIP embedding to a score."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..core.capture import uncaptured
from ..core.errors import JudgeError
from . import hub
from .clip_backbone import ClipBackbone
from .failures import Once, explained
from .handle import Handle

if TYPE_CHECKING:
    from .aesthetic_head_engine import AestheticHeadEngine  # noqa: F401

WIDTH = 768
FILE = "sac+logos+ava1-l14-linearMSE.pth"
URL = (
    "https://raw.githubusercontent.com/christophschuhmann/improved-aesthetic-predictor/"
    "6934dd81792f086e613a121dbce43082cb8be85e/sac%2Blogos%2Bava1-l14-linearMSE.pth"
)
SHA256 = "21dd590f3ccdc646f0d53120778b296013b096a035a2718c9cb0d511bff0f1e0"


class AestheticHead(Handle["AestheticHeadEngine"]):
    engine_class = "aesthetic_head_engine:AestheticHeadEngine"
    remedy = "set aesthetic_head to a .pth file in the layout of LAION's V2 predictor"

    def __init__(
        self, path: Path | None, device: str = "cpu", venv_python: Path | None = None
    ) -> None:
        super().__init__(path, device, venv_python)
        self.name = path.name if path else FILE
        self._path = path
        self._affine_once = Once[NDArray[np.float64]]()

    def check(self, backbone: ClipBackbone) -> None:
        """Refuse a backbone whose embeddings would give a plausible but meaningless score."""
        if backbone.width != WIDTH:
            fault = f"gives {backbone.width}-wide embeddings, and the aesthetic head needs {WIDTH}"
        elif not backbone.quick_gelu:
            fault = "does not use QuickGELU, which the aesthetic head was trained on"
        else:
            return
        raise JudgeError(
            f"the CLIP model {backbone.name} {fault}; use OpenAI's ViT-L-14-quickgelu, "
            "or leave the aesthetic judge out of the panel"
        )

    def score(self, vectors: NDArray[np.floating]) -> NDArray[np.float64]:
        """A score for each row."""
        affine = self._affine_once.get(self._affine)
        # Not a matrix product: that wakes BLAS threads, which then spin against torch's.
        scores: NDArray[np.float64] = (vectors * affine[:-1]).sum(axis=-1) + affine[-1]
        return scores

    def _affine(self) -> NDArray[np.float64]:
        with self.loaded() as engine:
            return engine.affine()

    def _needs_download(self) -> bool:
        with explained(f"cannot read {self.name}", self.remedy):
            return not (self._path or stored())

    def _find(self) -> Path:
        if self._path is None:
            with explained(
                "cannot download the aesthetic head",
                "run `comfyjudge fetch` where GitHub can be reached, "
                "or set aesthetic_head to a .pth file",
            ):
                return stored() or _download()
        if not self._path.is_file():
            raise JudgeError(f"the aesthetic head {self._path} is not a file; {self.remedy}")
        return self._path

    def _facts(self) -> Any:
        return hub.content_hash(self.fetch())

    def _hash(self) -> str:
        """The start of the file's own hash, which is what stored baselines hold."""
        with self._reading():
            return str(self._facts())[:16]

    def _spec(self) -> dict[str, Any]:
        return {"name": "the aesthetic head", "width": WIDTH}


def stored() -> Path | None:
    path = hub.models_dir() / FILE
    return path if path.is_file() and hub.content_hash(path) == SHA256 else None


def _download() -> Path:
    import filelock
    import pooch

    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise ConnectionError("HF_HUB_OFFLINE is set")
    folder = hub.models_dir()
    folder.mkdir(parents=True, exist_ok=True)
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=hub.TIMEOUT_SECONDS)
    with filelock.FileLock(folder / f"{FILE}.lock"), uncaptured():
        return Path(pooch.retrieve(URL, f"sha256:{SHA256}", FILE, folder, downloader=downloader))
