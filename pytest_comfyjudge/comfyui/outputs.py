"""What a run made, as the user gets it."""

import io
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, overload

from PIL import Image

from ..core.errors import WorkflowError
from ..core.files import write_atomically, write_new
from ..core.text import count
from ..inputs.source import Rendered


@dataclass(frozen=True, kw_only=True, repr=False)
class Output(Rendered):
    """One picture or clip. Its name has no counter in it, so it is the same in every run."""

    node: str
    title: str

    def open(self) -> Image.Image:
        return Image.open(io.BytesIO(self.data))

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the bytes as ComfyUI saved them, replacing any file of that name."""
        write_atomically(Path(path), self.data)
        return Path(path)

    def __repr__(self) -> str:
        return f"<Output {self.name}>"


@dataclass(frozen=True, repr=False, eq=False)
class Outputs(Sequence[Output]):
    """The files of one run. Index it by place, or by a node's title or id."""

    images: tuple[Output, ...]
    seed: int | None
    seconds: float
    """How long the job ran, without its wait in the queue."""
    graph: Mapping[str, Any]
    """The graph as it was queued."""
    _pick: Callable[[str], tuple[Output, ...]] = field(kw_only=True)

    @property
    def prompt(self) -> str | None:
        """The prompt that ran. None if there was none, or the outputs had different ones."""
        prompts = {image.prompt for image in self.images}
        return prompts.pop() if len(prompts) == 1 else None

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Replaces nothing: a name that another picture has gets a number."""
        return [write_new(Path(folder, image.name), image.data)[0] for image in self.images]

    @overload
    def __getitem__(self, which: int) -> Output: ...
    @overload
    def __getitem__(self, which: str | slice) -> "Outputs": ...
    def __getitem__(self, which: int | str | slice) -> "Output | Outputs":
        __tracebackhide__ = True
        if isinstance(which, slice):
            return replace(self, images=self.images[which])
        if not isinstance(which, str):
            return self.images[which]
        try:
            return replace(self, images=self._pick(which))
        except WorkflowError as error:
            raise WorkflowError(*error.args) from None

    def __iter__(self) -> Iterator[Output]:
        return iter(self.images)

    def __len__(self) -> int:
        return len(self.images)

    def __repr__(self) -> str:
        first = f", from {self.images[0].name}" if self.images else ""
        return f"<Outputs: {count(len(self), 'file')}{first}>"
