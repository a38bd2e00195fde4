"""The text that ends a run: the vote table, the totals, and what the user must not miss."""

import math
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator

from ..core.case import PASSED_IN
from ..core.text import count, one_line
from ..core.vote import carries
from ..judges.custom import describe
from ..results.records import Record, judges_of
from ..results.run import Line, Run
from .table import MOST_ROWS, table

MOST_CAUSES = 3


def summary(run: Run, width: int = 80, most_rows: int | None = MOST_ROWS) -> list[Line]:
    listed = run.records if run.listed is None else run.listed
    lines = [*table(listed, width, most_rows, run.ranked), Line("")] if listed else []
    for text, tone in [*_totals(run), *remarks(run)]:
        # Paths and flags are never broken, so that they can be copied.
        parts = textwrap.wrap(
            one_line(text),
            width,
            subsequent_indent="  ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        lines += [Line(part, tone) for part in parts]
    return lines


def plain(run: Run, width: int = 80, most_rows: int | None = MOST_ROWS) -> str:
    return "\n".join(line.text for line in summary(run, width, most_rows))


def step_summary(run: Run) -> str:
    """Markdown for GitHub Actions. No text can break out of an indented code block."""
    block = "".join(f"    {line.text}\n" for line in summary(run, width=110, most_rows=200))
    return f"\n### comfyjudge\n\n{block}\n"


def remarks(run: Run) -> list[Line]:
    """Last comes what matters most, where the eye lands."""
    lines = [*_cautions(run), *run.remarks, *_failed_judges(run.records)]
    return lines + ([run.gate] if run.gate else [])


def _totals(run: Run) -> Iterator[Line]:
    if not run.records:
        return
    totals = run.totals
    parts = [f"{totals['good']:,} good", f"{totals['bad']:,} bad"]
    if totals["could_not_judge"]:
        parts.append(f"{totals['could_not_judge']:,} could not be judged")
    if drifted := sum(record.status == "drifted" for record in run.records):
        parts[0] += f" ({drifted:,} of them off baseline)"
    lost = len(run.records) - totals["images"]
    besides = f" (and {count(lost, 'candidate')} that lost a ranking)" if lost else ""
    failing = any(record.failing and record.counted for record in run.records)
    text = f"{count(totals['images'], 'image')}: {', '.join(parts)}{besides}"
    yield Line(text, "bad" if failing else "good")

    models = dict.fromkeys(
        f"{judge}: {record.details[judge]['model']}"
        for record in run.records
        for judge in record.answers
        if "model" in record.details[judge]
    )
    if models:
        yield Line("Models: " + "; ".join(sorted(models)))
    sources = Counter(_kind_of_source(record) for record in run.records if record.prompt)
    if sources:
        yield Line("Prompts: " + ", ".join(f"{n:,} {source}" for source, n in sources.items()))


def _kind_of_source(record: Record) -> str:
    source = record.prompt_source or PASSED_IN
    if source == PASSED_IN:
        return "passed in"
    return "from .txt files" if source.lower().endswith(".txt") else f"from {source}"


def _cautions(run: Run) -> Iterator[Line]:
    usage, records = run.usage, run.records
    remote = [(r, judge) for r in records for judge in r.votes if r.about(judge).remote]
    critic = any(record.votes[judge] != "skipped" for record, judge in remote)
    if critic or usage.llm_calls or usage.cache_hits:
        tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
        spent = f"{count(usage.llm_calls, 'critic call')}" + f" ({tokens})" * bool(usage.llm_calls)
        yield Line(f"Spent: {spent}; {count(usage.cache_hits, 'cache hit')}")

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
            f"{run.flag('veto')}={judge} makes it final.",
            "warning",
        )
    yield from _strict_thresholds(run)
    built_in = (r.details[j] for r in records for j in r.answers if j not in r.custom)
    notices = dict.fromkeys(notice for each in built_in for notice in each.get("notices", ()))
    yield from (Line(notice, "warning") for notice in notices)
    if run.settings.report_only and any(record.failing for record in records):
        spared = (
            f"only {run.flag('fail_under')} gates" if run.gate else "a bad verdict fails nothing"
        )
        yield Line(f"{run.flag('report_only')} is on: {spared}.", "warning")


def _strict_thresholds(run: Run) -> Iterator[Line]:
    """Point out a matter of taste that alone makes most of the bad verdicts."""
    bad = [record for record in run.records if record.counted and record.outcome == "bad"]
    for judge in judges_of(bad):
        about = describe(judge)
        option = about.scale.threshold
        if not option or about.needs_prompt:
            continue
        decided = [record for record in bad if _hangs_on(judge, record, run)]
        if 2 * len(decided) > len(bad):
            relaxed = option.presets.get("relaxed", math.inf)
            strict = any((record.threshold(judge) or 0) > relaxed for record in decided)
            preset = f"{run.flag('preset')}=relaxed, or " if strict else ""
            yield Line(
                f"The {judge} threshold decided {len(decided):,} of "
                f"{count(len(bad), 'bad verdict')}. If the images look fine, try "
                f"{preset}`comfyjudge calibrate` on your own labels.",
                "warning",
            )


def _hangs_on(judge: str, record: Record, run: Run) -> bool:
    voted_down = record.decided_by in ("vote", "veto") and record.votes.get(judge) == "bad"
    return voted_down and carries(record.votes | {judge: "good"}, run.settings.veto)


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
