"""`comfyjudge learn`: fit a taste to marked pictures, and say how well it holds."""

import random
import shlex
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.errors import InputError, JudgeError, SettingError
from ..core.files import write_atomically
from ..core.sample import samples_of
from ..core.text import count, nearby, one_line
from ..inputs.limits import is_media_name
from ..judges import siglip_features
from ..judges.taste import TasteModel
from ..pipeline.jobs import Job, find_jobs, plan
from ..pipeline.registry import BUILT_IN
from ..reports.replacing import check_replaceable
from ..results.tally import Line
from ..settings.table import MODELS, OPTIONS, Settings
from .command import Command
from .console import Commands, Exit, complain, show
from .progress import with_progress

if TYPE_CHECKING:
    from ..calibration.learning import Fit
    from ..calibration.measures import Estimate

MOST_MARKS = 2_000
MOST_UNMARKED = 200
NEXT_TO_MARK = 5
SETTINGS = [Settings.allow, *(option for option in OPTIONS.values() if option.topic == MODELS)]


class Embedded(NamedTuple):
    name: str
    liked: bool | None
    prompt: str
    pixels: str
    vector: Any
    quality: float | None


def declare(commands: Commands) -> None:
    settings = [option.name for option in SETTINGS]
    add = commands.add(learn, "fit a taste to the pictures that you like", settings).add_argument
    add("marks", nargs="?", type=Path, metavar="MARKS.csv", help="the HTML report's CSV")
    for name, what in (
        ("--like", "pictures that you like"),
        ("--dislike", "pictures that you do not"),
        ("--among", "unmarked pictures, from which to name some to mark next"),
    ):
        add(name, action="append", default=[], metavar="DIR", help=f"{what}; may be repeated")
    add("--out", required=True, type=Path, metavar="FILE", help="the file for the taste setting")
    add("-v", "--verbose", action="store_true", help="list every picture that was left out")


def learn(arguments: Namespace, settings: Settings) -> Exit:
    """Write the taste file. Exit with 1 if the marks teach nothing."""
    if not (arguments.marks or arguments.like):
        raise SettingError("learn takes MARKS.csv, or --like DIR, or both")
    out = arguments.out.expanduser()
    check_replaceable(out, "--out", lambda _: _is_taste(out))
    command = Command(settings.updated({"panel": "quality"}), arguments.verbose)
    marked = _marked(arguments, command)
    try:
        seen = _distinct([*_embedded(marked, command)], command)
        fit, lines = _fit(seen, settings)
        if fit:
            lines += _next_to_mark(fit, seen, _unmarked(arguments, marked, command))
    except JudgeError as error:
        complain(str(error))
        return Exit.COULD_NOT_JUDGE
    if fit:
        model = siglip_features.siglip(settings)
        taste = TasteModel(fit.weights, fit.bias, model.name, model.weights_hash())
        check_replaceable(out, "--out", lambda _: _is_taste(out))
        try:
            write_atomically(out.resolve(), taste.to_bytes(), durable=True)
        except OSError as error:
            raise InputError(f"cannot write {out}: {error.strerror}") from None
        named = shlex.quote(str(nearby(out)))
        lines.append(Line(f"Wrote {named}. Use it with: comfyjudge rank DIR --taste {named}"))
    show((Line(one_line(text), tone) for text, tone in [*command.remarks, *lines]), settings)
    return Exit.GOOD if fit else Exit.BAD


def _is_taste(path: Path) -> bool:
    try:
        return bool(TasteModel.read(path))
    except SettingError:
        return False


def _marked(arguments: Namespace, command: Command) -> list[tuple[Job, bool | None]]:
    from ..calibration.labels import read_marks

    marks = read_marks(arguments.marks) if arguments.marks else []
    labelled = [mark for mark in marks if mark.liked is not None]
    folders = [
        (job, liked)
        for paths, liked in ((arguments.like, True), (arguments.dislike, False))
        for job in (find_jobs(paths) if paths else ())
    ]
    if len(labelled) + len(folders) > MOST_MARKS:
        raise InputError(f"learn takes at most {MOST_MARKS:,} marks; use a sample")
    lost = [mark.name for mark in labelled if not (mark.file or mark.thumbnail)]
    if lost and len(lost) == len(labelled):
        raise InputError(
            f"{arguments.marks}: none of its pictures was found, such as {lost[0]}; "
            "run this in the folder where they were judged"
        )
    command.warn("Not found, and left out", lost)
    marked: list[tuple[Job, bool | None]] = [
        (replace(job, name=mark.name, prompt=mark.prompt or None), mark.liked)
        for mark in labelled
        if mark.file or mark.thumbnail
        for job in plan(mark.picture(), None, mark.name)[:1]
    ]
    return [*marked, *folders]


def _unmarked(
    arguments: Namespace, marked: Sequence[tuple[Job, bool | None]], command: Command
) -> list[Embedded]:
    """Those of `--among`, or else the marked pictures' neighbours that were judged before."""
    taken = {job.source.path.resolve() for job, _ in marked if job.source.path}
    folders = sorted({file.parent for file in taken}) if arguments.marks else []
    files = [f for folder in folders for f in sorted(folder.iterdir()) if is_media_name(f.name)]
    paths = arguments.among or [nearby(file) for file in files if file.is_file()]
    found = find_jobs(paths) if paths else []
    jobs = [job for job in found if Path(job.name).resolve() not in taken]
    sample = random.Random(0).sample(jobs, min(len(jobs), MOST_UNMARKED))
    return [*_embedded([(job, None) for job in sample], command, cached=not arguments.among)]


