"""`comfyjudge run`."""

import json
import sys
from argparse import ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ..comfyui.errors import in_one_line
from ..core.errors import InputError, SettingError, WorkflowError
from ..core.text import count
from ..inputs.splitting import split
from ..pipeline.jobs import Job
from ..results.tally import Line
from ..settings.overwrites import refuse_overwrites
from ..settings.table import Settings
from .console import JUDGING, REPORTING, SERVING, Commands, Exit
from .sweep import Command

if TYPE_CHECKING:
    from ..comfyui.outputs import Outputs
    from ..comfyui.workflow import Workflow


def declare(commands: Commands) -> None:
    purpose = "run ComfyUI workflows and judge what they make"
    command = commands.add(run, purpose, [*SERVING, *JUDGING, *REPORTING])
    add = command.add_argument
    add("workflows", nargs="+", type=Path, metavar="WORKFLOW", help="a file from Export (API)")
    add("--prompt", metavar="TEXT", help="replace the positive text")
    for name, value, what in (("--set", "VALUE", "set"), ("--upload", "FILE", "upload a file for")):
        told = f"{what} an input, named as Title.input or id.input; may be repeated"
        add(name, action="append", default=[], type=_pair, metavar=f"INPUT={value}", help=told)
    add("--save-to", type=Path, metavar="DIR", help="keep the outputs in this folder")
    add("-v", "--verbose", action="store_true", help="list every image")


def run(arguments: Namespace, settings: Settings) -> Exit:
    # The other commands should not pay for importing the HTTP client.
    from ..comfyui.client import ComfyUI
    from ..comfyui.pass_rate import SeedPlan
    from ..comfyui.workflow import Workflow

    # Every file and name is checked before the first job is paid for.
    planned = []
    for path in arguments.workflows:
        workflow = Workflow(path)
        plan, inputs = SeedPlan(workflow, settings), _inputs(workflow, arguments)
        workflow.edit(inputs, arguments.prompt, plan.seeds[0])
        planned.append((path, plan, inputs))
    _check(arguments, settings)

    client = ComfyUI(
        settings.server,
        headers=settings.server_header,
        timeout=settings.server_timeout,
        queue_timeout=settings.queue_timeout,
    )
    command, all_met = Command(settings, arguments.verbose), True
    for path, plan, inputs in planned:
        bad: list[int | None] = []
        unjudged: list[int | None] = []
        for place, seed in enumerate(plan.seeds):
            try:
                outputs = client.run(path, inputs, prompt=arguments.prompt, seed=seed)
            except InputError:
                raise
            except WorkflowError as error:
                origin = {"workflow": plan.name} | ({} if seed is None else {"seed": seed})
                command.judge([Job.failed(plan.label(seed), in_one_line(error), **origin)])
                unjudged += plan.seeds[place:]
                break
            made = f"{count(len(outputs), 'file')} in {outputs.seconds:.1f} s"
            print(f"{plan.label(seed)}: {made}", file=sys.stderr)
            judged = command.judge(_jobs(outputs, arguments.save_to))
            if not all(record.ok for record in judged):
                unjudged.append(seed)
            elif not all(judged):
                bad.append(seed)
        met = plan.met(bad) and not unjudged
        all_met &= met
        if plan.asked:
            command.remarks.append(Line(plan.summary(bad, unjudged), "good" if met else "bad"))
    code = command.report(command.tally(), bad=not all_met)
    # A gate that is met must not stand in for a pass rate that is not.
    missed = not all_met and not settings.report_only and any(plan.asked for _, plan, _ in planned)
    return Exit.BAD if code == Exit.GOOD and missed else code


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


def _check(arguments: Namespace, settings: Settings) -> None:
    if not settings.server:
        raise SettingError("there is no server; pass --server=HOST:PORT, or set COMFYJUDGE_SERVER")
    refuse_overwrites(settings, [*arguments.workflows, *(Path(f) for _, f in arguments.upload)])
    names = [path.stem.removesuffix(".workflow").lower() for path in arguments.workflows]
    if arguments.save_to and len(set(names)) < len(names):
        raise SettingError("two workflows have one name, so --save-to would mix up their files")
    with _writing_to(arguments.save_to):
        if arguments.save_to:
            arguments.save_to.mkdir(parents=True, exist_ok=True)


@contextmanager
def _writing_to(folder: Path | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None


def _jobs(outputs: "Outputs", folder: Path | None) -> list[Job]:
    with _writing_to(folder):
        names = outputs.save(folder) if folder else [output.name for output in outputs]
    return [Job(s, str(name), None) for s, name in zip(split(outputs), names, strict=True)]
