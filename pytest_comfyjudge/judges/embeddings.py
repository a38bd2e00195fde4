"""The image embeddings of one group of images: computed once, together, for both local judges."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from ..models.clip.backbone import Backbone, get_backbone
from ..pipeline.screening import Picture
from ..settings.table import Settings

Vectors = NDArray[np.float32]
"""One unit-length row for each crop of a picture."""


class Embeddings:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._wanted: dict[str, Picture] = {}
        self._done: dict[tuple[str, bool], Vectors] = {}
        """By digest, and whether they were computed in fp32."""

    @property
    def backbone(self) -> Backbone:
        settings = self._settings
        return get_backbone(settings.clip_model, settings.device, settings.venv_python)

    def want(self, picture: Picture) -> None:
        """Put a picture in the batch that the next `usual` computes."""
        self._wanted[picture.digest] = picture

    def usual(self, picture: Picture) -> tuple[Vectors, bool]:
        """Its vectors at the chosen precision, and whether that turned out to be fp32."""
        if self._wanted:
            batch, self._wanted = list(self._wanted.values()), {}
            self._compute(batch, exact=self._settings.precision == "fp32")
        if (picture.digest, False) in self._done:
            return self._done[picture.digest, False], False
        return self.exact(picture), True

    def exact(self, picture: Picture) -> Vectors:
        if (picture.digest, True) not in self._done:
            self._compute([picture], exact=True)
        return self._done[picture.digest, True]

    def _compute(self, pictures: list[Picture], *, exact: bool) -> None:
        backbone, crop = self.backbone, self._settings.crop
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            crops = list(pool.map(lambda each: backbone.prepare(each.pixels(), crop), pictures))
        embedded = backbone.embed_images(np.concatenate(crops), exact=exact)
        ends = np.cumsum([len(each) for each in crops])[:-1]
        for picture, vectors in zip(pictures, np.split(embedded.vectors, ends), strict=True):
            self._done[picture.digest, embedded.exact] = vectors
