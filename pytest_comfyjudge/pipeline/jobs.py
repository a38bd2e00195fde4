"""From what a caller hands over to groups of examined images, with bounded memory."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from ..core.errors import InputError
from ..core.text import count
from ..inputs.sources import Source, split
from ..settings.table import Settings
from .cache import Cache
from .cases import Subject, examine

GROUP_IMAGES = 32
HELD_PIXELS = 40_000_000
"""A group, and the images decoded ahead of it, each stop growing at this size."""


@dataclass(frozen=True)
class Job:
    source: Source
    name: str
    prompt: object
    prompt_optional: bool = False
    """For a file found in a folder: with no prompt, the judges that need none still vote."""


def plan(images: object, prompts: object, name: str | None) -> list[Job]:
    """One job for each item. Raises InputError when the input as a whole is unusable."""
    sources = split(images)
    each = list(prompts) if isinstance(prompts, list | tuple) else [prompts]
    if len(each) not in (1, len(sources)):
        given = f"{count(len(each), 'prompt')} for {count(len(sources), 'image')}"
        raise InputError(f"{given}; pass one prompt, or one for each image")
    jobs = []
    for index, source in enumerate(sources):
        place = f"[{index}]" if len(sources) > 1 else ""
        label = f"{name}{place}" if name else source.name or f"image{place}"
        jobs.append(Job(source, label, each[index % len(each)]))
    return jobs


def groups(
    jobs: Sequence[Job], settings: Settings, cache: Cache
) -> Iterator[list[tuple[Job, Subject]]]:
    group, pixels = [], 0
    for job, subject in zip(jobs, _examined(jobs, settings, cache), strict=True):
        group.append((job, subject))
        pixels += subject.pixels
        if len(group) == GROUP_IMAGES or pixels >= HELD_PIXELS:
            yield group
            group, pixels = [], 0
    if group:
        yield group


def _examined(jobs: Sequence[Job], settings: Settings, cache: Cache) -> Iterator[Subject]:
    """In order, decoding the next images while the judges work on these."""

    def run(job: Job) -> Subject:
        return examine(job.source, job.name, job.prompt, settings, cache)

    if len(jobs) == 1:
        yield run(jobs[0])
        return
    waiting = deque(jobs)
    running: deque[Future[Subject]] = deque()
    ahead = 1
    pool = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="comfyjudge")
    try:
        while waiting or running:
            while waiting and len(running) < ahead:
                running.append(pool.submit(run, waiting.popleft()))
            subject = running.popleft().result()
            if subject.pixels:  # The last image is the best guess at the size of the next ones.
                ahead = min(max(HELD_PIXELS // subject.pixels, 1), GROUP_IMAGES)
            yield subject
    finally:
        pool.shutdown(cancel_futures=True)
