"""How far a sweep has got: a bar in a terminal, and a line now and then in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import chain, repeat
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")
AT_ONCE = 0.1
FIRST_SECONDS = 0.5
LONGEST_SILENCE = 10.0
_LOG_LINE = "Judging: {n:,} of {total:,} images, {elapsed} so far, {remaining} left"


def with_progress(items: Iterable[T], total: int) -> Iterator[T]:
    """Pass the items through, and show on standard error how many of `total` are done."""
    started, done = time.monotonic(), 0

    def log() -> None:
        _say(tqdm.format_meter(done, total, time.monotonic() - started, bar_format=_LOG_LINE))

    with tqdm(total=total, unit="image", leave=False, disable=None) as bar:
        if bar.disable and total >= 100:
            log()
        pauses = (FIRST_SECONDS, 1, 2, 4, LONGEST_SILENCE) if bar.disable else (FIRST_SECONDS,)
        with _ticking(log if bar.disable else bar.refresh, *pauses):
            for item in items:
                done += 1
                bar.update()
                yield item


def listing() -> AbstractContextManager[None]:
    """Say "Looking for images..." while the block runs, unless it ends at once."""
    return _ticking(lambda: _say("Looking for images..."), AT_ONCE, LONGEST_SILENCE)


@contextmanager
def _ticking(show: Callable[[], object], *pauses: float) -> Iterator[None]:
    """Call `show` after each pause, repeating the last, from a thread: a model can load slowly."""
    over = threading.Event()

    def tick() -> None:
        for pause in chain(pauses, repeat(pauses[-1])):
            if over.wait(pause):
                return
            show()

    clock = threading.Thread(target=tick, name="comfyjudge", daemon=True)
    clock.start()
    try:
        yield
    finally:
        over.set()
        clock.join()


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
