"""A server's address and headers, held so that no repr or message shows a secret."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


@dataclass(frozen=True)
class Address:
    url: str
    """Safe to show: it has no credentials and no query."""
    login: tuple[str, str] | None = field(default=None, repr=False)
    query: str = field(default="", repr=False)

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Raises ValueError, which does not repeat the text."""
        try:
            parts = urlsplit(text if "://" in text else f"http://{text}")
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        # An @ past the host is the end of a password that held a / or a #.
        if not valid or "@" in parts.path + parts.query + parts.fragment or text.isdigit():
            raise ValueError("addresses such as 127.0.0.1:8188 or https://host/path")
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        return cls(
            f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}",
            (user, password) if user or password else None,
            parts.query,
        )


@dataclass(frozen=True)
class Header:
    name: str
    value: str = field(repr=False)

    @classmethod
    def parse(cls, line: str) -> "Header":
        """Raises ValueError, which does not repeat the line."""
        name, _, value = (part.strip() for part in line.partition(":"))
        if not (_HEADER_NAME.fullmatch(name) and value and value.isascii() and value.isprintable()):
            raise ValueError("lines such as 'Authorization: Bearer TOKEN', in ASCII")
        return cls(name, value)


def addresses(value: object) -> tuple[Address, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    found: list[Address] = []
    for item in items:
        if isinstance(item, Address):
            found.append(item)
        elif isinstance(item, str):
            found += map(Address.parse, re.findall(r"[^,\s]+", item))
        else:
            raise ValueError("addresses, as text")
    return tuple(found)


def headers(value: object) -> tuple[Header, ...]:
    if isinstance(value, Mapping):
        if not all(isinstance(text, str) for text in value.values()):
            raise ValueError("names with text for their values")
        return tuple(Header.parse(f"{name}: {text}") for name, text in value.items())
    found: list[Header] = []
    for item in value if isinstance(value, list | tuple) else [value]:
        lines = filter(str.strip, str(item).splitlines())
        found += [item] if isinstance(item, Header) else map(Header.parse, lines)
    return tuple(found)
