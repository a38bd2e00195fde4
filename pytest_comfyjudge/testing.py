"""A judge with fixed answers, for testing code that reacts to verdicts."""

import threading
from typing import TYPE_CHECKING

from .core.opinion import Opinion, Vote

if TYPE_CHECKING:
    from PIL import Image


class ScriptedJudge:
    """Gives its answers in turn, and then repeats the last.

    An answer is a vote, an `Opinion`, or an exception to raise. Named `aesthetic`, `clip` or `llm`,
    it takes that judge's place, and no model is loaded and no request sent for it.
    """

    def __init__(self, name: str, *answers: Vote | Opinion | Exception) -> None:
        if not answers:
            raise ValueError("a ScriptedJudge needs at least one answer")
        self.name = name
        self.calls: list[tuple[Image.Image, str | None]] = []
        """Every image and prompt that it was asked about."""
        self._answers = [Opinion(each) if isinstance(each, str) else each for each in answers]
        self._lock = threading.Lock()

    def judge(self, image: "Image.Image", prompt: str | None) -> Opinion:
        with self._lock:
            answer = self._answers[min(len(self.calls), len(self._answers) - 1)]
            self.calls.append((image, prompt))
        if isinstance(answer, Exception):
            raise answer
        return answer
