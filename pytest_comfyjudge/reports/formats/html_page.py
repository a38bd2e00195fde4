"""The HTML report as a format. The page itself is made in `reports.html`."""

import re
from html import escape

from ...core.text import one_line
from ...results.tally import Line, Tally
from ..remarks import remarks
from . import Format

_NO_RESULT = '<!doctype html><meta charset="utf-8"><title>No result</title><h1>No result</h1>'
_FORMER_HEAD = re.compile(r"<!doctype html>\n(.*\n){5}<title>.* · comfyjudge</title>")


class Html(Format):
    name, title = "html", "HTML report"

    def render(self, tally: Tally) -> str:
        from ..html import render

        lines = [Line(one_line(text), tone) for text, tone in remarks(tally)]
        return render(tally.records, lines, tally.settings, tally.provenance, tally.passed)

    def no_result(self, why: str) -> str:
        return f"{_NO_RESULT}<p>{escape(why)}</p>\n"

    def predates_checksums(self, text: str) -> bool:
        is_page = _FORMER_HEAD.match(text) and text.rstrip().endswith("</html>")
        return bool(is_page) or text.startswith(_NO_RESULT)
