"""The public names, arguments and flags of the installed package, as plain data."""

import contextlib
import inspect
import io
import re

import pytest_comfyjudge
from pytest_comfyjudge import Panel, testing
from pytest_comfyjudge.cli import main

COMMANDS = ("check", "rank", "prompt", "calibrate", "fetch", "doctor")
METHODS = ("__call__", "each", "rank", "assert_good_image")


def parameters(thing):
    """Each as its name, its kind and its default."""
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(thing).parameters.values()
    ]


def signatures():
    things = {name: getattr(pytest_comfyjudge, name) for name in pytest_comfyjudge.__all__}
    things |= {f"Panel.{name}": getattr(Panel, name) for name in METHODS}
    things["testing.ScriptedJudge"] = testing.ScriptedJudge
    return {
        name: [] if isinstance(thing, type) and issubclass(thing, Exception) else parameters(thing)
        for name, thing in things.items()
    }


def flags(help_text, prefix="--"):
    return sorted(set(re.findall(rf"^  (?:-\w, )?({prefix}[\w-]+)", help_text, re.MULTILINE)))


def command_flags(command):
    with contextlib.redirect_stdout(io.StringIO()) as shown, contextlib.suppress(SystemExit):
        main([command, "--help"])
    return flags(shown.getvalue())
