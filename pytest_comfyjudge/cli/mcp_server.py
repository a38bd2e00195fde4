"""`comfyjudge mcp`: the protocol. What the tools do is in `mcp_tools.py`."""

import itertools
import json
from collections.abc import Callable
from importlib.metadata import version
from inspect import cleandoc
from typing import Any

import anyio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from ..comfyui.queueing import cancelling_when_terminated
from ..core.errors import CouldNotJudge, InputError, SettingError, WorkflowError
from ..core.text import did_you_mean, one_line, redact
from ..pipeline.ledger import Ledger
from ..settings.table import OPTIONS, Settings
from .command import Command
from .mcp_tools import SETTINGS, TOOLS, Answer, Call, Tool

HEARTBEAT = 5.0
"""Seconds between reports of progress, which keep a client waiting while a model loads."""
_JSON_TYPES: dict[str, dict[str, Any]] = {
    "bool": {"type": "boolean"},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "string": {"type": "string"},
    "linelist": {"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "string"}]},
}


def serve(settings: Callable[[], Settings]) -> None:
    """Answer on standard input and output until the client leaves."""

    async def run() -> None:
        made = server(settings)
        async with stdio_server() as (incoming, outgoing):
            await made.run(incoming, outgoing, made.create_initialization_options())

    with cancelling_when_terminated():
        anyio.run(run)


def server(settings: Callable[[], Settings]) -> Server[Any]:
    """A server whose calls take turns and share one budget. `settings` is read for each call."""
    ledger, turn = Ledger(), anyio.Lock()

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[*itertools.starmap(_declared, TOOLS.items())])

    async def call_tool(
        context: ServerRequestContext[Any], request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        call = Call()

        def work() -> Answer:
            try:
                tool, checks = _parsed(request.name, request.arguments or {})
                return tool.run(Command(settings().with_keywords(checks), ledger=ledger), call)
            except (SettingError, InputError, WorkflowError, CouldNotJudge, OSError) as error:
                return Answer(error=str(error))

        async def report_progress() -> None:
            for beat in itertools.count(1):  # The protocol wants a number that only grows.
                await context.session.report_progress(beat, None, call.text)
                with anyio.move_on_after(HEARTBEAT):
                    while not call.moved.is_set():
                        await anyio.sleep(0.05)
                call.moved.clear()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(report_progress)
            async with turn:
                answer = await anyio.to_thread.run_sync(work)
            tasks.cancel_scope.cancel()
        text = redact(json.dumps(answer.model_dump(exclude_defaults=True), default=str))
        content: list[types.ContentBlock] = [types.TextContent(text=text)]
        content += (types.ImageContent(data=jpeg, mime_type="image/jpeg") for jpeg in call.pictures)
        return types.CallToolResult(
            content=content, structured_content=json.loads(text), is_error=bool(answer.error)
        )

    number = version("pytest-comfyjudge")
    return Server("comfyjudge", version=number, on_list_tools=list_tools, on_call_tool=call_tool)


def _declared(name: str, tool: type[Tool]) -> types.Tool:
    schema = tool.model_json_schema()
    for setting in SETTINGS if tool.judges else ():
        option = OPTIONS[setting]
        choices = f": {option.kind.metavar}" * option.kind.metavar.startswith("{")
        description = option.help.removesuffix("; may be repeated") + choices
        schema["properties"][setting] = {
            **_JSON_TYPES[option.kind.ini_type],
            "description": description,
        }
    return types.Tool(
        name=name,
        description=cleandoc(schema.pop("description")),
        input_schema=schema,
        output_schema=tool.answer.model_json_schema(),
        annotations=types.ToolAnnotations(
            read_only_hint=not tool.renders,
            destructive_hint=False,
            idempotent_hint=not tool.renders,
            open_world_hint=True,  # The critic and ComfyUI may be other machines.
        ),
    )


def _parsed(name: str, arguments: dict[str, Any]) -> tuple[Tool, dict[str, Any]]:
    """The tool with its own arguments, and those that are settings. Raises SettingError."""
    if not (tool := TOOLS.get(name)):
        raise SettingError(f"there is no tool {name!r:.100}{did_you_mean(name, TOOLS)}")
    own = {key: value for key, value in arguments.items() if key in tool.model_fields}
    known = [*tool.model_fields, *(SETTINGS if tool.judges else ())]
    for key in arguments.keys() - known:
        raise SettingError(f"{name} has no argument {key!r:.100}{did_you_mean(key, known)}")
    # An empty list would switch the project's own checks off.
    checks = {key: value for key, value in arguments.items() if key not in own and value != []}
    try:
        return tool.model_validate(own), checks
    except ValidationError as error:
        wrong = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise SettingError(one_line("; ".join(wrong), 500)) from None
