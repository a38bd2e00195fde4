"""The taste judge: how likely the user is to like a picture, by the file that `learn` wrote."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.case import Picture
from ..core.errors import JudgeError, SettingError
from ..core.files import digest
from ..core.opinion import Advice
from ..settings.table import Settings
from .contract import Batch, Detail, Model, Scale
from .scorer import Measurement, Scorer
from .siglip_features import siglip, vector_of, want_vector

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

FORMAT = 1
MOST_BYTES = 1_000_000


@dataclass(frozen=True)
class TasteModel:
    """A linear model on SigLIP's embedding, which gives the log odds of a like."""

    weights: "NDArray[np.float64]"
    bias: float
    model: str
    weights_of_model: str
    """The hash of that SigLIP's weights."""

    def to_bytes(self) -> bytes:
        """The content of a taste file."""
        import numpy as np

        file = io.BytesIO()
        np.savez(file, format=FORMAT, **vars(self))
        return file.getvalue()

    @staticmethod
    def read(path: Path) -> "TasteModel":
        """Read a taste file. Raises SettingError if it is missing, or is something else."""
        try:
            status = path.stat()
            return _read(path, status.st_mtime_ns, status.st_size)
        except OSError as error:
            raise SettingError(f"taste: cannot read {path}: {error.strerror}") from None
        except SettingError:
            raise
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            raise SettingError(f"taste: {path} is no file from `comfyjudge learn`") from None


@lru_cache(8)
def _read(path: Path, *_: int) -> TasteModel:
    import numpy as np

    with zipfile.ZipFile(path) as archive:
        if sum(each.file_size for each in archive.infolist()) > MOST_BYTES:
            raise ValueError
    with np.load(path, allow_pickle=False) as file:
        if (number := int(file["format"])) != FORMAT:
            raise SettingError(f"taste: {path} has format {number}; upgrade pytest-comfyjudge")
        weights, bias = file["weights"].astype(float), float(file["bias"])
        if weights.ndim != 1 or not np.isfinite([*weights, bias]).all():
            raise ValueError
        return TasteModel(weights, bias, str(file["model"]), str(file["weights_of_model"]))


class Taste(Scorer):
    name = "taste"
    scale = Scale("score_0_1", top=1.0, threshold=Settings.taste_threshold, tolerance=0.1)
    guard_band = 0.12

    def joins(self, settings: Settings) -> bool:
        return settings.taste is not None

    def validate(self, settings: Settings) -> None:
        if settings.taste:
            TasteModel.read(settings.taste)

    def models(self, settings: Settings) -> Sequence[Model]:
        return [siglip(settings)]

    def model_name(self, settings: Settings) -> str:
        return f"{settings.taste and settings.taste.name} on {siglip(settings).name}"

    def fingerprint(self, settings: Settings) -> str:
        model = _model(settings)
        if model.weights_of_model != siglip(settings).weights_hash():
            raise JudgeError(
                f"{settings.taste} was learnt on {model.model}, and the SigLIP in use is another; "
                "run `comfyjudge learn` again"
            )
        return digest(model.weights.tolist(), model.bias, siglip(settings).fingerprint())[:16]

    def announce(self, picture: Picture, batch: Batch) -> None:
        want_vector(picture, batch)

    def measure(self, picture: Picture, text: str | None, batch: Batch, exact: bool) -> Measurement:
        import numpy as np

        model, (vector, exact) = _model(batch.settings), vector_of(picture, batch, exact)
        odds = vector @ model.weights + model.bias
        return Measurement(float(np.exp(-np.logaddexp(0, -odds))), exact)

    def advice(self, detail: Detail) -> Sequence[Advice]:
        evidence = f"the chance that you like it is {detail['score_0_1']:.2f}"
        return [Advice("disliked", evidence, "try another seed, or name the look that you want")]


def _model(settings: Settings) -> TasteModel:
    if settings.taste is None:
        raise JudgeError("it has no file; run `comfyjudge learn`, and set taste to what it writes")
    return TasteModel.read(settings.taste)
