"""The critic's settings."""

from ...settings import kinds
from ...settings.option import Option

MODEL = Option("model", "claude-opus-4-8", kinds.TEXT, "the critic's model")
TIMEOUT = Option(
    "llm_timeout", 60.0, kinds.number(0.001, 86_400), "the critic's total seconds for one image"
)
CONCURRENCY = Option(
    "llm_concurrency", 4, kinds.integer(1, 64), "the most requests that one batch has in flight"
)
