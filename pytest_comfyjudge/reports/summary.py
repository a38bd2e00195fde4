"""The text that ends a run: the vote table, the totals, and what the user must not miss."""

import math
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from ..core.case import PASSED_IN
from ..core.opinion import Opinion, Vote
from ..core.text import count, inert, one_line
from ..core.vote import Rules, counted
from ..pipeline.roster import Roster
from ..results.records import Record
from ..results.tally import Line, Tally
from .vote_table import MOST_ROWS, table

MOST_CAUSES = 3


def summary(tally: Tally, width: int = 80, verbose: bool = False) -> list[Line]:
    return _lines(tally, width, None if verbose or tally.listed is not None else MOST_ROWS)


def _lines(tally: Tally, width: int, most_rows: int | None) -> list[Line]:
    listed = tally.records if tally.listed is None else tally.listed
    lines = [*table(listed, width, most_rows, tally.ranked), Line("")] if listed else []
    for text, tone in [*_totals(tally), *remarks(tally)]:
        # Paths and flags are never broken, so that they can be copied.
        parts = textwrap.wrap(
            one_line(text),
            width,
            subsequent_indent="  ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        lines += [Line(part, tone) for part in parts]
    return [Line(inert(text), tone) for text, tone in lines]


def plain(tally: Tally, width: int = 80, most_rows: int | None = MOST_ROWS) -> str:
    return "\n".join(line.text for line in _lines(tally, width, most_rows))


def step_summary(tally: Tally) -> str:
    """Markdown for GitHub Actions. No text can break out of an indented code block."""
    block = "".join(f"    {line.text}\n" for line in _lines(tally, 110, 200))
    return f"\n### comfyjudge\n\n{block}\n"


def remarks(tally: Tally) -> list[Line]:
    """Last comes what matters most, where the eye lands."""
    lines = [*_cautions(tally), *tally.remarks, *_failed_judges(tally.records)]
    return lines + ([tally.gate] if tally.gate else [])


def _totals(tally: Tally) -> Iterator[Line]:
    if not tally.records:
        return
    totals = tally.totals
    parts = [f"{totals['good']:,} good", f"{totals['bad']:,} bad"]
    if totals["could_not_judge"]:
        parts.append(f"{totals['could_not_judge']:,} could not be judged")
    if drifted := sum(record.status == "drifted" for record in tally.records):
        parts[0] += f" ({drifted:,} of them off baseline)"
    if spared := sum(bool(record.spared) for record in tally.records):
        parts.append(f"{spared:,} spared")
    lost = len(tally.records) - totals["images"] - spared
    besides = f" (and {count(lost, 'candidate')} that lost to a better one)" if lost else ""
    failing = any(record.failing and record.counted for record in tally.records)
    text = f"{count(totals['images'] + spared, 'image')}: {', '.join(parts)}{besides}"
    yield Line(text, "bad" if failing else "good")

    models = dict.fromkeys(
        f"{judge}: {record.details[judge]['model']}"
        for record in tally.records
        for judge in record.answers
        if "model" in record.details[judge]
    )
    if models:
        yield Line("Models: " + "; ".join(sorted(models)))
    sources = Counter(_kind_of_source(record) for record in tally.records if record.prompt)
    if sources:
        yield Line("Prompts: " + ", ".join(f"{n:,} {source}" for source, n in sources.items()))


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
    yield from _stand_ins(records)
    yield from _strict_thresholds(tally)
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


def _stand_ins(records: Sequence[Record]) -> Iterator[Line]:
    relieved = [record for record in records if record.stand_ins]
    if not relieved:
        return
    who = " and ".join(relieved[0].stand_ins)
    keyless = any(record.excuses(judge) for record in relieved for judge in record.votes)
    why = "The critic has no key" if keyless else "The critic gave no vote"
    if all(record.unasked for record in relieved):
        why = "The critic is off"
    if stood_in := [r for r in relieved if set(r.stand_ins) & set(r.voters)]:
        some = f" on {count(len(stood_in), 'image')}" * any(
            r.voters and not (r.stand_ins or r.spared) for r in records
        )
        yield Line(f"{why}, so {who} stood in for it{some}.")
    else:
        yield Line(f"{why}, and {who} could not stand in for it, so the rest voted.", "warning")


def _strict_thresholds(tally: Tally) -> Iterator[Line]:
    """Point out the preset where it would turn verdicts that rest on taste alone."""
    bad = [record for record in tally.records if record.counted and record.outcome == "bad"]
    rules = Roster().rules(tally.settings)
    if turned := sum(_passes_relaxed(record, rules) for record in bad):
        yield Line(
            f"{tally.flag('preset')}=relaxed would pass {turned:,} of "
            f"{count(len(bad), 'bad image')}. If those look fine, use it, or fit the thresholds to "
            "your own labels with comfyjudge calibrate.",
            "warning",
        )


def _passes_relaxed(record: Record, rules: Rules) -> bool:
    def relaxed(judge: str) -> Opinion:
        option, score = record.about(judge).scale.threshold, record.measure(judge)
        if option and score is not None and score >= option.presets.get("relaxed", math.inf):
            return Opinion("good")
        detail = record.details[judge]
        vote = cast(Vote, record.votes[judge])
        return Opinion(vote, details={"moot": detail.get("moot")}, sure=bool(detail.get("sure")))

    opinions = {judge: relaxed(judge) for judge in record.votes}
    by_vote = record.decided_by in ("vote", "veto")
    return by_vote and counted(opinions, replace(rules, stand_ins=record.stand_ins)).good


def _failed_judges(records: list[Record]) -> Iterator[Line]:
    causes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        for judge, cause in record.failures.items():
            causes[judge][cause] += 1
    # Judges that fell over the same thing, such as missing weights, share one announcement.
    shared: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
    for judge, seen in causes.items():
        # The message that stops the critic repeats the fault that led to it.
        common = [cause for cause, _ in seen.most_common(100)]
        distinct = [c for c in common if not any(c != other and c in other for other in common)]
        more = "; and other causes" * (len(distinct) > MOST_CAUSES)
        shared[seen.total(), " | ".join(distinct[:MOST_CAUSES]) + more].append(judge)
    for (images, why), judges in shared.items():
        yield Line(
            f"JUDGE FAILED: {' and '.join(judges)} gave no vote on {images:,} of "
            f"{count(len(records), 'image')}: {why}",
            "bad",
        )