def _embedded(
    marked: Sequence[tuple[Job, bool | None]], command: Command, cached: bool = False
) -> Iterator[Embedded]:
    """Embed each picture, from the cache if it was judged before. `cached` skips all others."""
    judging = command.panel.judging(command.settings())
    likes, unusable = iter([liked for _, liked in marked]), []

    def each() -> Iterator[Embedded | None]:
        for cases in judging.cases([job for job, _ in marked]):
            batch = judging.batch()
            sound = [case for case in cases if judging.is_sound(case)]
            for picture in () if cached else (p for case in sound for p in case.pictures):
                siglip_features.want_vector(picture, batch)
            for case, liked in zip(cases, likes, strict=False):
                if not judging.is_sound(case):
                    unusable.extend([case.name] * (liked is not None))
                    yield None
                elif cached and not all(
                    siglip_features.recalled_vector(p, batch, False) for p in case.pictures
                ):
                    yield None
                else:
                    quality = None
                    with suppress(JudgeError):  # Another SigLIP may have no head.
                        if liked is not None:
                            quality = (
                                BUILT_IN["quality"].evaluate(samples_of(case)[-1], batch).score
                            )
                    vectors = [siglip_features.vector_of(p, batch, False)[0] for p in case.pictures]
                    pixels, mean = case.pictures[-1].digest, sum(vectors) / len(vectors)
                    yield Embedded(case.name, liked, case.prompt or "", pixels, mean, quality)

    yield from filter(None, with_progress(each(), len(marked)))
    command.warn("Broken or unreadable, and left out", unusable)


def _distinct(seen: Sequence[Embedded], command: Command) -> list[Embedded]:
    """Each picture once, since a copy among the held-out marks would inflate the AUC."""
    kinds = {(each.pixels, each.liked): each for each in seen}
    conflicting = [each for each in kinds.values() if (each.pixels, not each.liked) in kinds]
    command.warn("Both liked and disliked, and left out", [e.name for e in conflicting if e.liked])
    kept = (each for each in kinds.values() if (each.pixels, not each.liked) not in kinds)
    return sorted(kept, key=lambda each: each.pixels)


def _fit(seen: Sequence[Embedded], settings: Settings) -> "tuple[Fit | None, list[Line]]":
    import numpy as np

    from ..calibration import learning
    from ..calibration.measures import auc

    likes = sum(bool(each.liked) for each in seen)
    dislikes = len(seen) - likes
    lines = [Line(f"{count(len(seen), 'mark')}: {likes:,} liked, {dislikes:,} disliked.")]
    typical = learning.typical()
    fits = typical.model == siglip_features.siglip(settings).weights_hash()
    alone = dislikes < learning.LEAST_DISLIKED
    if likes < learning.LEAST_LIKED or (alone and not fits):
        more = "" if fits else f" and, with this siglip_model, {learning.LEAST_DISLIKED} disliked"
        why = f"too few marks; it needs {learning.LEAST_LIKED} liked{more}, and 20 do better"
        return None, [*lines, Line(f"Learned nothing: {why}.", "bad")]

    groups, by_prompt = learning.grouped(
        [each.prompt for each in seen], [each.liked for each in seen]
    )
    others = typical.pictures if alone else typical.pictures[:0]
    liked = np.array([*(each.liked for each in seen), *[False] * len(others)], bool)
    vectors = np.array([*(each.vector for each in seen), *others], float)
    groups = np.append(groups, len(seen) + np.arange(len(others)))
    fit = learning.learn(vectors, liked, groups, typical.metric if fits else None)

    held = "other prompts" if by_prompt else "other pictures, since too few prompts differ"
    against = ", against typical generated pictures" * alone
    lines.append(Line(f"Agreement with marks that it was not fitted on ({held}{against}):"))
    lines.append(Line(f"taste: {_shown(fit.agreement)}"))
    scores = np.array([each.quality for each in seen], float)
    if not alone and np.isfinite(scores).all():
        lines.append(Line(f"quality: {_shown(auc(scores, liked, groups))}"))
    if not fit.is_worth_keeping:
        why = "the marks follow no pattern that it can see, so no file was written"
        return None, [*lines, Line(f"Learned nothing: {why}.", "bad")]
    if not fit.is_certain:
        why = "that agreement could be chance, so mark more before you rely on it"
        lines.append(Line(f"Learned nothing for certain: {why}.", "warning"))
    return fit, lines


def _next_to_mark(fit: "Fit", seen: Sequence[Embedded], unmarked: Sequence[Embedded]) -> list[Line]:
    import numpy as np

    from ..calibration.learning import most_informative

    if not unmarked:
        return [Line("To hear which pictures are most worth marking next, add --among DIR.")]
    vectors, marked = (np.array([each.vector for each in side]) for side in (unmarked, seen))
    places = most_informative(vectors, vectors @ fit.weights + fit.bias, marked, NEXT_TO_MARK)
    return [Line("Most worth marking next:"), *(Line(f"- {unmarked[n].name}") for n in places)]


def _shown(agreement: "Estimate") -> str:
    return "AUC {:.2f} (95% interval {:.2f} to {:.2f})".format(*agreement)
