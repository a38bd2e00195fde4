"""Keeping other people's text to one short line inside a message."""


def shorten(text: str, length: int = 60) -> str:
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: length * 20]).split())
    return line if len(line) <= length else line[: length - 3] + "..."


def file_label(name: str) -> str:
    """A file's name as given, unless that would break the line or fill the screen."""
    if len(name) > 1000:
        return shorten(name)
    return name if name.isprintable() and name.strip() else repr(name)


def cause(error: BaseException) -> str:
    return shorten(getattr(error, "strerror", None) or str(error) or type(error).__name__, 160)
