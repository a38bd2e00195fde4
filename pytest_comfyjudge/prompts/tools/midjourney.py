"""Midjourney: a description with links to pictures, the prompt, its flags and the job's id."""

import re

from ..fields import Fields
from ..found import EmbeddedPrompt, found

_JOB = re.compile(r"Job ID: ?[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE)
# Phones turn two hyphens into a dash, which Midjourney accepts before a flag that it knows.
_FLAG = re.compile(r"(?<!\S)(?:--(?=[a-zA-Z])|\u2014(?=(?:ar|v|s|c|q|niji|stylize|chaos) \d))")
_OWN_FLAG = re.compile(r"\s--(?:ar \d+:\d|v \d|niji\b|stylize \d)")
_LINKS = re.compile(r"\A(?:\s*+<?https?://\S++)++")


def read(fields: Fields) -> EmbeddedPrompt | None:
    for text in fields.texts("description", "comment"):
        command, *job = _JOB.split(text, 1)
        if (job or _OWN_FLAG.search(command)) and fields.json(text) is None:
            prompt, *flags = _FLAG.split(_LINKS.sub("", command))
            unwanted = (flag[3:].strip() for flag in flags if flag.startswith("no "))
            return found([prompt.strip()], unwanted, "Midjourney")
    return None
