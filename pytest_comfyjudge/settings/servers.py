"""The kinds of value that the settings for servers take: addresses, headers, seeds and pass rates.

No repr or message shows a secret that an address or a header holds.
"""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path
from urllib.parse import unquote, urlsplit

from .kinds import Kind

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


def _base_address(value: object, _: Path | None) -> str:
    wanted = "an address such as http://127.0.0.1:11434/v1"
    try:
        parts = urlsplit(str(value).strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or parts.query:
        raise ValueError(wanted)
    # Servers print their bare address, and their manuals the whole route.
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return parts._replace(path=path or "/v1", fragment="").geturl()


MAX_SEED = 2**64 - 1
MAX_SEEDS = 1_000


@dataclass(frozen=True)
class PassRate:
    share: Fraction
    out_of: int | None = None
    """The 8 of `7 of 8`."""

    def needed(self, seeds: int) -> int:
        return math.ceil(self.share * seeds)


def pass_rate(value: object) -> PassRate:
    if isinstance(value, PassRate):
        return value
    text = str(value).strip().lower()
    rate = None
    if found := re.fullmatch(r"(\d{1,4})\s*(?:of|out of|/)\s*([1-9]\d{0,3})", text):
        rate = PassRate(Fraction(int(found[1]), int(found[2])), int(found[2]))
    elif found := re.fullmatch(r"(\d*\.?\d+)\s*(%?)", text):
        # A bare 7 is refused below: read as a percentage, it would let almost anything pass.
        rate = PassRate(Fraction(found[1]) / (100 if found[2] else 1))
    if not rate or not 0 < rate.share <= 1 or (rate.out_of or 0) > MAX_SEEDS:
        raise ValueError("a share above none, such as '7 of 8', 90% or 0.9")
    return rate


def seeds(value: object) -> tuple[int, ...]:
    """One number is a count. Anything else lists the seeds themselves."""
    spans: Iterable[range]
    if isinstance(value, str) or not isinstance(value, Iterable):
        text = re.sub(r"\s*-\s*", "-", str(value).strip())
        spans = [range(int(text))] if text.isdecimal() else map(_span, re.findall(r"[^,\s]+", text))
    else:
        spans = (_span(str(item).strip()) for item in value)
    found = tuple(islice(chain.from_iterable(spans), MAX_SEEDS + 1))
    if not 0 < len(found) <= MAX_SEEDS or len(set(found)) < len(found):
        raise ValueError(_WANTED)
    return found


_WANTED = f"a count up to {MAX_SEEDS:,}, or as many different seeds, such as 3,7,42 or 100-107"


def _span(text: str) -> range:
    found = re.fullmatch(r"(\d{1,20})(?:-(\d{1,20}))?", text)
    if not found or not int(found[1]) <= int(found[2] or found[1]) <= MAX_SEED:
        raise ValueError(_WANTED)
    return range(int(found[1]), int(found[2] or found[1]) + 1)


ADDRESSES = Kind(lambda value, _: addresses(value), "ADDRESS", "linelist")
HEADERS = Kind(lambda value, _: headers(value), "'NAME: VALUE'", "linelist")
CHAT = Kind(_base_address, "ADDRESS")
SEEDS = Kind(lambda value, _: seeds(value), "COUNT|LIST", "int")
PASS_RATE = Kind(lambda value, _: pass_rate(value), "SHARE", "float")
