"""From a job's history to its files, as the user gets them."""

import io
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, overload

from PIL import Image

from ..comfyui_graph.frames import frames_made
from ..comfyui_graph.graph import Link
from ..comfyui_graph.node_types import Json
from ..comfyui_graph.outputs import before_picture, loads_a_picture
from ..comfyui_graph.texts import has_no_text, prompt_behind
from ..comfyui_graph.workflow import Workflow
from ..core.errors import InputError, WorkflowError
from ..core.files import digest, write_atomically, write_new
from ..core.text import count
from ..inputs.errors import Unusable
from ..inputs.limits import is_media_name
from ..inputs.source import BytesSource, Rendered
from .queueing import QueuedJob
from .sequences import NUMBERED, as_clip, frames_of
from .transport import TRANSFER_SECONDS, TooLarge, Transport

MAX_FILES = 2_000
MAX_BYTES = 2_000_000_000
"""For the files of one run together, since they are held in memory."""

_NAMED_SAVERS = 5
_BLOCKED = "Kept 0 of"
"""How our own gate node begins its report when it ends a branch."""
_STILLS = (".png", ".jpg", ".jpeg", ".exr", ".tif", ".tiff")
_MERGING = (".webp", ".png", ".gif")
"""The formats whose encoders merge frames that repeat."""
_COMPARED = {"a_images": "image_a", "b_images": "image_b"}
"""The lists of a node that compares two pictures, with the input that each one shows."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Output(Rendered):
    """One picture or clip that a job saved. Its name is the same in every run."""

    node: str
    title: str

    def open(self) -> Image.Image:
        """The picture as a PIL image."""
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
        """Write every file to the folder, and return the paths. A taken name gets a number."""
        return [write_new(Path(folder, image.name), image.data)[0] for image in self.images]

    def asked_as(self, first: "Outputs") -> "Outputs":
        """A copy with an earlier run's prompts, so that the judges do not see `improve`'s edits."""
        earlier = {each.node: each for each in first}
        pairs = ((each, earlier.get(each.node, each)) for each in self)
        images = (replace(each, prompt=old.prompt, negative=old.negative) for each, old in pairs)
        return replace(self, images=tuple(images))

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

    def __len__(self) -> int:
        return len(self.images)

    def __repr__(self) -> str:
        first = f", from {self.images[0].name}" if self.images else ""
        return f"<Outputs: {count(len(self), 'file')}{first}>"


class _File(NamedTuple):
    node: str
    filename: str
    subfolder: str
    type: str
    list_name: str
    """The node's list that has it, such as `images`."""
    animated: bool | None
    """Whether the node says that it saved several frames in it. None if it does not say."""
    frame_rate: float | None

    @property
    def may_be_a_clip(self) -> bool:
        still = self.filename.lower().endswith(_STILLS) and not NUMBERED.search(self.filename)
        return bool(self.animated) or not still


