"""The summary for a pull request, as a Markdown parser reads it."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pytest_comfyjudge import Advice, Opinion
from pytest_comfyjudge.core.text import one_line
from pytest_comfyjudge.reports.formats import markdown
from pytest_comfyjudge.reports.outputs import FORMATS
from pytest_comfyjudge.results.tally import Line
from tests.reports.test_table import record
from tests.support import report_records
from tests.support.panels import run_of

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
BURNT = Opinion("bad", 2, ["too hot"], advice=[Advice("burnt", "it is burnt", "lower the cfg")])
PIECES = [
    *"\\`*_[]()<>|~&@#$!:-+=. \n1a",
    "<img src=x>",
    "&amp;",
    "http://a.b",
    "@me",
    "---",
    "1. ",
]


def page(records, **changes):
    return FORMATS["markdown"].render(replace(run_of(records), **changes))


def test_outcome_then_failures_then_the_baseline_then_folded_passes():
    name = "tests/test_a.py::test_broken[" + "very_" * 30 + "long]"
    low = report_records.record("low.png", aesthetic=5.41, clip=0.1)
    fallen = report_records.record("f.png", 6.5, was=report_records.record("f.png", 7.5))
    html = PARSER.render(
        page([record(), record(BURNT, "bad", test=name), low, fallen], passed=False)
    )
    order = [
        "comfyjudge: failed",
        "4 images: 2 good",
        name,
        "Try: lower the cfg",
        "5.41 · needs 6.0",
    ]
    order += ["Changes from the baseline", "7.50", "<summary>1 good image</summary>", "<table>"]
    for part in order:
        assert part in html
        html = html.partition(part)[2]


def test_a_pass_with_a_bad_image_says_so():
    assert page([record("bad", "bad")]).startswith("## comfyjudge: passed, with 1 failing image")


def test_5000_images_fit_a_comment_and_the_failed_gate_is_not_left_out():
    fallen = report_records.record("f.png", 6.5, was=report_records.record("f.png", 7.5))
    kinds = [record(), record(BURNT, "bad"), fallen]
    records = [replace(kinds[n % 3], name=f"{n} " + "獅_ " * 80) for n in range(5000)]
    remarks = [*[Line("a warning " * 30, "warning")] * 500, Line("FAILED the gate", "bad")]
    text = page(records, remarks=remarks)
    assert len(text.encode()) < 65_536
    assert "3,333 failures" in text
    assert "FAILED the gate" in text
    assert text.count("<details>") == text.count("</details>") == 2


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join).filter(str.strip))
def test_any_text_stays_text(words):
    for source, most_blocks in [
        (f"- {markdown.text(words)}", 7),
        (f"#### {markdown.text(words)}", 3),
        (markdown.table(["A"], [[words]]), 16),
    ]:
        tokens = PARSER.parse(source)
        parts = [token for token in tokens if token.type == "inline"][-1].children
        assert len(tokens) == most_blocks
        assert {part.type for part in parts} <= {"text", "code_inline"}
        assert "".join(part.content for part in parts) == one_line(words)
        bare = "".join(part.content for part in parts if part.type == "text")
        assert not any(live in bare for live in ("@", "#", "://", "$"))
