"""Answering statements with local models: the detector where it can, and otherwise the VLM."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from ...core.case import Picture
from ...core.files import digest
from ...judges.contract import Batch
from ...judges.match.questions import probability, shows
from ...models.detr import Box, Detection, Detr
from ...models.vlm import Vlm
from .categories import plural
from .claims import NUMBERS, Claim, Count, Fact, Not, Position, Thing, Unreadable, claims_of

ANY = "Can you see any {}?"
WHOLE: Box = (0, 0, 1, 1)

# The limits below were chosen on the photographs that `accuracy.statements` does not report on.
# The detector's scores: for a box that needs the VLM's support, for an object that may be there,
# and for one that is counted. The surest box of a category is always counted, since a false box
# is mostly a further one beside a true one.
FAINT, POSSIBLE, COUNTED = 0.1, 0.25, 0.85
MOST_CROPS = 8
# The VLM's log-odds. It leans towards yes, so a yes must be stronger than a no.
SURE_YES, LIKELY, SURE_NO = 3.0, 1.0, -1.0
# A fast answer this near a limit could lie on its other side in fp32.
GUARD_BAND = 0.25
# Its count must beat every other by this much, and a thing must show this much better in one half.
COUNT_MARGIN, HALF_MARGIN = 0.75, 2.0
MOST_COUNTED = 6
# It checks the detector only on things that fill this share of the picture.
LEAST_AREA = 0.05
# A position must still hold if each centre moves by this share of its box.
SLACK = 0.05


class Answer(NamedTuple):
    answer: Literal["yes", "no", "unsure"]
    note: str


class Evidence:
    """What the models see in one picture. Each model loads when it is first needed."""

    def __init__(self, picture: Picture, batch: Batch, vlm: Vlm, detector: Detr) -> None:
        self._picture, self._batch, self._vlm, self._detector = picture, batch, vlm, detector
        self._odds: dict[str, float] = {}
        self._pending: dict[tuple[Box, bool], dict[str, str]] = defaultdict(dict)

    @cached_property
    def _detections(self) -> list[Detection]:
        key = digest("detections", self._detector.fingerprint(), self._picture.digest)
        if (stored := self._batch.recall(key)) is None:
            self._batch.cache.put(key, stored := self._detector.detect(self._picture.pixels()))
        return [Detection(category, score, tuple(box)) for category, score, box in stored]

    def objects(self, thing: Thing) -> list[Detection]:
        """What may be of the thing's category, the surest first. Nothing if it has no category."""
        found = self._detections if thing.category else []
        found = [each for each in found if each.category == thing.category and each.score > FAINT]
        if not found:
            return []
        # A doubtful box is often on something else, above all in a drawing.
        category, score, box = found[0]
        doubtful = score < (COUNTED if _is_large(box) else POSSIBLE)
        if doubtful and self.odds(ANY.format(plural(category))) < 0:
            return []
        return [found[0], *(each for each in found[1:] if each.score > POSSIBLE)]

    def odds(self, question: str, box: Box = WHOLE, exact: bool = False) -> float:
        """The log-odds of yes about a part of the picture. They are 0 until `ask_pending`."""
        view = box, exact or self._batch.settings.precision == "fp32"
        key = digest("expect", self._vlm.fingerprint(), self._picture.digest, view, question)
        if key not in self._odds:
            if (stored := self._batch.recall(key)) is None:
                self._pending[view][question] = key
                return 0.0
            self._odds[key] = stored
        return self._odds[key]

    def ask_pending(self) -> bool:
        """Ask all new questions, in one pass for each part. Returns whether there were any."""
        pending, self._pending = self._pending, defaultdict(dict)
        for (box, exact), keys in pending.items():
            image = self._picture.pixels()
            left, top, right, bottom = (
                round(min(max(share, 0), 1) * length)
                for share, length in zip(box, image.size * 2, strict=True)
            )
            part = image.crop((left, top, max(right, left + 1), max(bottom, top + 1)))
            answers = self._vlm.ask(part, [*keys], exact)
            for key, odds in zip(keys.values(), answers.odds, strict=True):
                self._odds[key] = odds
                self._batch.cache.put(key, odds)
        return bool(pending)


def answers_to(statements: Sequence[str], evidence: Evidence) -> list[Answer]:
    """An answer for each statement. Raises JudgeError if a model that one needs cannot run."""
    claims = [claims_of(statement) for statement in statements]
    # Looking at a picture costs far more than a question, so each round only gathers questions
    # until none is new.
    while True:
        answers = [_all([_answer(claim, evidence) for claim in each]) for each in claims]
        if not evidence.ask_pending():
            return answers


def _all(answers: Sequence[Answer]) -> Answer:
    worst = min(answers, key=lambda each: ("no", "unsure", "yes").index(each.answer))
    return Answer(worst.answer, "; ".join(each.note for each in answers))


def _decided(yes: bool, no: bool, note: str) -> Answer:
    return Answer("yes" if yes else "no" if no else "unsure", note)


def _answer(claim: Claim, evidence: Evidence) -> Answer:
    match claim:
        case Unreadable(why):
            return Answer("unsure", why)
        case Not(opposite):
            answer, note = _answer(opposite, evidence)
            return _decided(answer == "no", answer == "yes", f"of its opposite: {note}")
        case Count():
            return _count(claim, evidence)
        case Position():
            return _position(claim, evidence)
        case Fact(text, confirmable):
            odds = evidence.odds(shows(text).text)
            if min(abs(odds - SURE_YES), abs(odds - SURE_NO)) < GUARD_BAND:
                odds = evidence.odds(shows(text).text, exact=True)
            if odds >= SURE_YES and not confirmable:
                return Answer(
                    "unsure", "the model sees the things, but not their places or numbers"
                )
            return _decided(odds >= SURE_YES, odds <= SURE_NO, f"{probability(odds):.0%} likely")