class Downloads:
    def __init__(self, transport: Transport, job: QueuedJob, history: Json) -> None:
        self._transport, self._workflow = transport, (workflow := job.workflow)
        self._seconds, self._seed = round(job.seconds, 3), workflow.seed
        self._cached = job.cached
        self._graph = workflow.graph()
        # The server lists nodes as they finish. A baseline needs one order in every run.
        reports = list(_reports(history, workflow))
        files = filter(self._is_result, _files(reports))
        unique = {file[:4]: file for file in files}.values()
        self._listed = sorted(unique, key=lambda f: _natural(f.node))
        self._reporting = {key for key, lists in reports if any(lists.values())}
        self._blocked = "; ".join(
            f"{workflow.label(key)} let nothing through: {transport.quote(' '.join(texts), 1000)}"
            for key, lists in reports
            if (texts := list(map(str, lists.get("text") or ()))) and texts[0].startswith(_BLOCKED)
        )
        self._media = [file for file in self._listed if is_media_name(file.filename)]
        self._fetched: dict[_File, Output] = {}
        self._texts = cache(self._find_texts)
        self._bytes = 0

    def outputs(self) -> Outputs:
        """The saved files. Previews count only if the graph has no node that saves."""
        self._refuse_losses()
        files = [file for file in self._media if file.type == "output"]
        images = self._fetch(files or self._final_previews())
        return Outputs(images, self._seed, self._seconds, self._workflow.nodes, _pick=self._pick)

    def _is_result(self, file: _File) -> bool:
        """Some nodes also show a picture that they were given, which is not what the job made."""
        if file.list_name in _COMPARED:
            comparer = self._graph[Link(file.node, 0)]
            return _COMPARED[file.list_name] != before_picture(self._graph, comparer)
        return file.type != "input" and file.list_name != "input_images"

    def _final_previews(self) -> list[_File]:
        """The previews, except the one that a crop or the like shows on the way to another."""
        shown = {file.node for file in self._media}
        passing = {key for key in shown if key in self._graph.behind(shown - {key})}
        types, nodes = self._workflow.types, self._graph.behind(passing)
        hidden = {key for key in passing if types.shows_intermediate(nodes[key].class_type)}
        return [file for file in self._media if file.node not in hidden]

    def _refuse_losses(self) -> None:
        """A preview or a draft must never be judged in place of a file that is not there."""
        listing = {file.node for file in self._media}
        silent = self._workflow.types.silent_savers(self._graph, listing, self._reporting)
        lost = ", ".join(map(self._workflow.label, islice(silent, _NAMED_SAVERS)))
        lost = lost and f"{lost} saved no file that the server lists; use a node such as SaveImage"
        if self._blocked and (lost or not self._media):
            raise WorkflowError(f"an output is missing: {self._blocked}")
        if not self._media:
            others = self._transport.quote(", ".join(file.filename for file in self._listed))
            raise WorkflowError(
                f"the job succeeded with no files to judge{others and f', only {others}'}; "
                + (lost or "it needs a node that saves a picture")
            )
        if lost:
            raise WorkflowError(f"an output is missing: {lost}")

    def _pick(self, name: str) -> tuple[Output, ...]:
        title = self._workflow.title
        files = [f for f in self._media if f.node == name]
        if files := files or [f for f in self._media if title(f.node) == name]:
            return self._fetch(files)
        known = ", ".join(dict.fromkeys(self._workflow.label(file.node) for file in self._media))
        raise WorkflowError(f"{self._workflow.name}: no output is named {name!r}; it has {known}")

    def _fetch(self, files: list[_File]) -> tuple[Output, ...]:
        if len(files) > MAX_FILES:
            raise WorkflowError(f"the job made {len(files):,} files; the limit is {MAX_FILES:,}")
        names = dict(zip(self._media, self._names(), strict=True))
        for file in files:
            if file not in self._fetched:
                self._fetched[file] = self._output(file, names[file])
        return tuple(self._fetched[file] for file in files)

    def _output(self, file: _File, name: str) -> Output:
        data, title = self._download(file), self._workflow.title(file.node)
        node = self._graph[Link(file.node, 0)]
        origin = {
            "workflow": self._workflow.name,
            "seed": self._seed,
            "seconds": self._seconds,
            "cached": self._cached or None,
            "node": title,
            "input_image": loads_a_picture(self._graph, [node]) or None,
            "frames_made": self._merged_frames(file, data),
        }
        shown = node.links().get(_COMPARED.get(file.list_name, ""), Link(file.node, 0))
        prompt, optional, negative = self._texts(shown.node, file.may_be_a_clip)
        return Output(
            data,
            name,
            prompt,
            {fact: value for fact, value in origin.items() if value is not None},
            optional,
            negative,
            made_from=self._workflow.files,
            node=file.node,
            title=title,
        )

    def _merged_frames(self, file: _File, data: bytes) -> int | str | None:
        """How many frames were made for a file that holds only one, because they were all alike."""
        if file.animated is False or not file.filename.lower().endswith(_MERGING):
            return None
        frames = frames_made(self._graph, self._graph[Link(file.node, 0)])
        # Older servers call an APNG animated even if it was given one frame.
        several = file.animated and not file.filename.endswith(".png")
        with suppress(InputError):  # A file that cannot be read is reported when it is judged.
            if (frames > 1 or several) and BytesSource(data).frame_count() == 1:
                return frames if frames > 1 else "several"
        return None

    def _find_texts(self, key: str, animated: bool) -> tuple[str | None, bool, str | None]:
        """The node's prompt, whether its files may go without one, and its negative prompt."""
        if (found := prompt_behind(self._graph, key, animated)).text:
            return found.text, False, found.negative_text
        textless = has_no_text(self._graph, key)
        # Beside a render that has the prompt, its depth map or its mask need not show it.
        exempt = textless and self._workflow.takes_prompt
        return None if exempt else self._workflow.prompt, textless, None

    def _download(self, file: _File) -> bytes:
        def view(name: str) -> bytes | None:
            query = {"filename": name, "subfolder": file.subfolder, "type": file.type}
            reply = self._transport.send(
                "GET", "/view", TRANSFER_SECONDS, query=query, limit=MAX_BYTES - self._bytes
            )
            if reply.status == 404:
                return None
            if reply.status != 200:
                raise self._transport.unexpected("/view", reply)
            self._bytes += len(reply.body)
            return reply.body

        what = f"{self._transport.quote(file.filename)} of {self._workflow.label(file.node)}"
        try:
            if (data := view(file.filename)) is not None:
                return data
            if frames := frames_of(file.filename, view):
                return as_clip(frames, file.frame_rate)
            raise WorkflowError("the server no longer has it")
        except TooLarge:
            raise WorkflowError(f"{what} passes a run's limit of {MAX_BYTES / 1e9:g} GB") from None
        except (WorkflowError, Unusable) as error:
            raise WorkflowError(f"{what} could not be fetched: {error}") from None

    def _names(self) -> Iterator[str]:
        """Such as `portrait-Upscaled-seed7-2.png`, with only the parts that are needed."""
        sizes, places = Counter(file.node for file in self._media), Counter[str]()
        titles = {key: plain_name(self._workflow.title(key)) for key in sizes}
        shared = Counter(title.lower() for title in titles.values())
        saving = {file.node for file in self._media if file.type == "output"} or set(sizes)
        for file in self._media:
            places[file.node] += 1
            title = titles[file.node]
            parts = (
                plain_name(self._workflow.stem),
                "" if saving == {file.node} else title,
                plain_name(file.node) if shared[title.lower()] > 1 else "",
                "" if self._seed is None else f"seed{self._seed}",
                str(places[file.node]) if sizes[file.node] > 1 else "",
            )
            yield "-".join(filter(None, parts)) + "." + file.filename.rpartition(".")[2].lower()


