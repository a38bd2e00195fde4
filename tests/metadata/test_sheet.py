"""A sheet gives each image its prompt however it was saved, or a message with the line."""

import json
from pathlib import Path

import pytest

from pytest_comfyjudge.core.errors import InputError
from pytest_comfyjudge.metadata import prompt_sheet as sheet
from pytest_comfyjudge.metadata.prompt_sheet import read_sheet

CLEAN = 'file_name,prompt,seed\na.png,"a lion, ""roaring""\non rocks",7\nb.png,=a café,\n'
ROWS = [("a.png", 'a lion, "roaring"\non rocks', 7), ("b.png", "=a café", None)]
OBJECTS = [dict(zip(("file_name", "text", "seed"), row, strict=True)) for row in ROWS]
LINES = "\n".join(map(json.dumps, OBJECTS))


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, encoding="utf-8", name="prompts.csv"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(text.encode(encoding))
        return read_sheet(name)

    return read


SAME = {
    "clean": CLEAN,
    "Excel": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": CLEAN.replace(",", ";").replace("lion;", "lion,"),
    "tabs": CLEAN.replace(",", "\t").replace("lion\t", "lion,"),
    "title and blank rows": "Renders, March\n\n" + CLEAN + ",,\n",
    "other titles": CLEAN.replace("file_name,prompt", " Image Path ,Caption"),
    "prompt before text": CLEAN.replace("seed\n", "seed,text\n").replace(",7", ",7,SALE"),
    "formula guard": CLEAN.replace("=", "'="),
    "seed as a float": CLEAN.replace(",7", ",7.0").replace("é,", "é,1.23E+15"),
    "accents apart": CLEAN.replace("é", "e\u0301"),
    "no-break spaces": CLEAN.replace(" ", "\xa0"),
    "row without a prompt": CLEAN + "c.png,,3\n",
    "JSON Lines": LINES,
    "JSON Lines from Windows": "\ufeff" + LINES.replace("\n", "\r\n\r\n") + "\r\n",
    "JSON list": json.dumps(OBJECTS, indent=2, ensure_ascii=False),
    "one caption in a list": LINES.replace('"=a caf\\u00e9"', '["=a café"]'),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_a_resaved_sheet_gives_the_same_rows(read, text):
    assert [row[1:] for row in read(text).rows] == ROWS


@pytest.mark.parametrize(
    "seed", ["1234567", "1,234,567", "1.234.567,00", "1 234 567", "1,2345670E+06"]
)
def test_a_seed_as_a_spreadsheet_writes_it(read, seed):
    assert read(f"file;prompt;seed\na.png;a lion;{seed}").rows[0].seed == 1234567


def test_a_file_named_as_json_is_not_told_to_become_csv(read):
    with pytest.raises(InputError, match="line 1 is not valid JSON"):
        read(f"```json\n{LINES}\n```", name="prompts.jsonl")


def test_a_prompt_that_lists_a_columns_name_is_no_header(read):
    (row,) = read("file;prompt\na.png;a sign, text, neon\n").rows
    assert row.prompt == "a sign, text, neon"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.png,a lion\n", "no header with a file's name and its prompt"),
        ("id,prompt\n1,a lion\n", "line 1 has no `file_name`"),
        ("file,prompt\n", "no row has a prompt"),
        ("file,text,caption\na.png,x,y\n", "line 1 has `text` and `caption`; rename"),
        ("file,prompt\na.png,a lion, at dusk\n", "line 2 has 3 cells .* put quotes"),
        ("file,prompt\na.png,café\n", "line 2 is not UTF-8"),
        ("file,prompt\na.png," + "a" * 100_001, "line 2: .* the limit is 100,000"),
        (LINES + '\n{"file": "c.png"}', "line 3 has no `prompt`"),
        (LINES + '\n\n{"file": ', "line 4 is not valid JSON"),
        (LINES + "\n7", "line 3 is not a JSON object"),
        ('{"file": "a", "text": ["x", "y"]}', "line 1: `text` is .* write one text"),
        ('{"file": "a", "text": "x", "text": "y"}', "line 1 has 'text' twice"),
        ('{"a":' * 50_000, "line 1 is not valid JSON"),
    ],
    ids=range(13),
)
def test_a_bad_sheet_gets_the_line_and_the_fix(read, text, message):
    with pytest.raises(InputError, match=f"^prompts.csv: .*{message}"):
        read(text, "cp1252")


