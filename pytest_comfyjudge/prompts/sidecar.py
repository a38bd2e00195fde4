"""A caption in a text file beside the image."""

import os
from pathlib import Path

from ..core.errors import InputError
from ..core.limits import MAX_PROMPT_CHARACTERS
from ..inputs.messages import cause, file_label
from .found import EmbeddedPrompt, Unreadable
from .tools import a1111


def read(image: Path) -> EmbeddedPrompt | None:
    names = (image.stem + ".txt", image.stem + ".TXT", image.name + ".txt")
    # Unlike Path.is_file, this never raises.
    file = next(filter(os.path.isfile, map(image.with_name, names)), None)
    if file is None:
        return None
    name = file_label(file.name)
    try:
        if file.stat().st_size > a1111.MAX_LENGTH:
            raise InputError(
                f"{name} is too long: the limit is {MAX_PROMPT_CHARACTERS:,} characters"
            )
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read ({cause(error)})") from None
    if "\0" in text:
        raise InputError(f"{name} is not UTF-8 text; save it as UTF-8")
    # A1111 can write its whole parameters text beside the image.
    if prompt := a1111.parse(text).prompt(file.name):
        return prompt
    raise Unreadable(f"{name} holds no prompt")
