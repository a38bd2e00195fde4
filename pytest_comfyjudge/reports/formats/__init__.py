"""A file for each report format. `outputs.FORMATS` finds every `Format` that is defined here.

Each is imported in every pytest run, so it imports large libraries only inside its methods.
"""

from pathlib import Path

from ...results.tally import Tally
from ...settings.table import OPTIONS, Settings


class Format:
    """A kind of file that a run can write.

    Example:
        class Tap(Format):
            name, title, comment = "tap", "TAP file", "# {}"
            tap = Option(None, REPORT, RESULTS, "write a TAP file", scope="run")

            def render(self, tally):
                return "".join("ok\\n" if record else "not ok\\n" for record in tally.records)
    """

    name: str
    """The setting that holds the file's path."""
    title: str
    """What the summary calls the file."""
    comment = "<!-- {} -->"
    """How a comment is written in it."""

    def path(self, settings: Settings) -> Path | None:
        """Where it was asked for, if anywhere."""
        path: Path | None = settings[OPTIONS[self.name]]
        return path

    def render(self, tally: Tally) -> str:
        """The text of the file for a finished run."""
        raise NotImplementedError

    def no_result(self, why: str) -> str:
        """The text of the file for a run that has not finished, or that failed."""
        return f"No result: {why}\n"

    def with_checksum(self, text: str, checksum: str) -> str:
        """The text with the checksum by which a later run knows that nobody has edited it."""
        return f"{text.rstrip()}\n\n{self.comment.format(checksum)}\n"

    def predates_checksums(self, text: str) -> bool:
        """Whether this looks like the file that a release without checksums wrote."""
        return False
