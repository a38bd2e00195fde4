"""Fill a template, and inline its style and script under a policy that allows nothing else."""

import base64
import hashlib
import os
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

import jinja2

from ...core.text import printable

# Runs before the cards arrive, so that the style can hold most of them back until all are there.
_LOADING = 'document.documentElement.classList.add("loading");'


def document(template: str, scripts: Sequence[str], **values: object) -> str:
    style, script = _assets("style.css"), _assets(*scripts)
    policy = (
        f"default-src 'none'; img-src data:; style-src {_digest(style)}; "
        f"script-src {_digest(script)} {_digest(_LOADING)}; base-uri 'none'; form-action 'none'"
    )
    page = _environment().get_template(template)
    values |= {"date": datetime.now().astimezone(), "loading": _LOADING}
    return printable(page.render(values, style=style, script=script, policy=policy))


def link(file: Path, page: Path | None) -> str:
    """To an original, from the page's folder, so that the two can be moved together."""
    path = file.absolute()
    if page is None or page.anchor != path.anchor:
        return path.as_uri()
    return quote(os.fsencode(os.path.relpath(path, page.parent).replace(os.sep, "/")))


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FunctionLoader(_assets), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )


def _assets(*names: str) -> str:
    return "\n".join(files(__package__).joinpath(name).read_text("utf-8") for name in names)


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
