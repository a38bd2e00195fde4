"""The command line's grammar. The settings' flags come from the settings table."""

import argparse
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from ..settings.table import OPTIONS, argument, flag

_JUDGING = [name for name, option in OPTIONS.items() if not option.pytest_only]
_JUDGING.remove("tolerance")
_MODELS = ("clip_model", "aesthetic_head", "device", "venv_python", "panel")


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="comfyjudge",
        description="Tell a good generated image from a bad one.",
        epilog="Exit codes: 0 all good, 1 a bad verdict, 2 usage, 3 could not judge.",
    )
    root.add_argument("--version", action="version", version=version("pytest-comfyjudge"))
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, settings: Iterable[str] = ()) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        group = added.add_argument_group("settings")
        for setting in settings:
            group.add_argument(flag(setting, "--"), **argument(setting))
        return added

    for judging in (
        command("check", "judge files and folders", _JUDGING),
        command("rank", "list images from best to worst", _JUDGING),
    ):
        judging.add_argument("paths", nargs="+", metavar="PATH", help="an image or a folder")
        judging.add_argument("--prompt", metavar="TEXT", help="default: the one in each file")
        judging.add_argument("-v", "--verbose", action="store_true", help="list every image")

    prompt = command("prompt", "show the prompt that a file was generated from")
    prompt.add_argument("file", type=Path, metavar="FILE")

    unused = ("html", "fail_under", "report_only")
    calibrate = command(
        "calibrate",
        "fit the thresholds to your own labels",
        [n for n in _JUDGING if n not in unused],
    )
    calibrate.add_argument("--scores", type=Path, metavar="FILE", help="the HTML report's CSV")
    calibrate.add_argument("--good", metavar="DIR", help="a folder of images that you accept")
    calibrate.add_argument("--bad", metavar="DIR", help="a folder of images that you reject")
    calibrate.add_argument("--prompt", metavar="TEXT", help="default: the one in each file")

    command("fetch", "download the models ahead of time", _MODELS)
    doctor = (*_MODELS, "skip_llm", "model", "cache_dir", "no_cache")
    command("doctor", "show the state of each judge, without downloading or spending", doctor)
    return root


def given_settings(arguments: argparse.Namespace) -> dict[str, object]:
    return {name: value for name, value in vars(arguments).items() if name in OPTIONS}
