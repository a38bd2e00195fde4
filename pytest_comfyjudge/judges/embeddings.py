"""The image embeddings of one batch: computed several at a time, once for all judges."""

import itertools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..core.case import Picture
from ..models.handle import Handle

T = TypeVar("T")


class Embeddings(Generic[T]):
    def __init__(
        self,
        model: Handle[Any],
        prepare: Callable[[Image.Image], NDArray[np.uint8]],
        embed: Callable[[list[NDArray[np.uint8]], bool], tuple[Sequence[T], bool]],
    ) -> None:
        """`embed` gives a result for each prepared picture, and whether it computed in fp32."""
        self._model, self._prepare, self._embed = model, prepare, embed
        self._wanted: dict[str, Picture] = {}
        self._done: dict[str, tuple[T, bool]] = {}

    def want(self, picture: Picture) -> None:
        """Let a picture join the pass of an earlier one."""
        self._wanted[picture.digest] = picture

    def of(self, picture: Picture, exact: bool) -> tuple[T, bool]:
        """Its embedding, and whether that was computed in fp32."""
        if self._wanted.pop(picture.digest, None):
            # No more than the device takes at once, so that verdicts come at a steady pace.
            others = list(itertools.islice(self._wanted, self._model.batch_size() - 1))
            self._compute([picture, *map(self._wanted.pop, others)], exact)
        if picture.digest not in self._done or (exact and not self._done[picture.digest][1]):
            self._compute([picture], exact)
        return self._done[picture.digest]

    def _compute(self, pictures: list[Picture], exact: bool) -> None:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            prepared = list(pool.map(lambda each: self._prepare(each.pixels()), pictures))
        results, exact = self._embed(prepared, exact)
        for picture, result in zip(pictures, results, strict=True):
            self._done[picture.digest] = result, exact
