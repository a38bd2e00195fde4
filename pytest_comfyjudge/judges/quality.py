"""The quality judge."""

from .contract import Voter


class Quality(Voter):
    name = "quality"
    group = "local"
