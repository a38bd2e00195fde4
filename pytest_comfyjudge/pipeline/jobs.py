"""What a caller hands over, as one job for each image."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..core.case import PASSED_IN
from ..core.errors import InputError
from ..core.text import count
from ..inputs.sources import Source, split
from ..prompts.pairing import Row


@dataclass(frozen=True)
class Job:
    source: Source
    name: str
    prompt: object
    prompt_source: str = PASSED_IN
    origin: Mapping[str, Any] = field(default_factory=dict)
    prompt_optional: bool = False
    """For a file found in a folder: with no prompt, the judges that need none still vote."""

    def with_row(self, row: Row, sheet_name: str) -> "Job":
        origin = {} if row.seed is None else {"seed": row.seed}
        return replace(self, prompt=row.prompt, prompt_source=sheet_name, origin=origin)


def plan(images: object, prompts: object, name: str | None) -> list[Job]:
    """Raises InputError when the input as a whole is unusable."""
    sources = split(images)
    each = list(prompts) if isinstance(prompts, list | tuple) else [prompts]
    if len(each) not in (1, len(sources)):
        given = f"{count(len(each), 'prompt')} for {count(len(sources), 'image')}"
        raise InputError(f"{given}; pass one prompt, or one for each image")
    jobs = []
    for index, source in enumerate(sources):
        place = f"[{index}]" if len(sources) > 1 else ""
        label = f"{name}{place}" if name else source.name or f"image{place}"
        jobs.append(Job(source, label, each[index % len(each)]))
    return jobs
