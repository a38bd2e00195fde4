"""The match judge."""

from ..contract import Voter


class Match(Voter):
    name = "match"
    group = "local"
