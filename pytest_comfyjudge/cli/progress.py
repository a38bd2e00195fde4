"""How far a sweep has got: a bar in a terminal, and a line now and then in a log."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")
FIRST_SECONDS = 0.5
LONGEST_SILENCE = 10.0
_LOG_LINE = "Judging: {n:,} of {total:,} images, {elapsed} so far, {remaining} left"


def with_progress(items: Iterable[T], total: int) -> Iterator[T]:
    """A thread keeps the time, as loading a model or judging a batch can take a minute."""
    bar = tqdm(total=total, unit="image", leave=False, disable=None)
    started, done, over = time.monotonic(), 0, threading.Event()

    def log() -> None:
        line = tqdm.format_meter(done, total, time.monotonic() - started, bar_format=_LOG_LINE)
        print(line, file=sys.stderr, flush=True)

    def tick() -> None:
        pause = FIRST_SECONDS
        while not over.wait(pause):
            if bar.disable:
                log()
                pause = min(2 * pause, LONGEST_SILENCE)
            else:
                bar.refresh()

    if bar.disable and total >= 100:
        log()
    clock = threading.Thread(target=tick, name="comfyjudge", daemon=True)
    clock.start()
    try:
        for item in items:
            done += 1
            bar.update()
            yield item
    finally:
        over.set()
        clock.join()
        bar.close()
