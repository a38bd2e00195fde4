"""`comfyjudge mcp`: the commands as tools for an agent, with short answers."""

import itertools
import json
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import CallToolResult, TextContent

from ..comfyui.client import ComfyUI
from ..comfyui.queueing import cancelling_when_terminated
from ..comparison.sides import compare_paths
from ..core import vote
from ..core.errors import CouldNotJudge, InputError, SettingError, WorkflowError
from ..core.text import one_line, redact
from ..core.verdict import Verdict, standing
from ..picking import Picking, judge_for_picks
from ..pipeline.jobs import Job, find_jobs
from ..pipeline.ledger import Ledger
from ..reports.failure import headline
from ..results.records import Record
from ..settings.table import Settings
from .command import Command

MOST_LISTED = 10
MOST_ADVICE = 3
HEARTBEAT = 5.0
"""Seconds between reports of progress, which keep a client waiting while a model loads."""

SettingsFor = Callable[[Sequence[Path]], Settings]
"""Those for a call on these files, whose project may have a say."""
Answer = dict[str, Any]
"""One with an `error` is an error result."""


class Call:
    """One tool's work, as its thread tells of it."""

    def __init__(self) -> None:
        self.text, self.moved = "working", threading.Event()

    def tell(self, done: int, total: int, text: str) -> None:
        anyio.from_thread.check_cancelled()
        self.text = one_line(f"{done} of {total}: {text}", 200)
        self.moved.set()

    def watch(self, records: Iterable[Record], total: int) -> Iterator[Record]:
        for done, record in enumerate(records, 1):
            self.tell(done, max(done, total), record.name)
            yield record


