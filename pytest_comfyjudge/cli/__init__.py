"""The `comfyjudge` command."""

import io
import sys
from collections.abc import Sequence

from ..core.errors import InputError, SettingError
from ..core.text import one_line
from ..settings.table import flag, from_environment
from .arguments import given_settings, parser
from .console import Exit


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A prompt may be in any script.
    arguments = parser().parse_args(argv)
    try:
        settings = from_environment().updated(given_settings(arguments), lambda n: flag(n, "--"))
        settings.check_judges(())
        # Imported late, so that --help and a usage error come at once.
        from .commands import COMMANDS

        return COMMANDS[arguments.command](arguments, settings)
    except (SettingError, InputError) as error:
        print(f"comfyjudge: {one_line(str(error))}", file=sys.stderr)
        return Exit.USAGE
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
