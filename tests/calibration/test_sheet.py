"""A file of labels gives the same rows however a spreadsheet saved it, or a message."""

import csv
import io

import pytest

from pytest_comfyjudge.calibration import labels, read_scores
from pytest_comfyjudge.calibration.labels import Row
from pytest_comfyjudge.core.errors import InputError
from pytest_comfyjudge.inputs import csv_table

CLEAN = """\
image,prompt,label,aesthetic,clip,llm,llm_vote
a.png,"a lion, at sunset",good,6.512,0.291,8,good
b.png,'=a café,bad,5.41,-0.013,,
"""
ROWS = [
    Row(True, "a lion, at sunset", {"aesthetic": 6.512, "clip": 0.291, "llm": 8}, {"llm": True}),
    Row(False, "=a café", {"aesthetic": 5.41, "clip": -0.013}),
]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        path = tmp_path / "labels.csv"
        path.write_bytes(text.encode(encoding))
        return read_scores(path)

    return read


def resaved(decimal=".", **dialect):
    file = io.StringIO()
    rows = csv.reader(io.StringIO(CLEAN))
    csv.writer(file, **dialect).writerows([c.replace(".", decimal) for c in r] for r in rows)
    return file.getvalue()


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": resaved(",", delimiter=";"),
    "quoted decimal commas": resaved(","),
    "tabs": resaved(delimiter="\t"),
    "everything quoted": resaved(delimiter=";", quoting=csv.QUOTE_ALL),
    "separator hint": "sep=;\n" + resaved(delimiter=";"),
    "title rows": "My labels, March,,\n\nlabel\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,,,\n"),
    "header case": CLEAN.replace("label,", " Label ,").replace("llm_vote", "LLM vote"),
    "label spellings": CLEAN.replace(",good,", ", TRUE ,").replace(",bad,", ",0,"),
    "accents apart": CLEAN.replace("é", "e\u0301"),
    "guard removed": CLEAN.replace("'=", "="),
    "guarded number": CLEAN.replace("-0.013", "'-0.013"),
    "number formats": CLEAN.replace("0.291", "29.1%").replace("-0.013", "\u22121.3E-2"),
    "words for empty": CLEAN.replace(",,\n", ",#N/A,skipped\n"),
    "short last row": CLEAN.replace(",,\n", ""),
    "margins": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "joined downloads": CLEAN.replace("b.png", "\ufeff" + CLEAN.splitlines()[0] + "\nb.png"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_a_resaved_file_gives_the_same_rows(read, text):
    labelled = read(text)
    assert labelled.rows == ROWS
    assert not labelled.notes


def test_prompts_in_a_legacy_code_page_stay_apart(read):
    rows = read("prompt,label,clip\né,good,0.3\nè,bad,0.2\né,bad,0.1\n", "cp1252").rows
    assert rows[0].prompt == rows[2].prompt != rows[1].prompt


def test_what_is_left_out_is_named(read):
    labelled = read("seed,label,clip,note,pick\n4711,good,0.3,nice,7.5\n12,,0.2,,1\n,,41.5,sum,\n")
    assert labelled.rows == [Row(True, "", {"clip": 0.3, "pick": 7.5})]
    assert labelled.notes == [
        "Not scores from 0 to 10, so ignored: 'seed', 'note'.",
        "Rows with no label, left out: 2.",
    ]


def test_the_critics_column_may_hold_its_verdicts(read):
    assert read("label,llm\ngood,Bad\n").rows == [Row(True, "", {}, {"llm": False})]


def test_an_aesthetic_score_may_leave_its_scale_a_little(read):
    assert read("label,aesthetic\nbad,-0.4\n").rows[0].scores == {"aesthetic": -0.4}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header with `label`"),
        ("verdict,clip\ngood,0.3\n", "no header with `label`"),
        ("label,clip\n,0.3\n", "no row has a label"),
        ("label,prompt\ngood,a cat\n", "line 1 names no judge"),
        ("title\nlabel,clip\ngood,0.3\nmeh,0.2\n", "line 4: 'label' is 'meh'; write good or bad"),
        ("label;clip\ngood;291\n", "line 2: 'clip' is '291'; write a number from -1 to 1"),
        ("label;aesthetic\ngood;05. Jun\n", "'aesthetic' is '05. Jun'; write a number from 0 to"),
        ("label,clip\ngood,inf\n", "'clip' is 'inf'"),
        ("label,ocr,ocr_vote\ngood,x,good\n", "'ocr' is 'x'"),
        ("label,clip\ngood,0,3\n", "line 2 has 3 cells and the header has 2"),
        ('label,clip,prompt\ngood,0.3,"a\nbad,0.1,b\n', "line 2 is not valid CSV"),
        ("label,clip,CLIP\ngood,0.3,0.2\n", "the column 'clip' twice"),
        ("label,clip\ngood,0.3\nlabel,aesthetic\nbad,0.9\n", "line 3 is another header"),
        ("label,clip\n\x1b[2J,0.3\n", r"is '\x1b[2J'"),
        (f"label,{','.join('abcdefghijklmnopq')}\ngood\n", "more than 16 judges"),
    ],
)
def test_a_bad_file_gets_one_line_with_the_cause(read, text, message):
    with pytest.raises(InputError) as caught:
        read(text)
    assert message in str(caught.value)
    assert "labels.csv: " in str(caught.value)
    assert str(caught.value).isprintable()


def test_utf_16_is_refused_with_the_fix(read):
    with pytest.raises(InputError, match="save the file as CSV UTF-8"):
        read(CLEAN, "utf-16")


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: No such file"):
        read_scores(tmp_path / "gone.csv")


@pytest.mark.parametrize(
    ("module", "limit", "message"), [(labels, "MAX_ROWS", "1 rows"), (csv_table, "MAX_BYTES", "MB")]
)
def test_a_file_past_a_limit_is_refused(read, monkeypatch, module, limit, message):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(InputError, match=f"{message}; use a sample"):
        read(CLEAN)