class Tools:
    """The server's life is one run. Each docstring is what the agent reads."""

    def __init__(self, settings_for: SettingsFor) -> None:
        self._settings_for, self._ledger, self._turn = settings_for, Ledger(), anyio.Lock()

    async def judge_image(
        self,
        context: Context,
        image: str,
        prompt: str | None = None,
        expect: list[str] | None = None,
        text: list[str] | None = None,
        reference: str | None = None,
        keep: str | None = None,
    ) -> CallToolResult:
        """Say whether a generated image or clip is good and, if not, what to change.

        `image` is a path. With no `prompt`, the file's own is used. `expect` lists statements that
        must be true, and `text` strings that must be legible. It must keep the `look` or the
        `subject` of a `reference`.
        """
        checks = {"expect": expect, "text": text, "reference": reference, "keep": keep}

        def work(_: Call) -> Answer:
            panel, jobs = self._command(image).panel, find_jobs([image], prompt)
            # An empty list would clear the project's own checks.
            settings = panel.settings_for({name: each or None for name, each in checks.items()})
            return _brief(vote.of_batch([*panel.records(jobs, settings)]))

        return await self._answer(context, work)

    async def rank(
        self,
        context: Context,
        paths: list[str],
        prompt: str | None = None,
        top: int = 5,
        distinct: bool = False,
    ) -> CallToolResult:
        """The best `top` images among files and folders. `distinct` passes over near copies."""

        def work(call: Call) -> Answer:
            if top < 1 or not paths:
                raise SettingError("rank needs a path, and a top of 1 or more")
            picking = Picking(top, distinct=distinct)
            records = judge_for_picks(
                self._command(*paths).panel, find_jobs(paths, prompt), picking, call.watch
            )
            picks = [pick for group in picking.among(records)[0].values() for pick in group]
            return {"best": [*map(_brief, picks)], **_counts(records)}

        return await self._answer(context, work)

    async def compare(
        self, context: Context, sides: list[str], prompt: str | None = None
    ) -> CallToolResult:
        """Say whether the second of two folders is better than the first, or rank three or more."""

        def work(call: Call) -> Answer:
            def judge(jobs: list[Job]) -> Iterator[Record]:
                return call.watch(panel.records(jobs, settings), len(jobs))

            panel = self._command(*sides).panel
            settings = panel.settings
            found = compare_paths(sides, prompt, settings, judge)
            return {
                "outcome": found.to_dict().get("outcome"),
                "summary": found.headline,
                "table": [" | ".join(row) for row in found.table()],
                "remarks": [*found.remarks()][:MOST_LISTED],
                "error": "; ".join(found.losses[:MOST_LISTED]) or None,
            }

        return await self._answer(context, work)

    async def run_workflow(
        self,
        context: Context,
        workflow: str,
        prompt: str | None = None,
        inputs: dict[str, Any] | None = None,
        seeds: list[int] | None = None,
        save_to: str | None = None,
    ) -> CallToolResult:
        """Run a ComfyUI workflow, once for each seed, and judge what it makes.

        `workflow` is a JSON file, or a picture that carries one. `inputs` are named `Title.input`
        or `id.input`. `save_to` is a folder for the outputs.
        """

        def work(call: Call) -> Answer:
            found = ComfyUI(run=self._command(workflow)).judge_workflow(
                workflow, inputs, prompt=prompt, save_to=save_to, progress=call.tell, seeds=seeds
            )
            worst_first = sorted(found.records, key=standing, reverse=True)
            error = found.error or next((r.error for r in found.records if r.error), None)
            return {
                "verdict": "good" if found else "bad",
                "summary": found.summary,
                "outputs": [*map(_brief, worst_first[:MOST_LISTED])],
                "error": error and str(error),
            }

        return await self._answer(context, work)

    async def improve(
        self,
        context: Context,
        workflow: str,
        prompt: str | None = None,
        inputs: dict[str, Any] | None = None,
        tries: int = 4,
        save_to: str | None = None,
    ) -> CallToolResult:
        """Run a ComfyUI workflow, and change its steps, guidance, seed or weights until it is good.

        `save_to` is a folder for the best output and the workflow that made it.
        """

        def work(call: Call) -> Answer:
            found = ComfyUI(run=self._command(workflow)).improve(
                workflow, inputs, prompt=prompt, tries=tries, save_to=save_to, progress=call.tell
            )
            return _brief(found.best) | {
                "summary": found.summary,
                "changes": dict(found.tries[found.kept].changes),
                "tries": [*map(str, found.tries)],
                "saved": [*map(str, found.saved)],
            }

        return await self._answer(context, work)

    def _command(self, *paths: str) -> Command:
        existing = [Path(path) for path in paths if os.path.exists(path)]  # noqa: PTH110
        return Command(self._settings_for(existing), ledger=self._ledger)

    async def _answer(self, context: Context, work: Callable[[Call], Answer]) -> CallToolResult:
        call, answer = Call(), Answer()

        def perform() -> None:
            try:
                answer.update(work(call))
            except (SettingError, InputError, WorkflowError, CouldNotJudge) as error:
                answer["error"] = str(error)

        async def report() -> None:
            for beat in itertools.count(1):  # The protocol wants a number that only grows.
                await context.report_progress(beat, None, call.text)
                with anyio.move_on_after(HEARTBEAT):
                    while not call.moved.is_set():
                        await anyio.sleep(0.05)
                call.moved.clear()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(report)
            async with self._turn:
                await anyio.to_thread.run_sync(perform)
            tasks.cancel_scope.cancel()
        told = {key: value for key, value in answer.items() if value not in (None, [], {})}
        text = redact(json.dumps(told, default=str))
        return CallToolResult(content=[TextContent(text=text)], is_error="error" in told)


def _brief(verdict: Verdict) -> Answer:
    if not verdict.ok:
        return {"image": verdict.name, "verdict": "could not judge", "error": verdict.error}
    record = verdict if isinstance(verdict, Record) else Record(**vars(verdict))
    said = {j: (record.figure(j), cast) for j, cast in record.answers.items()}
    return {
        "image": verdict.name,
        "verdict": verdict.verdict,
        "summary": verdict.summary,
        "score": round(verdict.score, 2),
        "scores": {
            judge: f"{figure} {cast}" if figure else cast
            for judge, (figure, cast) in said.items()
            if cast != "skipped" and not record.excuses(judge)
        },
        "advice": [
            {key: value for key, value in asdict(each).items() if value}
            for each in verdict.advice[:MOST_ADVICE]
        ],
    }


def _counts(records: Sequence[Record]) -> Answer:
    lost = [record for record in records if record.outcome == "error"]
    counts = Counter(record.outcome for record in records if record.outcome != "error")
    why = lost and f"{len(lost):,} could not be judged, such as {headline(lost[0])}"
    return {**counts, "error": why or None}


def serve(settings_for: SettingsFor) -> None:
    with cancelling_when_terminated():
        server(settings_for).run()


def server(settings_for: SettingsFor) -> MCPServer:
    tools = Tools(settings_for)
    made = MCPServer("comfyjudge", version=version("pytest-comfyjudge"), log_level="WARNING")
    for tool in (tools.judge_image, tools.rank, tools.compare, tools.run_workflow, tools.improve):
        made.add_tool(tool)
    return made