def _reports(history: Json, workflow: Workflow) -> Iterator[tuple[str, Json]]:
    """What each node reported. One added at run time counts as the node that added it."""
    for key, lists in (history.get("outputs") or {}).items():
        node = str((history.get("meta") or {}).get(key, {}).get("display_node") or key)
        yield node if node in workflow.nodes else node.partition(".")[0], lists or {}


def _files(reports: Iterable[tuple[str, Json]]) -> Iterator[_File]:
    """Core nodes list videos under `images`, and each pack has a key of its own."""
    for node, lists in reports:
        animated = {"[True]": True, "[False]": False}.get(str(lists.get("animated")))
        for list_name, entries in lists.items():
            for entry in entries if isinstance(entries, list) else [entries]:
                if isinstance(entry, Mapping) and isinstance(name := entry.get("filename"), str):
                    folder, kind = entry.get("subfolder") or "", entry.get("type") or "output"
                    rate = entry.get("frame_rate")
                    rate = rate if isinstance(rate, int | float) else None
                    yield _File(node, name, folder, kind, list_name, animated, rate)


def _natural(key: str) -> list[str]:
    return [part.zfill(20) for part in key.split(":")]


def plain_name(text: str) -> str:
    """The text made safe for a file name. A long one is cut, and gets a hash to stay unique."""
    plain = re.sub(r"\W+", "_", text).strip("_")
    short = plain[:40].encode()[:80].decode(errors="ignore")
    return plain if short == plain else f"{short}_{digest(text)[:6]}"
