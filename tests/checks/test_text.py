import os
import socket
from importlib import metadata

import pytest
from PIL import ImageDraw

from pytest_comfyjudge import SettingError
from pytest_comfyjudge.judges.lettering import in_reading_order, is_near_miss, is_written
from pytest_comfyjudge.models import ocr
from tests.support.outputs import advice_on, check, output, why_bad, why_unjudged


def lines(*rows):
    """Each row holds its pieces from left to right. They are given back to front."""
    found = [
        ocr.TextLine(text, [x / 4, y / 8, x / 4 + 0.2, y / 8 + 0.1])
        for y, row in enumerate(rows)
        for x, text in enumerate(row.split("|"))
    ]
    return in_reading_order(found[::-1])


@pytest.mark.parametrize(
    ("wanted", "rows"),
    [
        ("SUMMER SALE", ["Big summer sale!"]),
        ("SUMMER SALE", ["SUMMERSALE"]),
        ("SUMMER SALE", ["SUMMER|SALE"]),
        ("SUMMER SALE", ["SUMMER", "SALE"]),
        ("SUMMER SALE", ["SUMMER|OPEN", "SALE|DAILY"]),
        ("Joe\u2019s Cafe\u0301", ["JOE'S CAFÉ"]),
        ("ComfyUI", ["ComfyUl"]),
        *(("20% OFF", [n]) for n in ("20%0FF", "2O% OFF", "20%|0FF")),
        ("CO2 H2O", ["C02|H20"]),
        ("10 oz", ["100Z"]),
        ("Cool Zoo", ["C00L Z0O"]),
        ("F0 R2D0", ["FO R2DO"]),
        ("Hello Iowa", ["HeIlo lowa"]),
        ("ai lab", ["Al LAB"]),
        ("$19.99", ["only $ 19.99"]),
        ("冰室", ["龍鳳冰室"]),
    ],
)
def test_it_is_written(wanted, rows):
    assert is_written(wanted, lines(*rows))


@pytest.mark.parametrize(
    ("wanted", "rows"),
    [
        *(("SUMMER SALE", [n]) for n in ("SUMMER SAIE", "SUMER SALE", "SUMMMER SALE", "SUMMER")),
        *(("SUMMER SALE", [n]) for n in ("SUMMER SALES", "XSUMMER SALE", "SALE|SUMMER")),
        ("SUMMER SALE", ["SUMMER", "BIG", "SALE"]),
        ("SUMMER SALE", ["SUMMER IS", "SALE"]),
        ("SUMMER SALE", []),
        ("CAFÉ", ["CAFE"]),
        ("BOX", ["B0X"]),
        ("2025", ["2O25"]),
        ("Sale", ["SAIE"]),
        ("Little", ["Llttle"]),
        ("AI", ["A1"]),
        ("20% OFF", ["28%0FF"]),
        ("19.99", ["1999"]),
        ("50%", ["50"]),
        ("50", ["150"]),
    ],
)
def test_it_is_not_written(wanted, rows):
    assert not is_written(wanted, lines(*rows))


@pytest.mark.parametrize("text", ["", "  ", "?!", 7, ["a", ""], "a" * 501, "I \u2764 NY"])
def test_a_string_that_could_never_fail_or_pass_is_refused(text):
    with pytest.raises(SettingError, match="text must be"):
        check(output(), text=text)


def test_reading_a_sign_quietly_and_offline(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it went online"))
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    monkeypatch.setattr(ocr, "OCR", ocr.Ocr())
    sign = output(2, (480, 160))
    ImageDraw.Draw(sign).text((240, 40), "SUMER SALE", "white", anchor="mm", font_size=48)
    verdict = check(sign, text="Sumer Sale", cache_dir=tmp_path)
    assert verdict.details["text"]["regions"] == [pytest.approx([0.2, 0.1, 0.8, 0.4], abs=0.1)]
    assert why_bad(output(2, (480, 20)), text="SALE").endswith("no text was read")
    assert capfd.readouterr() == ("", "")
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"

    monkeypatch.setattr(ocr.Ocr, "read", lambda *_: pytest.fail("the cache was not used"))
    line = why_bad(sign, text=["SUMER SALE", "SUMMER SALE"], cache_dir=tmp_path)
    [advice] = advice_on(sign, text="SUMMER SALE", cache_dir=tmp_path)
    assert (advice.problem, advice.subject) == ("lettering", "SUMMER SALE")
    assert line.startswith('image is bad, the text "SUMMER SALE" is not legible: read "SUMER')


def test_a_script_that_the_model_does_not_know_is_no_verdict():
    strip = output(2, (480, 20))
    assert 'cannot read "\uc548\ub155", in' in why_unjudged(strip, text="OK \uc548\ub155")
    assert "no text was read" in why_bad(strip, text=["Stra\u00dfe, 25\u00b0, caf\u00e9", "\u51b0"])


def test_without_the_extra_nothing_passes(monkeypatch):
    find = metadata.distribution
    monkeypatch.setattr(metadata, "distribution", lambda name: find(f"no-{name}"))
    assert "pytest-comfyjudge[text]" in why_unjudged(output(), text="SALE")
    assert ocr.Ocr().state()[0] is False


@pytest.mark.parametrize(
    ("rows", "near"),
    [
        (["TRIAAL", "CLOSFD"], True),
        (["TRAIL CLOSSED"], True),
        (["TRAILCLOSFD"], True),
        (["CLOSED", "TRAIL"], False),
        (["TRAlL CL0SED"], False),
        (["TRAIL CLOSE"], False),
        (["EXIT"], False),
        ([], False),
    ],
)
def test_a_near_miss_is_neither_right_nor_hidden_nor_other_words(rows, near):
    prompt = 'a sign that says "Trail closed"'
    assert is_near_miss("Trail closed", prompt, lines(*rows)) is near
    unsure = [line._replace(confidence=0.6) for line in lines(*rows)]
    assert not is_near_miss("Trail closed", prompt, unsure)
