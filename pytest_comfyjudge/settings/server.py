"""The settings for running workflows on a ComfyUI server."""

from typing import Any

from . import addresses, kinds, seeds
from .addresses import Address, Header
from .kinds import Kind
from .option import Option
from .seeds import PassRate

_SECONDS = kinds.number(0.001, 604_800)

SERVER: Option[tuple[Address, ...]] = Option(
    "server",
    (),
    Kind(lambda value, _: addresses.addresses(value), "ADDRESS", "linelist"),
    "ComfyUI's address; several spread the xdist workers over several servers",
    secret=True,
)
HEADERS: Option[tuple[Header, ...]] = Option(
    "server_header",
    (),
    Kind(lambda value, _: addresses.headers(value), "'NAME: VALUE'", "linelist"),
    "a header for a proxy in front of ComfyUI; may be repeated",
    secret=True,
)
TIMEOUT = Option("server_timeout", 1800.0, _SECONDS, "the seconds that a job may run")
QUEUE_TIMEOUT = Option(
    "queue_timeout", 3600.0, _SECONDS, "the seconds that a job may wait to start"
)
SEEDS: Option[tuple[int, ...]] = Option(
    "seeds",
    (),
    Kind(lambda value, _: seeds.seeds(value), "COUNT|LIST", "int"),
    "run a workflow file with this many seeds, or with those listed, such as 3,7,42",
)
PASS_RATE: Option[PassRate | None] = Option(
    "pass_rate",
    None,
    Kind(lambda value, _: seeds.pass_rate(value), "SHARE", "float"),
    "how many of the seeds must be good, such as '7 of 8' (default: all)",
)

OPTIONS: tuple[Option[Any], ...] = (SERVER, HEADERS, TIMEOUT, QUEUE_TIMEOUT, SEEDS, PASS_RATE)
NAMES = tuple(option.name for option in OPTIONS)
