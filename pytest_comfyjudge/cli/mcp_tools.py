"""The tools of `comfyjudge mcp`, and their answers.

A tool is a class whose fields are its own arguments. An agent reads the docstrings of the tools,
of the answers and of their fields.
"""

import os
import tempfile
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import anyio
from pydantic import AfterValidator, BaseModel, Field

from ..comfyui.client import ComfyUI
from ..comparison.sides import compare_paths
from ..core.errors import InputError
from ..core.text import one_line
from ..core.verdict import Verdict, standing, worst
from ..inputs.splitting import split
from ..picking import Picking, judge_for_picks
from ..pipeline.jobs import Job, find_jobs
from ..reports.failure import headline
from ..reports.names import vote_cell
from ..results.previews import preview
from ..results.records import Record
from ..settings.table import CHECKS, OPTIONS
from .command import Command

MOST_LISTED = 10
MOST_ADVICE = 3
MOST_PICTURES = 3
SETTINGS = [name for name, o in OPTIONS.items() if o.topic == CHECKS and o.scope == "call"]
SETTINGS += ["allow", "forbid", "frames"]
"""The settings that are arguments of every tool that judges. A new check joins by itself."""

PathText = Annotated[str, Field(min_length=1), AfterValidator(lambda p: os.path.expanduser(p))]  # noqa: PTH111
Outcome = Literal["good", "bad", "could not judge"]


class Answer(BaseModel, use_attribute_docstrings=True):
    error: str | None = None
    """Why there is no result, or no whole one."""


class Judgement(Answer):
    """One image's verdict."""

    image: str | None = None
    """The path of its file."""
    verdict: Outcome | None = None
    summary: str | None = None
    """What decided it."""
    score: float | None = None
    """From 0 to 10. Absent when no judge gave one."""
    scores: dict[str, str] = {}
    """Each judge's and check's number and vote."""
    advice: list[dict[str, Any]] = []
    """Each `problem`, with its `evidence` and a `suggestion`, the most useful first."""


class Ranking(Answer):
    best: list[Judgement] = []
    good: int | None = None
    bad: int | None = None
    spared: int | None = None
    """How many could not have been picked, and so got no verdict."""


class Compared(Answer):
    outcome: str | None = None
    """For two sides: better, worse, same or unclear."""
    more_prompts: int | None = None
    """About how many more would settle an unclear outcome."""
    summary: str | None = None
    table: list[str] = []
    remarks: list[str] = []


class Rendered(Answer):
    verdict: Outcome | None = None
    summary: str | None = None
    outputs: list[Judgement] = []
    """The worst first."""


class Improved(Judgement):
    """The best try."""

    changes: dict[str, Any] = {}
    """The inputs that were changed for it."""
    tries: list[str] = []
    saved: list[str] = []
    """Its files, and last the workflow that made them."""


class Inputs(Answer):
    inputs: list[dict[str, Any]] = []
    """Each one's `name` and `value`, and where the server says so its type and limits."""


class Call:
    """One call's progress and pictures, as its thread hands them to the server."""

    def __init__(self) -> None:
        self.text, self.moved = "working", threading.Event()
        self.pictures: list[str] = []
        """Thumbnails of what failed, each a JPEG in base64."""

    def tell(self, done: int, total: int, text: str) -> None:
        """Report progress. It raises if the client has cancelled the call."""
        anyio.from_thread.check_cancelled()
        self.text = one_line(f"{done} of {total}: {text}", 200)
        self.moved.set()

    def watch(self, records: Iterable[Record], total: int) -> Iterator[Record]:
        """Pass records through, reporting each as progress."""
        for done, record in enumerate(records, 1):
            self.tell(done, max(done, total), record.name)
            yield record

    def judgement(self, verdict: Verdict, file: str | None = None) -> Judgement:
        """A verdict in short. A bad one adds a thumbnail of `file`, by default its own."""
        record = verdict if isinstance(verdict, Record) else Record(**vars(verdict))
        file = file or record.name
        if not record.ok:
            return Judgement(image=file, verdict="could not judge", error=record.error)
        if not record and len(self.pictures) < MOST_PICTURES:
            shown = record.details.get("animation", {}).get("shown") or 0
            with suppress(InputError, StopIteration):
                frame = next(islice(split(file)[0].frames(), shown, None))
                self.pictures.append(preview(frame.image)["uri"].partition(",")[2])
        cells = {judge: vote_cell(record, judge) for judge in record.answers}
        return Judgement(
            image=file,
            verdict="good" if record else "bad",
            summary=record.summary,
            score=round(record.score, 2) if record.voters else None,
            scores={judge: cell for judge, cell in cells.items() if cell != "-"},
            advice=[
                {key: value for key, value in asdict(each).items() if value != ""}
                for each in record.advice[:MOST_ADVICE]
            ],
        )


class Tool(BaseModel, use_attribute_docstrings=True, extra="forbid"):
    answer: ClassVar[type[Answer]]
    judges: ClassVar = True
    """Whether it takes `SETTINGS` as arguments."""
    renders: ClassVar = False
    """Whether it queues jobs and writes files."""

    def run(self, command: Command, call: Call) -> Answer:
        """Do the work, in a thread. The command's settings include the call's own."""
        raise NotImplementedError


class _Prompted(Tool):
    prompt: str | None = None
    """What the images should show. By default, the prompt stored in or beside each file."""


