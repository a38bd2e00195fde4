"""Fill the page's template, and inline its style and script."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import jinja2

from ...core.text import printable
from ...judges.custom import describe
from ...results.records import Record
from .cards import Card, judges_of
from .histogram import histogram


def render(records: Sequence[Record], remarks: Sequence[str] = ()) -> str:
    """The whole page. `remarks` are lines about the run, shown above everything else."""
    judges = judges_of(records)
    cards = [Card(record, index, judges) for index, record in enumerate(records)]
    cards.sort(key=lambda card: card.urgency)
    charts = [
        histogram(judge, [c.rows[judge] for c in cards if judge in c.rows]) for judge in judges
    ]
    totals = Counter(card.status for card in cards)
    style, script = _assets("page.css", "card.css"), _assets("marks.js", "browse.js")
    page = _template().render(
        cards=cards,
        judges=judges,
        charts=[chart for chart in charts if chart],
        totals=totals,
        headline=_headline(totals),
        remarks=remarks,
        screen_only=sum(record.screen_only for record in records),
        style=style,
        script=script,
        policy=(
            f"default-src 'none'; img-src data:; style-src {_digest(style)}; "
            f"script-src {_digest(script)}; base-uri 'none'; form-action 'none'"
        ),
    )
    return printable(page)


def _headline(totals: Counter[str]) -> str:
    counted = totals.total() - totals["lost"]
    failing = counted - totals["good"]
    if not counted:
        return "No image counts towards the result" if totals else "No images were judged"
    if counted == 1:
        return "The image needs a look" if failing else "The image passed"
    if not failing:
        return f"All {counted:,} images passed"
    return f"{failing:,} of {counted:,} images need{'s' * (failing == 1)} a look"


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_assets), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals.update(
        figure=lambda judge, *numbers: describe(judge).scale.figure(*numbers),
        exact_figure=lambda judge, number: describe(judge).scale.exact_figure(number),
    )
    return environment.get_template("page.html")


def _assets(*names: str) -> str:
    return "\n".join(files(__package__).joinpath(name).read_text("utf-8") for name in names)


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
