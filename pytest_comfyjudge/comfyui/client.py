"""The client: a workflow in, and its pictures, its verdicts or a better workflow out."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from ..checks.max_seconds import MaxSeconds
from ..comfyui_graph.errors import InvalidWorkflowError
from ..comfyui_graph.node_types import Json, NodeTypes
from ..comfyui_graph.tuning import Tuner
from ..comfyui_graph.workflow import Workflow
from ..core.errors import InputError, SettingError, WorkflowError
from ..core.files import write_new
from ..core.text import count, one_line
from ..core.verdict import Verdict, of_batch
from ..improvement import Changed, Improvement, NothingLeftToTry
from ..panel import Panel
from ..pipeline.jobs import Job, plan
from ..run import Run
from ..settings.servers import Address, Header
from ..settings.table import COMFYUI, DEFAULTS, OPTIONS, Settings
from .downloads import Downloads, Outputs, plain_name
from .hosting import hosted
from .loading import GraphOrPath, load_workflow, workflow_name
from .queueing import QueuedJob, check_history_route
from .seeds import Seed, SeedResults
from .transport import Transport
from .uploads import files_to_upload, upload

Inputs = Mapping[str, object] | None
Folder = str | PathLike[str] | None
Progress = Callable[[int, int, str], object]
"""Told after each job how many are done, how many there may be, and how that one went."""


@dataclass(frozen=True, repr=False)
class WorkflowImprovement(Improvement):
    outputs: Outputs
    """The files of the best try."""
    saved: Sequence[Path] = ()
    """Where `save_to` put them, and last the workflow that made them."""


class ComfyUI:
    """A ComfyUI server that runs workflows. In pytest, the `comfyui` fixture is one.

    Whatever is not given here comes from the settings of the pytest run or of the project.

    Args:
        server: Its address, such as `127.0.0.1:8188` or `https://host/path`.
        headers: HTTP headers for a proxy in front of it.
        timeout: The seconds that a job may run.
        queue_timeout: The seconds that a job may wait for its turn.
        comfyui_dir: In place of `server`, a checkout to start when the first job needs it.
        run: The run that its verdicts are reported to. The front ends pass this.

    Raises:
        SettingError: One of these is not usable.

    Example:
        outputs = ComfyUI("127.0.0.1:8188").run("portrait.json", prompt="a fox")
    """

    _HOW_TO_NAME_ONE = "give ComfyUI() its address, or set COMFYJUDGE_SERVER"

    def __init__(
        self,
        server: str | Sequence[Address] | None = None,
        *,
        headers: Mapping[str, str] | Sequence[str | Header] | None = None,
        timeout: float | None = None,
        queue_timeout: float | None = None,
        comfyui_dir: Folder = None,
        run: Run | None = None,
    ) -> None:
        __tracebackhide__ = True
        self._run = run or Run()
        given = {"server": server, "server_header": headers, "comfyui_dir": comfyui_dir}
        given_waits = {"server_timeout": timeout, "queue_timeout": queue_timeout}
        try:
            parsed = DEFAULTS.updated(values := given | given_waits)
        except SettingError as error:
            raise error.with_traceback(None) from None
        self._own = {name: parsed[OPTIONS[name]] for name in values if values[name] is not None}

    def load(self, workflow: GraphOrPath | Workflow, **settings: Any) -> Workflow:
        """Read a workflow now, so that a broken file is found before any job is queued.

        Args:
            workflow: As for `run`. A file from the editor's Save needs the server.
            **settings: Settings for the server, such as `server`.

        Returns:
            A workflow that any of the other methods takes.

        Raises:
            WorkflowError: It cannot be read or converted.

        Example:
            workflows = [comfyui.load(path) for path in Path("workflows").glob("*.json")]
        """
        __tracebackhide__ = True
        if isinstance(workflow, Workflow):
            return workflow.copy()
        name, chosen = workflow_name(workflow), self._settings(settings)

        def fetch(route: str) -> Json:
            with self._connected(name, chosen) as transport:
                return transport.listing(route)

        with _NamedErrors(name):
            return load_workflow(workflow, self._folder(), NodeTypes(fetch))

    def list_inputs(
        self, workflow: GraphOrPath | Workflow, **settings: Any
    ) -> list[dict[str, Any]]:
        """List the inputs of a workflow that `inputs=` can set. Nothing is queued.

        Args:
            workflow: As for `run`.
            **settings: Settings for the server, such as `server`.

        Returns:
            For each input that is not a link, its `name` and `value`. Where a server answers, also
            its `type`, and any `min`, `max` and `choices`.

        Raises:
            WorkflowError: The workflow cannot be read.

        Example:
            names = [each["name"] for each in comfyui.list_inputs("portrait.json")]
        """
        __tracebackhide__ = True
        loaded = self.load(workflow, **settings)
        try:
            loaded.types.all()
        except WorkflowError:
            loaded.types = NodeTypes()
        return list(loaded.settable_inputs())

    def run(
        self,
        graph_or_path: GraphOrPath | Workflow,
        inputs: Inputs = None,
        *,
        prompt: str | None = None,
        seed: int | None = None,
        timeout: float | None = None,
    ) -> Outputs:
        """Queue a workflow, wait for it, and fetch the pictures and clips that it saved.

        Args:
            graph_or_path: A file from Save or Export (API), its dict, or a picture or video that
                ComfyUI made.
            inputs: New values by `"Title.input"` or `"id.input"`. A path, bytes or an image is
                uploaded. They win over `prompt` and `seed`.
            prompt: Replaces the positive text.
            seed: Replaces every seed.
            timeout: The seconds that the job may run.

        Returns:
            The files, which any call that judges images takes together with their prompts.

        Raises:
            WorkflowError: The workflow was refused, failed, timed out or saved nothing.

        Example:
            assert_good_image(comfyui.run("portrait.json", {"Sampler.steps": 8}, prompt="a fox"))
        """
        __tracebackhide__ = True
        settings, workflow = self._settings({"server_timeout": timeout}), self.load(graph_or_path)
        with _NamedErrors(workflow.name, seed):
            workflow.edit(inputs or {}, prompt, seed)
            if prompt is not None and not workflow.takes_prompt:
                raise workflow.refusal(
                    "prompt= cannot be set: no text leads to an output. It needs none; to judge its"
                    " pictures against one, give that to the judge"
                )
            return self._render(workflow, settings)

    def judge_workflow(
        self,
        graph_or_path: GraphOrPath | Workflow,
        inputs: Inputs = None,
        *,
        prompt: str | None = None,
        judge: Panel | None = None,
        save_to: Folder = None,
        progress: Progress | None = None,
        **settings: Any,
    ) -> SeedResults:
        """Run a workflow with each of the `seeds` setting, and judge it without asserting.

        Args:
            graph_or_path: As for `run`, and so are `inputs` and `prompt`.
            judge: The panel to ask, if not the default one.
            save_to: A folder to keep the files in.
            progress: Called after each job with the number done, the total and a line of text.
            **settings: Any settings, such as `seeds`, `pass_rate` or `size`.

        Returns:
            The results, which are true if enough seeds were good. They have the `verdicts`, a
            `summary`, and the `error` of a job that failed.

        Raises:
            WorkflowError: The workflow cannot be read.
            SettingError: A setting is not usable.

        Example:
            print(comfyui.judge_workflow("portrait.json", seeds=4).summary)
        """
        __tracebackhide__ = True
        panel, serving = judge or Panel(run=self._run), self._settings(settings)
        judging = panel.settings_for(_for_judges(settings))
        workflow = self.load(graph_or_path, **settings)
        results = SeedResults(workflow, serving)
        for done, seed in enumerate(results.seeds, 1):
            name, label = None if seed is None else f"seed {seed}", _label(workflow.name, seed)
            try:
                with _NamedErrors(workflow.name, seed):
                    if done == 1:
                        workflow.edit(inputs or {}, prompt, seed)
                    else:
                        workflow.set_seed(seed)
                    outputs = self._render(workflow, serving, MaxSeconds().asked(judging))
                jobs = self._jobs(outputs, name, save_to)
            except WorkflowError as error:
                results.error, jobs = error, [failed_job(workflow.name, error, seed)]
            records = results.unless_repeated(seed, list(panel.records(jobs, judging)))
            records = panel.submit(records, jobs, judging, name, asserted=True)
            verdicts = [each.as_verdict(jobs[each.index].source.original) for each in records]
            results.add(seed, records, of_batch(verdicts))
            if results.error:
                break
            if progress:
                progress(done, len(results.seeds), f"{label}: {_made(outputs)}")
        return results

    def assert_good_workflow(
        self,
        graph_or_path: GraphOrPath,
        inputs: Inputs = None,
        *,
        prompt: str | None = None,
        judge: Panel | None = None,
        **settings: Any,
    ) -> list[Verdict]:
        """Run a workflow with each of the `seeds` setting, and fail unless `pass_rate` are good.

        Args:
            graph_or_path: As for `run`, and so are `inputs` and `prompt`.
            judge: The panel to ask, if not the default one.
            **settings: Any settings, such as `seeds`, `pass_rate`, `size` or `max_seconds`.

        Returns:
            A verdict for each seed.

        Raises:
            BadImage: Too few seeds were good.
            CouldNotJudge: A seed has no verdict.
            WorkflowError: A job was refused or failed.

        Example:
            comfyui.assert_good_workflow("portrait.json", prompt="a fox", pass_rate="7 of 8")
        """
        __tracebackhide__ = True
        panel = judge or Panel(run=self._run)
        results = self.judge_workflow(graph_or_path, inputs, prompt=prompt, judge=panel, **settings)
        if error := results.failure(panel.settings_for(_for_judges(settings))):
            raise error.with_traceback(None) from None
        self._passed(results)
        return results.verdicts

    def improve(
        self,
        graph_or_path: GraphOrPath | Workflow,
        inputs: Inputs = None,
        *,
        prompt: str | None = None,
        tries: int = 4,
        seed: int | Sequence[int] | None = None,
        judge: Panel | None = None,
        save_to: Folder = None,
        progress: Progress | None = None,
        name: str | None = None,
        **settings: Any,
    ) -> WorkflowImprovement:
        """Run a workflow, change it as its verdict advises, and run it again until it is good.

        It stops early when no seed or sampler setting could help, as with a wrong size.

        Args:
            graph_or_path: As for `run`, and so are `inputs` and `prompt`.
            tries: The most jobs to run.
            seed: The first seed, or several to use in turn.
            judge: The panel to ask, if not the default one.
            save_to: A folder for the best try's files and workflow.
            progress: Called after each job with the number done, the total and a line of text.
            name: What the reports call it.
            **settings: Any settings.

        Returns:
            The tries, which are true if one was good, with the `best` verdict, its `graph` and
            its `outputs`.

        Raises:
            WorkflowError: The first job failed. A later one that fails only ends the loop.

        Example:
            found = comfyui.improve("portrait.json", prompt="a fox", tries=4)
            assert found, found.summary
        """
        __tracebackhide__ = True
        serving, workflow = self._settings(settings), self.load(graph_or_path, **settings)
        seeds = list(seed) if isinstance(seed, Sequence) else [] if seed is None else [seed]
        with _NamedErrors(workflow.name):
            for each in seeds[1:]:
                workflow.copy().set_seed(each)  # Refused now, rather than after a render.
            workflow.edit(inputs or {}, prompt, seeds[0] if seeds else None)
        tuner, made, errors = Tuner(workflow, seeds[1:]), list[Outputs](), []
        panel = judge or Panel(run=self._run)
        timed = MaxSeconds().asked(panel.settings_for(_for_judges(settings)))

        def generate(last: Verdict | None) -> Changed:
            try:
                with _NamedErrors(workflow.name):
                    if last is not None and not tuner.follow(last):
                        raise NothingLeftToTry
                    outputs = self._render(workflow, serving, timed)
            except WorkflowError as error:
                errors.append(error)
                return Changed(failed_job(workflow.name, error), tuner.changes)
            made.append(outputs.asked_as(made[0]) if made else outputs)
            if progress:
                progress(len(made), tries, f"{workflow.name}, try {len(made)}: {_made(outputs)}")
            return Changed(made[-1], tuner.changes, workflow.copy().nodes)

        found = panel.improve(generate, None, tries, name=name, **_for_judges(settings))
        if not made:
            raise errors[0].with_traceback(None) from None
        best, saved = made[found.kept], []
        if save_to is not None:
            graph = json.dumps(found.graph, indent=2).encode() + b"\n"
            with writing_to(save_to):
                file = Path(save_to, f"{plain_name(workflow.stem)}-best.json")
                saved = [*best.save(save_to), write_new(file, graph)[0]]
        return WorkflowImprovement(found.tries, best, saved)

    def _render(self, workflow: Workflow, settings: Settings, timed: bool = False) -> Outputs:
        """A job that is `timed`, or has a `max_seconds`, must not come from ComfyUI's cache."""
        files = files_to_upload(workflow, self._folder())
        with self._connected(workflow.name, settings, workflow.texts()) as transport:
            check_history_route(transport)
            for (key, name), file in files.items():
                workflow.nodes[key]["inputs"][name] = upload(transport, *file)
            workflow.adapt_to_server()
            job = QueuedJob(transport, workflow, timed or MaxSeconds().asked(settings))
            history = job.run(settings.server_timeout, settings.queue_timeout)
            return Downloads(transport, job, history).outputs()

    @contextmanager
    def _connected(
        self, name: str, settings: Settings, texts: Iterable[str] = ()
    ) -> Iterator[Transport]:
        addresses = settings.server
        if not (addresses or settings.comfyui_dir):
            raise InvalidWorkflowError(
                f"{name}: there is no server to run it on; {self._HOW_TO_NAME_ONE}"
            )
        named = addresses and addresses[self._worker() % len(addresses)]
        with (
            nullcontext(named) if named else hosted(settings, texts) as address,
            closing(Transport(address, settings.server_header)) as transport,
        ):
            yield transport

    def _settings(self, keywords: Mapping[str, object]) -> Settings:
        __tracebackhide__ = True
        return self._run.settings().updated(self._own).with_keywords(keywords)

    def _jobs(self, outputs: Outputs, seed: str | None, folder: Folder) -> list[Job]:
        """Each under the name of its file."""
        jobs = plan(outputs, None, None)
        if folder is None:
            return jobs
        with writing_to(folder):
            paths = outputs.save(folder)
        return [replace(job, name=str(path)) for job, path in zip(jobs, paths, strict=True)]

    def _passed(self, results: SeedResults) -> None:
        """An assertion on them has held."""

    def _folder(self) -> Path | None:
        """Where a relative path is tried first."""
        return None

    def _worker(self) -> int:
        """Which of several addresses is this process's."""
        return 0

    def __repr__(self) -> str:
        settings = self._settings({})
        urls = ", ".join(address.url for address in settings.server)
        return f"<ComfyUI {urls or settings.comfyui_dir or 'with no server'}>"


@contextmanager
def writing_to(folder: Folder) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None


def failed_job(name: str, error: WorkflowError, seed: Seed = None) -> Job:
    """A row for a job that made nothing, so that no report looks clean."""
    origin = {"workflow": name} | ({} if seed is None else {"seed": seed})
    return Job.failed(_label(name, seed), one_line(str(error).replace("\n", "; ")), **origin)


class _NamedErrors:
    """Puts the workflow's name in an error, and hides our frames from its traceback."""

    def __init__(self, name: str, seed: Seed = None) -> None:
        self._label = _label(name, seed)

    def __enter__(self) -> None: ...

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        __tracebackhide__ = True
        if isinstance(error, InvalidWorkflowError):
            raise InvalidWorkflowError(*error.args) from None
        if isinstance(error, WorkflowError):
            notes = getattr(error, "__notes__", ())
            raise WorkflowError("\n  ".join([f"{self._label}: {error}", *notes])) from None


def _label(name: str, seed: Seed) -> str:
    return name if seed is None else f"{name}, seed {seed}"


def _made(outputs: Outputs) -> str:
    return f"{count(len(outputs), 'file')} in {outputs.seconds:.1f} s"


def _for_judges(keywords: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if OPTIONS[name].topic != COMFYUI}
