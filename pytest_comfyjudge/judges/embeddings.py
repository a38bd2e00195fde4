"""The image embeddings of one batch: computed once, together, for both CLIP judges."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from ..core.case import Picture
from ..models.clip.backbone import Backbone

Vectors = NDArray[np.float32]
"""One unit-length row for each crop of a picture."""


class Embeddings:
    def __init__(self, backbone: Backbone, crop: str) -> None:
        self._backbone, self._crop = backbone, crop
        self._wanted: dict[str, Picture] = {}
        self._done: dict[str, tuple[Vectors, bool]] = {}

    def want(self, picture: Picture) -> None:
        """Put a picture in the next pass."""
        self._wanted[picture.digest] = picture

    def of(self, picture: Picture, exact: bool) -> tuple[Vectors, bool]:
        """Its vectors, and whether they were computed in fp32."""
        if picture.digest in self._wanted:
            pictures, self._wanted = list(self._wanted.values()), {}
            self._compute(pictures, exact)
        if picture.digest not in self._done or (exact and not self._done[picture.digest][1]):
            self._compute([picture], exact)
        return self._done[picture.digest]

    def _compute(self, pictures: list[Picture], exact: bool) -> None:
        backbone, crop = self._backbone, self._crop
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            crops = list(pool.map(lambda each: backbone.prepare(each.pixels(), crop), pictures))
        embedded = backbone.embed_images(np.concatenate(crops), exact=exact)
        ends = np.cumsum([len(each) for each in crops])[:-1]
        for picture, vectors in zip(pictures, np.split(embedded.vectors, ends), strict=True):
            self._done[picture.digest] = vectors, embedded.exact
