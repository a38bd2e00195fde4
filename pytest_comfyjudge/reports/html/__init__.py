"""The HTML report: one offline file."""

from .page import render

__all__ = ["render"]