@pytest.mark.parametrize("text", [CLEAN, LINES])
def test_a_sheet_past_the_limit_is_refused(read, monkeypatch, text):
    monkeypatch.setattr(sheet, "MAX_ROWS", 1)
    with pytest.raises(InputError, match="more than 1 rows"):
        read(text)


@pytest.fixture
def pair(read):
    """Each row's prompt is its name, so the result shows which row an image got."""

    def pair(names, images, at="prompts.csv"):
        rows = "".join(f"{name},{name}\n" for name in names.split())
        return read("file,prompt\n" + rows, name=at).pair(map(Path, images.split()))

    return pair


@pytest.mark.parametrize(
    ("names", "images"),
    [
        ("out/a.png ./out/sub/a.png", "out/a.png out/sub/a.png"),
        ("a.png sub/a.png", "new/a.png new/sub/a.png"),
        (r"cats\1.png dogs\1.png", "out/cats/1.png out/dogs/1.png"),
        (r"C:\runs\cats\1.png C:\runs\dogs\1.png", "out/cats/1.png out/dogs/1.png"),
        ("a.png b.png", "out/x/a.png out/y/b.png"),
        ("00001 lion.v2", "out/00001.png out/lion.v2.webp"),
        ("a.png a", "out/a.png out/a.jpg"),
        ("LION.PNG café.png", "out/lion.png out/cafe\u0301.png"),
        ("A.png a.png", "out/A.png out/a.png"),
    ],
)
def test_names_find_their_images(pair, names, images):
    pairing = pair(names, images)
    assert list(pairing.rows) == list(map(Path, images.split()))
    assert [row.prompt for row in pairing.rows.values()] == names.split()
    assert pairing.unpaired_rows == pairing.unpaired_images == []


def test_a_name_is_first_taken_from_the_sheets_folder(pair):
    pairing = pair("a.png", "test/a.png train/a.png", at="train/metadata.csv")
    assert list(pairing.rows) == [Path("train/a.png")]


def test_a_sheet_in_one_folder_serves_another(pair):
    assert pair("a.png", "new/a.png", at="old/metadata.csv").rows[Path("new/a.png")].line == 2


def test_what_finds_no_partner_is_listed(pair):
    pairing = pair("a.png a.png cats/1.png", "out/a.png out/sub/a.png out/dogs/1.png")
    assert list(pairing.rows) == [Path("out/a.png")]
    assert [(row.line, row.name) for row in pairing.unpaired_rows] == [(4, "cats/1.png")]
    assert pairing.unpaired_images == [Path("out/sub/a.png"), Path("out/dogs/1.png")]


def test_a_row_whose_file_exists_is_not_lent_to_a_namesake(pair):
    Path("cats").mkdir()
    Path("cats/1.png").touch()
    assert pair("cats/1.png", "dogs/1.png").rows == {}


@pytest.mark.parametrize(
    ("names", "images", "message"),
    [
        ("a.png", "x/a.png y/a.png", "line 2: a.png could be x/a.png or y/a.png; write its path"),
        ("a", "x/a.png x/a.jpg", "line 2: a could be x/a.png or x/a.jpg"),
        ("a.png ./a.png", "a.png", "lines 2 and 3 give different prompts for a.png; keep one"),
        ("/x/a.png /y/a.png", "z/a.png", "lines 2 and 3 give different prompts"),
    ],
)
def test_an_ambiguous_name_is_refused(pair, names, images, message):
    with pytest.raises(InputError, match=f"^prompts.csv: {message}"):
        pair(names, images)


@pytest.mark.parametrize(("name", "count"), [("agiqa", 2238), ("tifa", 350)])
def test_hugging_face_metadata(data, name, count):
    folder = data / "rated" / name
    pairing = read_sheet(folder / "metadata.csv").pair(folder.glob("*.jpg"))
    assert sum(row.name == path.name for path, row in pairing.rows.items()) == count
    assert pairing.unpaired_rows == pairing.unpaired_images == []
