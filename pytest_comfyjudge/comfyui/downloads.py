"""From a job's history to its files."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import PurePath
from typing import NamedTuple

from ..core.errors import WorkflowError
from ..core.hashing import digest
from ..inputs.limits import is_media_name
from .connection import TRANSFER_SECONDS, Connection
from .errors import TooLarge
from .node_types import Json, NodeTypes
from .outputs import Output, Outputs
from .texts import prompt_behind
from .workflow import Workflow

MAX_FILES = 2_000
MAX_BYTES = 2_000_000_000
"""For the files of one run together, since they are held in memory."""

_NAMED_SAVERS = 5
_STILLS = (".png", ".jpg", ".jpeg")


class _File(NamedTuple):
    node: str
    filename: str
    subfolder: str
    type: str
    animated: bool


class Downloads:
    def __init__(
        self,
        connection: Connection,
        workflow: Workflow,
        history: Json,
        seconds: float,
        prompt: str | None,
    ) -> None:
        self._connection, self._workflow = connection, workflow
        self._prompt, self._seconds, self._seed = prompt, round(seconds, 3), workflow.seed
        self._graph = workflow.graph()
        # The server lists nodes as they finish. A baseline needs one order in every run.
        reports = list(_reports(history, workflow))
        self._listed = sorted(dict.fromkeys(_files(reports)), key=lambda f: _natural(f.node))
        self._speaking = {key for key, lists in reports if any(lists.values())}
        self._media = [file for file in self._listed if is_media_name(file.filename)]
        self._fetched: dict[_File, Output] = {}
        self._bytes = 0

    def outputs(self, types: NodeTypes) -> Outputs:
        """The saved files. Previews stand in only where the graph has nothing that saves."""
        self._refuse_losses(types)
        files = [file for file in self._media if file.type == "output"] or self._media
        images = self._fetch(files)
        return Outputs(images, self._seed, self._seconds, self._workflow.nodes, _pick=self._pick)

    def _refuse_losses(self, types: NodeTypes) -> None:
        """A preview or a draft must never be judged in place of a file that is not there."""
        silent = types.silent_savers(self._graph, {f.node for f in self._media}, self._speaking)
        lost = ", ".join(map(self._workflow.label, islice(silent, _NAMED_SAVERS)))
        lost = lost and f"{lost} saved no file that the server lists; use a node such as SaveImage"
        if not self._media:
            others = self._connection.quote(", ".join(file.filename for file in self._listed))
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
        prompts = {
            source: prompt_behind(self._graph, *source) or self._prompt
            for source in {(file.node, file.animated) for file in files}
        }
        for file in files:
            if file not in self._fetched:
                title = self._workflow.title(file.node)
                origin = {
                    "workflow": self._workflow.name,
                    **({} if self._seed is None else {"seed": self._seed}),
                    "seconds": self._seconds,
                    "node": title,
                }
                prompt = prompts[file.node, file.animated]
                self._fetched[file] = Output(
                    self._download(file), names[file], prompt, origin, node=file.node, title=title
                )
        return tuple(self._fetched[file] for file in files)

    def _download(self, file: _File) -> bytes:
        query = {"filename": file.filename, "subfolder": file.subfolder, "type": file.type}
        what = f"{self._connection.quote(file.filename)} of {self._workflow.label(file.node)}"
        try:
            reply = self._connection.send(
                "GET", "/view", TRANSFER_SECONDS, query=query, limit=MAX_BYTES - self._bytes
            )
            if reply.status == 404:
                raise WorkflowError("the server no longer has it")
            if reply.status != 200:
                raise self._connection.unexpected("/view", reply)
        except TooLarge:
            raise WorkflowError(f"{what} passes a run's limit of {MAX_BYTES / 1e9:g} GB") from None
        except WorkflowError as error:
            raise WorkflowError(f"{what} could not be fetched: {error}") from None
        self._bytes += len(reply.body)
        return reply.body

    def _names(self) -> Iterator[str]:
        """Such as `portrait-Upscaled-seed7-2.png`, with only the parts that are needed."""
        path = self._workflow.path
        stem = path.stem.removesuffix(".workflow") if path else "graph"
        sizes, places = Counter(file.node for file in self._media), Counter[str]()
        titles = {key: _plain(self._workflow.title(key)) for key in sizes}
        shared = Counter(title.lower() for title in titles.values())
        saving = {file.node for file in self._media if file.type == "output"} or set(sizes)
        for file in self._media:
            places[file.node] += 1
            title = titles[file.node]
            parts = (
                _plain(stem),
                "" if saving == {file.node} else title,
                _plain(file.node) if shared[title.lower()] > 1 else "",
                "" if self._seed is None else f"seed{self._seed}",
                str(places[file.node]) if sizes[file.node] > 1 else "",
            )
            yield "-".join(filter(None, parts)) + "." + file.filename.rpartition(".")[2].lower()


def _reports(history: Json, workflow: Workflow) -> Iterator[tuple[str, Json]]:
    """What each node reported. One that the graph added as it ran counts as the one that did."""
    for key, lists in (history.get("outputs") or {}).items():
        node = str((history.get("meta") or {}).get(key, {}).get("display_node") or key)
        yield node if node in workflow.nodes else node.partition(".")[0], lists or {}


def _files(reports: Iterable[tuple[str, Json]]) -> Iterator[_File]:
    """Core nodes list videos under `images`, and each pack has a key of its own."""
    for node, lists in reports:
        for entries in lists.values():
            for entry in entries if isinstance(entries, list) else [entries]:
                if not isinstance(entry, Mapping) or not isinstance(entry.get("filename"), str):
                    continue
                name, kind = entry["filename"], entry.get("type") or "output"
                still = PurePath(name).suffix.lower() in _STILLS
                animated = not still or lists.get("animated") == [True]
                # Some loaders show the file that they were given, which the job did not make.
                if kind != "input":
                    yield _File(node, name, entry.get("subfolder") or "", kind, animated)


def _natural(key: str) -> list[str]:
    return [part.zfill(20) for part in key.split(":")]


def _plain(text: str) -> str:
    """Fit for a file's name. What is cut off leaves a hash, so long names stay apart."""
    plain = re.sub(r"\W+", "_", text).strip("_")
    short = plain[:40].encode()[:80].decode(errors="ignore")
    return plain if short == plain else f"{short}_{digest(text)[:6]}"
