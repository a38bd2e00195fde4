"""From jobs to batches of cases: decoded, screened and given a prompt, in bounded memory."""

import copy
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from ..checks.screen.merged import merged_frames
from ..core.case import FROM_WORKFLOW, Case
from ..core.errors import AmbiguousPrompt, InputError, PromptNotFound
from ..metadata.embedded import embedded_prompt, file_origin
from ..prompts.syntax import check_prompt
from ..settings.table import Settings
from .cache import Cache
from .jobs import Job
from .references import References
from .screening import screened

BATCH_IMAGES = 32
HELD_PIXELS = 12_000_000
"""A batch, and the images decoded ahead of it, each stop growing at this size."""
MOST_DECODERS = 4


def screened_batches(
    jobs: Sequence[Job], settings: Settings, cache: Cache, needs_prompt: bool
) -> Iterator[list[Case]]:
    references = References(settings, len(jobs), cache)

    def make(index: int) -> Case:
        job = jobs[index]
        case = Case(
            job.name,
            paths=job.source.locations(),
            negative=settings.negative,
            file_negative=job.source.negative,
            all_frames=lambda: (frame.rgba or frame.image for frame in job.source.frames()),
            statements=settings.expect,
            origin={**job.source.origin, **job.origin},
        )
        try:
            if job.problem:
                raise InputError(job.problem)
            _find_prompt(case, job)
            case.frame_count = job.source.frame_count()
            case.findings, case.pictures = screened(
                job.source, case.frame_count, settings, cache, case.prompt
            )
            references.attach(case, index)
            case.origin = file_origin(case.origin, job.source)
            case.findings += merged_frames(case, settings)
        except InputError as error:
            case.problem = str(error)
        except MemoryError:
            case.problem = f"{job.name}: there is not enough free memory to read it"
        optional = job.prompt_optional or job.source.prompt_optional
        if case.no_prompt and needs_prompt and not optional:
            case.problem = case.problem or str(case.no_prompt)
        return case

    batch: list[Case] = []
    for case in _ahead(make, len(jobs)) if len(jobs) > 1 else map(make, range(len(jobs))):
        batch.append(case)
        if len(batch) == BATCH_IMAGES or sum(each.pixels for each in batch) >= HELD_PIXELS:
            yield batch
            batch.clear()  # Whoever still holds the list must not keep its pixels.
    if batch:
        yield batch


def _find_prompt(case: Case, job: Job) -> None:
    source = job.source
    if job.prompt is not None:
        case.prompt, case.prompt_source = check_prompt(job.prompt), job.prompt_source
        return
    if source.prompt is not None:
        case.prompt, case.prompt_source = check_prompt(source.prompt), FROM_WORKFLOW
        return
    source.frame_count()  # An image past the limits is refused before its metadata is read.
    try:
        embedded = embedded_prompt(source)
    except (PromptNotFound, AmbiguousPrompt) as error:
        case.no_prompt = copy.copy(error)  # Without its traceback, which leads back to the pixels.
    else:
        case.prompt, case.prompt_source = check_prompt(embedded.text), embedded.source
        case.file_negative = "\n".join(embedded.negative) or case.file_negative


def _ahead(make: Callable[[int], Case], total: int) -> Iterator[Case]:
    """In order, decoding the next images while the judges work on these."""
    room = threading.Condition()
    held = wanted = 0

    def when_there_is_room(index: int) -> Case:
        nonlocal held
        with room:
            room.wait_for(lambda: held < HELD_PIXELS or index <= wanted)
        case = make(index)
        with room:
            held += case.pixels
        return case

    queued: deque[Future[Case]] = deque()
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_DECODERS), "comfyjudge")
    try:
        for index in range(total):
            coming = range(index + len(queued), min(index + BATCH_IMAGES, total))
            queued.extend(pool.submit(when_there_is_room, each) for each in coming)
            case = queued.popleft().result()
            with room:
                held, wanted = held - case.pixels, index + 1
                room.notify_all()
            yield case
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        with room:
            wanted = total
            room.notify_all()
        pool.shutdown()