class JudgeImage(_Prompted):
    """Say whether a generated image or clip is good and, if not, show it and say what to change."""

    answer = Judgement
    image: PathText
    """The path of an image or a clip. For a folder, the answer is about its worst."""

    def run(self, command: Command, call: Call) -> Answer:
        jobs, panel = find_jobs([self.image], self.prompt), command.panel
        return call.judgement(worst([*panel.records(jobs, panel.settings_for({}))]))


class Rank(_Prompted):
    """Pick the best images among files and folders."""

    answer = Ranking
    paths: list[PathText] = Field(min_length=1)
    """Files and folders."""
    top: int = Field(5, ge=1)
    """How many to pick."""
    distinct: bool = False
    """Pass over a near copy of a better pick."""

    def run(self, command: Command, call: Call) -> Answer:
        command.panel.settings_for({})  # Refuses checks that do not go together.
        picking, jobs = (
            Picking(self.top, distinct=self.distinct),
            find_jobs(self.paths, self.prompt),
        )
        records = judge_for_picks(command.panel, jobs, picking, call.watch)
        picks = [pick for group in picking.among(records)[0].values() for pick in group]
        lost = [record for record in records if record.outcome == "error"]
        counts: dict[str, Any] = {**Counter(record.outcome for record in records)}
        if lost:
            counts["error"] = f"{len(lost):,} could not be judged, such as {headline(lost[0])}"
        return Ranking(best=[*map(call.judgement, picks)], **counts)


class Compare(_Prompted):
    """Say whether the second of two sets of images is better than the first, or rank more."""

    answer = Compared
    sides: list[PathText] = Field(min_length=2)
    """Folders, or results files from `--json`. Of two, the old one comes first."""

    def run(self, command: Command, call: Call) -> Answer:
        settings = command.panel.settings_for({})

        def judge(jobs: list[Job]) -> Iterator[Record]:
            return call.watch(command.panel.records(jobs, settings), len(jobs))

        found = compare_paths(self.sides, self.prompt, settings, judge)
        result, why = found.to_dict(), "; ".join(found.losses[:MOST_LISTED]) or found.headline
        return Compared(
            outcome=result.get("outcome"),
            more_prompts=result.get("more_prompts"),
            summary=found.headline,
            table=[" | ".join(row) for row in found.table()],
            remarks=[*found.remarks()][:MOST_LISTED],
            error=why if found.losses or found.could_not_judge else None,
        )


class _OnWorkflow(Tool):
    workflow: PathText
    """A JSON file from ComfyUI's Save or Export (API), or a picture that ComfyUI made."""


class WorkflowInputs(_OnWorkflow):
    """List the inputs of a ComfyUI workflow that `run_workflow` and `improve` can set."""

    answer, judges = Inputs, False

    def run(self, command: Command, call: Call) -> Answer:
        return Inputs(inputs=ComfyUI(run=command).list_inputs(self.workflow))


class _Rendering(_OnWorkflow):
    renders = True
    prompt: str | None = None
    """Replaces the workflow's positive text, and is what the outputs should show."""
    inputs: dict[str, Any] | None = None
    """New values by name, such as {"KSampler.steps": 30}. `workflow_inputs` lists the names."""
    save_to: PathText | None = None
    """A folder for the outputs, in which nothing is replaced. By default, a temporary one."""

    def _folder(self) -> str:
        return str(Path(self.save_to or tempfile.mkdtemp(prefix="comfyjudge-")).absolute())


class RunWorkflow(_Rendering):
    """Run a ComfyUI workflow, once for each seed, and judge what it makes."""

    answer = Rendered
    seeds: list[int] | None = None
    """By default, the workflow's own."""

    def run(self, command: Command, call: Call) -> Answer:
        found = ComfyUI(run=command).judge_workflow(
            self.workflow,
            self.inputs,
            prompt=self.prompt,
            save_to=self._folder(),
            progress=call.tell,
            seeds=self.seeds or None,
        )
        if isinstance(found.error, InputError):  # The call was wrong, and nothing was judged.
            raise found.error
        worst_first = sorted(found.records, key=standing, reverse=True)
        error = found.error or next((r.error for r in found.records if r.error), None)
        return Rendered(
            verdict="could not judge" if error else "good" if found else "bad",
            summary=found.summary,
            outputs=[*map(call.judgement, worst_first[:MOST_LISTED])],
            error=str(error) if error else None,
        )


class Improve(_Rendering):
    """Run a ComfyUI workflow, and change its steps, guidance, seed or weights until it is good."""

    answer = Improved
    tries: int = 4
    """The most renders."""

    def run(self, command: Command, call: Call) -> Answer:
        found = ComfyUI(run=command).improve(
            self.workflow,
            self.inputs,
            prompt=self.prompt,
            tries=self.tries,
            save_to=self._folder(),
            progress=call.tell,
        )
        files = [*map(str, found.saved)]
        best = call.judgement(found.best, files[min(found.best.index, len(files) - 1)])
        return Improved(
            **best.model_dump(exclude={"summary"}),
            summary=found.summary,
            changes=dict(found.tries[found.kept].changes),
            tries=[*map(str, found.tries)],
            saved=files,
        )


TOOLS: dict[str, type[Tool]] = {
    "judge_image": JudgeImage,
    "rank": Rank,
    "compare": Compare,
    "workflow_inputs": WorkflowInputs,
    "run_workflow": RunWorkflow,
    "improve": Improve,
}
