"""The mask check: an edit changes what its mask marks, and nothing else."""

from ..core.case import Case, Picture
from ..core.opinion import Opinion
from ..settings.table import Settings
from .contract import Batch, Pending
from .reference import Comparison, is_masked, originals
from .reference.original import Original


class Mask(Comparison):
    name = "mask"

    def asked(self, settings: Settings) -> bool:
        return is_masked(settings)

    def begin(self, case: Case, batch: Batch) -> Pending:
        from .reference.edit import check

        def opinion(picture: Picture, source: Original, mask: Picture) -> Opinion:
            change = check(picture.pixels(), source, mask.pixels(), batch.settings.mask_tolerance)
            return self.opinion(change, picture, source)

        return lambda: list(map(opinion, case.pictures, originals(case), case.masks))
