"""What every report says about a whole run: its totals, and what the user must not miss."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ..core.case import PASSED_IN
from ..core.text import count
from ..results.records import Record
from ..results.tally import Line, Tally

MOST_CAUSES = 3


def remarks(tally: Tally) -> list[Line]:
    """The spending, the warnings and the failures. The most important comes last."""
    lines = [*_cautions(tally), *tally.remarks, *_failed_judges(tally.records)]
    return lines + ([tally.gate] if tally.gate else [])


def totals(tally: Tally) -> Iterator[Line]:
    """One line with the count of each outcome, if any image was judged."""
    if not tally.records:
        return
    counts = tally.totals
    parts = [f"{counts['good']:,} good", f"{counts['bad']:,} bad"]
    if counts["could_not_judge"]:
        parts.append(f"{counts['could_not_judge']:,} could not be judged")
    if drifted := sum(record.status == "drifted" for record in tally.records):
        parts[0] += f" ({drifted:,} of them off baseline)"
    if spared := sum(bool(record.spared) for record in tally.records):
        parts.append(f"{spared:,} spared")
    lost = len(tally.records) - counts["images"] - spared
    besides = f" (and {count(lost, 'candidate')} that lost to a better one)" if lost else ""
    failing = any(record.failing and record.counted for record in tally.records)
    text = f"{count(counts['images'] + spared, 'image')}: {', '.join(parts)}{besides}"
    if tally.failed_tests:
        text += f", but {count(tally.failed_tests, 'test')} failed for another reason"
    yield Line(text, "bad" if failing or not tally.passed else "good")


def sources(records: Sequence[Record]) -> Iterator[Line]:
    """Which models judged, and where the prompts came from."""
    models = dict.fromkeys(
        f"{judge}: {record.details[judge]['model']}"
        for record in records
        for judge in record.answers
        if "model" in record.details[judge]
    )
    if models:
        yield Line("Models: " + "; ".join(sorted(models)))
    if kinds := Counter(_kind_of_source(record) for record in records if record.prompt):
        yield Line("Prompts: " + ", ".join(f"{n:,} {source}" for source, n in kinds.items()))


def _kind_of_source(record: Record) -> str:
    source = record.prompt_source or PASSED_IN
    if source == PASSED_IN:
        return "passed in"
    return "from .txt files" if source.lower().endswith(".txt") else f"from {source}"


def _cautions(tally: Tally) -> Iterator[Line]:
    usage, records = tally.usage, tally.records
    remote = [(r, judge) for r in records for judge in r.votes if r.about(judge).remote]
    critic = any(r.votes[judge] != "skipped" and not r.excuses(judge) for r, judge in remote)
    if critic or usage.llm_calls or usage.cache_hits:
        tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
        spent = f"{count(usage.llm_calls, 'critic call')}" + f" ({tokens})" * bool(usage.llm_calls)
        yield Line(f"Spent: {spent}; {count(usage.cache_hits, 'cache hit')}")

    if spared := [record.spared for record in records if record.spared]:
        yield Line(
            f"{count(len(spared), 'image')} would not have been picked, and were spared "
            f"{' and '.join(spared[0])}. They have no verdict; without --top all get one."
        )
    if screened := sum(record.screen_only and record.ok for record in records):
        yield Line(
            f"Screen only (panel=screen): {count(screened, 'image')} had the pixel checks alone, "
            "and no judge was asked.",
            "warning",
        )
    outvoted = Counter(judge for record, judge in remote if record and record.votes[judge] == "bad")
    for judge, images in outvoted.items():
        yield Line(
            f"The critic's bad was outvoted on {count(images, 'image')}. "
            f"{tally.flag('veto')}={judge} makes it final.",
            "warning",
        )
    yield from _fallback(records)
    built_in = (r.details[j] for r in records for j in r.answers if j not in r.custom)
    notices = dict.fromkeys(notice for each in built_in for notice in each.get("notices", ()))
    yield from (Line(notice, "warning") for notice in notices)
    if tally.settings.report_only and any(record.failing for record in records):
        left = (
            f"only {tally.flag('fail_under')} gates"
            if tally.gate
            else "a bad verdict fails nothing"
        )
        yield Line(f"{tally.flag('report_only')} is on: {left}.", "warning")


def _fallback(records: Sequence[Record]) -> Iterator[Line]:
    fell_back = [record for record in records if record.stand_ins]
    if not fell_back:
        return
    who = " and ".join(fell_back[0].stand_ins)
    keyless = any(record.excuses(judge) for record in fell_back for judge in record.votes)
    why = "The critic has no key" if keyless else "The critic gave no vote"
    if all(record.unasked for record in fell_back):
        why = "The critic is off"
    if voted := [r for r in fell_back if set(r.stand_ins) & set(r.voters)]:
        some = f" on {count(len(voted), 'image')}" * any(
            r.voters and not (r.stand_ins or r.spared) for r in records
        )
        yield Line(f"{why}, so its fallback, {who}, voted{some}.")
    else:
        yield Line(f"{why}, and its fallback, {who}, gave no vote, so the rest decided.", "warning")


def _failed_judges(records: list[Record]) -> Iterator[Line]:
    causes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        for judge, cause in record.failures.items():
            causes[judge][cause] += 1
    # Judges that failed for the same cause, such as missing weights, share one line.
    shared: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
    for judge, seen in causes.items():
        # The message that stops the critic repeats the fault that led to it.
        common = [cause for cause, _ in seen.most_common(100)]
        distinct = [c for c in common if not any(c != other and c in other for other in common)]
        more = "; and other causes" * (len(distinct) > MOST_CAUSES)
        shared[seen.total(), " | ".join(distinct[:MOST_CAUSES]) + more].append(judge)
    for (images, why), judges in shared.items():
        rest = ", so the rest decided" * all(r.ok for r in records if judges[0] in r.failures)
        yield Line(
            f"JUDGE FAILED: {' and '.join(judges)} gave no vote on {images:,} of "
            f"{count(len(records), 'image')}{rest}: {why}",
            "bad",
        )
