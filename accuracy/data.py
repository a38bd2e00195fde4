"""The rated images, and the part of them that nothing may be fitted or chosen on."""

import csv
import hashlib
from dataclasses import dataclass
from pathlib import Path

HELD_OUT_SHARE = 0.3
OLD_GENERATORS = ("AttnGAN", "glide")


@dataclass(frozen=True)
class Rated:
    path: Path
    prompt: str
    generator: str
    alignment: float
    quality: float | None
    """AGIQA's raters gave one, and TIFA's did not."""

    @property
    def group(self) -> str:
        """Prompts that begin alike are near twins, so they must stay on one side of a split."""
        return self.prompt.partition(",")[0].strip().lower()

    @property
    def held_out(self) -> bool:
        """Decided by a hash, so that adding images moves no prompt across."""
        digest = hashlib.sha256(self.group.encode()).digest()
        return int.from_bytes(digest[:4]) < HELD_OUT_SHARE * 2**32

    @property
    def modern(self) -> bool:
        return self.generator not in OLD_GENERATORS


def read_rated(folder: Path) -> list[Rated]:
    """The rows of a folder's `metadata.csv`, in its order."""
    with (folder / "metadata.csv").open(encoding="utf-8-sig", newline="") as file:
        return [
            Rated(
                folder / row["file_name"],
                row["prompt"],
                row["generator"],
                float(row["alignment"]),
                float(row["quality"]) if "quality" in row else None,
            )
            for row in csv.DictReader(file)
        ]
