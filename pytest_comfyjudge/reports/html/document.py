"""Fill a template, and inline its style and script under a policy that allows nothing else."""

import base64
import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from markupsafe import escape

from ...core.text import printable
from ...results.provenance import Provenance, provenance
from ...settings.table import Settings


def document(
    template: str,
    scripts: Sequence[str],
    settings: Settings,
    run: Provenance | None = None,
    **values: object,
) -> str:
    """A whole page. `run` says when and from what it was made, by default here and now."""
    style, early, script = _assets("style.css"), _assets("early.js"), _assets(*scripts)
    policy = (
        f"default-src 'none'; img-src data:; style-src {_digest(style)}; "
        f"script-src {_digest(script)} {_digest(early)}; base-uri 'none'; form-action 'none'"
    )
    values |= {"style": style, "early": early, "script": script, "policy": policy}
    page = _environment().get_template(template)
    return printable(_relative(page.render(values, run=describe(run or provenance(settings)))))


def describe(run: Mapping[str, Any]) -> str:
    """A run's label, time, commit and version in a line, without those that it lacks."""
    parts = [
        run["label"],
        run["time"]
        and re.sub(r"T(\d\d:\d\d)[\d:.]*", r" \1 ", run["time"]).replace("+00:00", "UTC"),
        run["commit"] and f"commit {run['commit'][:7]}",
        run["version"] and f"comfyjudge {run['version']}",
    ]
    return ", ".join(filter(None, parts))


def link(file: Path, page: Path | None) -> str:
    """A link to an original from the page's folder, so that the two can be moved together."""
    path, folder = file.absolute(), page.absolute().parent if page else Path.cwd()
    if folder.anchor != path.anchor:
        return path.as_uri()
    return quote(os.fsencode(os.path.relpath(path, folder).replace(os.sep, "/")))


def _relative(page: str) -> str:
    """Rewrite absolute paths from the current folder, since pages get mailed and published.

    Settings and sources resolve their paths, which then turn up in names and error messages. A
    folder at the top, such as /home, says nothing about the user and is left as it is.
    """
    here = Path.cwd()
    for up, folder in enumerate([here, *here.parents[:-2]] if here.parents else ()):
        start = re.escape(escape(f"{folder}{os.sep}"))
        steps = f"..{os.sep}".replace("\\", r"\\") * up
        page = re.sub(rf"{start}(?<![\w/+.~-]{start})", steps, page)
    return page


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FunctionLoader(_assets), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )


def _assets(*names: str) -> str:
    return "\n".join(files(__package__).joinpath(name).read_text("utf-8") for name in names)


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
