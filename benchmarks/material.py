"""The pictures that the benchmarks judge: those of ComfyUI's templates, with their prompts."""

import csv
import itertools
from pathlib import Path

from PIL import Image

PROMPT_WORDS = 20


def examples() -> list[tuple[Path, str]]:
    """Each with the start of its prompt, since stock CLIP would ignore the rest of a long one."""
    from accuracy.samples import templates

    plain = [each for each in templates() if each.prompt[0].isalpha() and each.prompt.isascii()]
    return [(each.image, " ".join(each.prompt.split()[:PROMPT_WORDS])) for each in plain]


def folder(work: Path, count: int, side: int = 1024, start: int = 0, variant: int = 0) -> Path:
    """A folder of distinct PNGs, with their prompts in metadata.csv.

    Another `variant` has the same names and prompts, and other pixels.
    """
    path = work / f"{count}x{side}-from-{start}-{variant}"
    if not path.exists():
        path.mkdir()
        rows = [("file_name", "prompt")]
        chosen = itertools.islice(itertools.cycle(examples()), start, start + count)
        for number, (still, prompt) in enumerate(chosen):
            image = Image.open(still).convert("RGB").resize((side, side))
            image.putpixel((0, 0), (*divmod(number, 256), variant))
            image.save(path / f"{number:04}.png", compress_level=1)
            rows.append((f"{number:04}.png", prompt))
        with (path / "metadata.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    return path


def read(folder: str | Path) -> list[tuple[Path, str]]:
    """The files and prompts of a `folder`."""
    with Path(folder, "metadata.csv").open(newline="") as file:
        return [(Path(folder, row["file_name"]), row["prompt"]) for row in csv.DictReader(file)]
