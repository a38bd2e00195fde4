"""`comfyjudge run` and `comfyjudge improve`."""

import json
import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import InputError, SettingError, WorkflowError
from ..core.text import inert, one_line
from ..results.tally import Line
from ..settings.table import Settings
from .command import Command
from .console import JUDGING, REPORTING, SERVING, Commands, Exit

if TYPE_CHECKING:
    from ..comfyui_graph.workflow import Workflow

_WORKFLOW = "a file from Save or Export (API), or a picture or video that ComfyUI made"


def declare(commands: Commands) -> None:
    """Add this module's commands."""
    flags = [*SERVING, *JUDGING, *REPORTING]
    command = commands.add(run, "run ComfyUI workflows and judge what they make", flags)
    command.add_argument("workflows", nargs="+", type=Path, metavar="WORKFLOW", help=_WORKFLOW)
    _declare_edits(command, "keep the outputs in this folder")
    command = commands.add(improve, "change a workflow as its verdicts advise", flags)
    command.add_argument("workflows", nargs=1, type=Path, metavar="WORKFLOW", help=_WORKFLOW)
    most = "render at most this often (default: 4)"
    command.add_argument("--tries", type=int, default=4, metavar="N", help=most)
    _declare_edits(command, "keep the best output and its workflow in this folder")


def _declare_edits(command: ArgumentParser, saving: str) -> None:
    add = command.add_argument
    add("--prompt", metavar="TEXT", help="replace the positive text")
    for name, value, what in (("--set", "VALUE", "set"), ("--upload", "FILE", "upload a file for")):
        told = f"{what} an input, named as Title.input or id.input; may be repeated"
        add(name, action="append", default=[], type=_pair, metavar=f"INPUT={value}", help=told)
    add("--save-to", type=_folder, metavar="DIR", help=saving)
    add("-v", "--verbose", action="store_true", help="list every image")


def run(arguments: Namespace, settings: Settings) -> Exit:
    """Render each workflow, and judge its outputs."""
    # The other commands should not pay for importing the HTTP client.
    from ..comfyui.client import ComfyUI, failed_job
    from ..comfyui.seeds import SeedResults

    command = Command(settings, arguments.verbose)
    client, planned, judged = ComfyUI(run=command), [], []
    _check_arguments(arguments, settings)
    # Every file and name is checked before the first job is paid for.
    for path in arguments.workflows:
        try:
            workflow = client.load(path)
        except InputError:
            raise
        except WorkflowError as error:
            command.judge([failed_job(path.name, error)])
            continue
        inputs = _inputs(workflow, arguments)
        workflow.copy().edit(inputs, arguments.prompt, SeedResults(workflow, settings).seeds[0])
        planned.append((workflow, inputs))
    for workflow, inputs in planned:
        results = client.judge_workflow(
            workflow,
            inputs,
            prompt=arguments.prompt,
            save_to=arguments.save_to,
            progress=_print_progress,
        )
        if isinstance(results.error, InputError):
            raise results.error
        if results.asked:
            command.remarks.append(Line(results.summary, "good" if results else "bad"))
        judged.append(results)
    # A missed pass rate fails the command even if `fail_under` is met.
    missed = any(each.asked and not each for each in judged)
    return command.report(command.tally(), bad=not all(judged), missed=missed)


def improve(arguments: Namespace, settings: Settings) -> Exit:
    """Render a workflow, changed as its verdicts advise, until it is good."""
    from ..comfyui.client import ComfyUI, failed_job

    command = Command(settings, arguments.verbose)
    client, [path] = ComfyUI(run=command), arguments.workflows
    _check_arguments(arguments, settings)
    try:
        workflow = client.load(path)
        found = client.improve(
            workflow,
            _inputs(workflow, arguments),
            prompt=arguments.prompt,
            tries=arguments.tries,
            seed=settings.seeds if arguments.seeds else None,
            save_to=arguments.save_to,
            progress=_print_progress,
        )
    except InputError:
        raise
    except WorkflowError as error:
        if not command.records:
            command.judge([failed_job(path.name, error)])
        return command.report(command.tally(), bad=True)
    summary, *tries = (one_line(line, 300) for line in str(found).splitlines())
    command.remarks += (Line(f"  {line}") for line in tries)
    command.remarks.append(Line(f"{workflow.name}: {summary}", "good" if found else "bad"))
    command.remarks += (Line(one_line(f"Saved {file}")) for file in found.saved)
    code = command.report(command.tally(), bad=not found)
    return code if code == Exit.USAGE or found.tries[-1].verdict.ok else Exit.COULD_NOT_JUDGE


def _print_progress(_: int, __: int, text: str) -> None:
    print(inert(text), file=sys.stderr)


def _folder(text: str) -> Path:
    """The shell leaves the `~` in `--save-to=~/out` as it is."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError("write it as Title.input=...")
    return name.strip(), value


def _inputs(workflow: "Workflow", arguments: Namespace) -> dict[str, object]:
    inputs: dict[str, object] = dict(arguments.set)
    for name, text in arguments.set:
        # `1984` stays text where the graph holds text.
        if not isinstance(workflow.value(name), str):
            with suppress(ValueError):
                inputs[name] = json.loads(text.lower() if text in ("True", "False") else text)
    return inputs | {name: Path(file) for name, file in arguments.upload}


def _check_arguments(arguments: Namespace, settings: Settings) -> None:
    from ..comfyui.client import writing_to

    if not (settings.server or settings.comfyui_dir):
        raise SettingError(
            "there is no server; pass --server=HOST:PORT or --comfyui-dir=DIR,"
            " or set COMFYJUDGE_SERVER"
        )
    names = [path.stem.removesuffix(".workflow").lower() for path in arguments.workflows]
    if arguments.save_to and len(set(names)) < len(names):
        raise SettingError("two workflows have one name, so --save-to would mix up their files")
    if arguments.save_to:
        with writing_to(arguments.save_to):
            arguments.save_to.mkdir(parents=True, exist_ok=True)
