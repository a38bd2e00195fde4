"""The LAION aesthetic head: one affine map from a unit-length CLIP embedding to a score."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...core.errors import JudgeError
from . import downloads, store
from .backbone import Backbone, get_backbone
from .once import Once
from .trouble import HEAD_REMEDY, explained

WIDTH = 768


class Head:
    """Safe under threads; every method may raise JudgeError."""

    def __init__(self, path: Path | None) -> None:
        self.name = path.name if path else downloads.HEAD_FILE
        self._path = path
        self._file_once = Once[Path]()
        self._fingerprint_once = Once[str]()
        # By backbone, so that one broken `venv_python` does not spoil the head for the others.
        self._maps: dict[Backbone, Once[NDArray[np.float64]]] = {}

    def fingerprint(self) -> str:
        return self._fingerprint_once.get(self._hash)

    def check(self, backbone: Backbone) -> None:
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

    def score(
        self, vectors: NDArray[np.floating], backbone: Backbone | None = None
    ) -> NDArray[np.float64]:
        """A score for each row. The file is read by `backbone`'s torch, or else this process's."""
        affine = self._affine(backbone)
        # Not a matrix product: that wakes BLAS threads, which then spin against torch's.
        scores: NDArray[np.float64] = (vectors * affine[:-1]).sum(axis=-1) + affine[-1]
        return scores

    def fetch(self) -> Path:
        """The head's file, downloaded if need be."""
        return self._file_once.get(self._find_file)

    def state(self, backbone: Backbone | None = None) -> tuple[bool, str]:
        """Whether it is ready, and a line that says why. Downloads nothing."""
        try:
            with explained(f"cannot read {self.name}", HEAD_REMEDY):
                if self._path is None and downloads.cached_head() is None:
                    return False, f"{self.name} is not downloaded; run `comfyjudge fetch`"
            self._affine(backbone)
        except JudgeError as error:
            return False, str(error)
        return True, f"{self.name} at {self.fetch()}"

    def _find_file(self) -> Path:
        if self._path is None:
            return downloads.fetch_head()
        if not self._path.is_file():
            raise JudgeError(f"the aesthetic head {self._path} is not a file; {HEAD_REMEDY}")
        return self._path

    def _hash(self) -> str:
        path = self.fetch()
        with explained(f"cannot read {path}", HEAD_REMEDY):
            return store.content_hash(path)[:16]

    def _affine(self, backbone: Backbone | None) -> NDArray[np.float64]:
        reader = backbone or get_backbone(None, "cpu", None)
        return self._maps.setdefault(reader, Once()).get(lambda: self._fold(reader))

    def _fold(self, reader: Backbone) -> NDArray[np.float64]:
        path = self.fetch()
        affine = reader.fold_head(path)
        if len(affine) != WIDTH + 1:
            fault = f"takes {len(affine) - 1} inputs, not {WIDTH}"
        elif not np.isfinite(affine).all():
            fault = "holds NaN or infinite weights"
        else:
            return affine
        raise JudgeError(f"the aesthetic head {path} {fault}; {HEAD_REMEDY}")


_heads: dict[Path | None, Head] = {}


def get_head(path: Path | None) -> Head:
    """This process's head for this setting. Nothing is read until it is used."""
    key = store.absolute(path) if path else None
    return _heads.get(key) or _heads.setdefault(key, Head(key))