def _count(claim: Count, evidence: Evidence) -> Answer:
    count = _by_vlm if _overlooked(claim.thing, evidence) else _by_detector
    likely, possible = count(claim.thing, evidence)
    holds = all(claim.least <= number <= claim.most for number in likely)
    fails = not any(claim.least <= number <= claim.most for number in possible)
    note = f"counted {min(likely)}" if len(likely) == 1 else "could not count them"
    if claim.context is None or (holds and not claim.least):
        return _decided(holds, fails, note)
    # "Two people sit" can be true of three people, but not of one.
    counted = _decided(holds, max(possible) < claim.least, note)
    return _all([counted, _answer(claim.context, evidence)]) if claim.least else counted


def _overlooked(thing: Thing, evidence: Evidence) -> bool:
    """Whether the detector finds none, or fewer than the VLM is sure of, as in many drawings."""
    if not (boxes := _counted(thing, evidence)):
        return True
    if len(boxes) > 2 or not _is_large(boxes[0]):
        return False
    category = str(thing.category)
    likely, _ = _by_vlm(Thing(category, plural(category)), evidence)
    return min(likely) > len(boxes)


def _is_large(box: Box) -> bool:
    left, top, right, bottom = box
    return (right - left) * (bottom - top) >= LEAST_AREA


def _counted(thing: Thing, evidence: Evidence) -> list[Box]:
    found = enumerate(evidence.objects(thing))
    return [each.box for rank, each in found if rank == 0 or each.score > COUNTED]


def _by_detector(thing: Thing, evidence: Evidence) -> tuple[Sequence[int], Sequence[int]]:
    """The likely counts, and the possible ones."""
    found, (sure, doubtful, others) = evidence.objects(thing), _instances(thing, evidence)
    possible = range(
        min(len(sure), sum(each.score > COUNTED for each in found)), len(found) - others + 1
    )
    return range(len(sure), len(sure) + len(doubtful) + 1), possible


def _instances(thing: Thing, evidence: Evidence) -> tuple[list[Box], list[Box], int]:
    """The counted objects that fit the description, those that may, and how many do not."""
    boxes = _counted(thing, evidence)
    if not thing.described:
        return boxes, [], 0
    odds = {box: evidence.odds(shows(_a(thing)).text, box) for box in boxes[:MOST_CROPS]}
    sure = [box for box in boxes if odds.get(box, 0) >= LIKELY]
    doubtful = [box for box in boxes if SURE_NO < odds.get(box, 0) < LIKELY]
    return sure, doubtful, len(boxes) - len(sure) - len(doubtful)


def _by_vlm(thing: Thing, evidence: Evidence) -> tuple[Sequence[int], Sequence[int]]:
    """The likely counts, and the possible ones. It is asked about each, since it agrees easily."""
    texts = [f"exactly one {thing.one}", *(f"exactly {n} {thing.many}" for n in NUMBERS[2:])]
    odds = [evidence.odds(shows(text).text) for text in texts[:MOST_COUNTED]]
    seen, any_number = evidence.odds(ANY.format(thing.many)), range(10_000)
    if seen <= SURE_NO:
        return [0], [0]
    second, best = sorted(odds)[-2:]
    if seen < LIKELY:
        return any_number, any_number
    if best < LIKELY or best - second < COUNT_MARGIN or best == odds[-1]:
        return any_number[1:], any_number[1:]
    # It overlooks things far more often than it invents them.
    count = odds.index(best) + 1
    return [count], [n for n, each in enumerate(odds, 1) if each > SURE_NO or n == count + 1]


def _position(claim: Position, evidence: Evidence) -> Answer:
    axis = int(claim.side in ("top", "bottom"))
    own = _centres(claim.thing, axis, evidence)
    others = _centres(claim.other, axis, evidence) if claim.other else [(0.45, 0.55)]
    for thing, centres in ((claim.thing, own), (claim.other, others)):
        if thing and not centres:
            return Answer("no", f"there is no {thing.one}")
    first, second = (own, others) if claim.side in ("left", "top") else (others, own)
    holds = max(high for _, high in first) <= min(low for low, _ in second)
    fails = max(high for _, high in second) <= min(low for low, _ in first)
    if not (holds or fails):
        return Answer("unsure", "they are too close, too many, or could not be placed")
    places = (" and ".join(f"{sum(span) / 2:.0%}" for span in each) for each in (own, others))
    return _decided(holds, fails, f"at {' against '.join(places)} from the {('left', 'top')[axis]}")


def _centres(thing: Thing, axis: int, evidence: Evidence) -> list[tuple[float, float]]:
    """For each such thing, the span in which its centre lies, as shares of the picture."""
    if evidence.objects(thing):
        sure, doubtful, _ = _instances(thing, evidence)
        edges = [(box[axis], box[axis + 2]) for box in sure + doubtful]
        spans = [((a + b) / 2 - SLACK * (b - a), (a + b) / 2 + SLACK * (b - a)) for a, b in edges]
        return spans if sure or not doubtful else [(0, 1)]
    halves = ((0, 0, 1, 0.5), (0, 0.5, 1, 1)) if axis else ((0, 0, 0.5, 1), (0.5, 0, 1, 1))
    first, second = (evidence.odds(f"Can you see {_a(thing)}?", half) for half in halves)
    if max(first, second) <= SURE_NO:
        return []
    if max(first, second) < SURE_YES or abs(first - second) < HALF_MARGIN:
        return [(0, 1)]
    return [(0, 0.45) if first > second else (0.55, 1)]


def _a(thing: Thing) -> str:
    return f"{'an' if thing.one.startswith(tuple('aeiou')) else 'a'} {thing.one}"
