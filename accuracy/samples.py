"""The images that are measured, each with its prompt and the right answer."""

import csv
import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pytest_comfyjudge import Panel
from pytest_comfyjudge.judges.match.questions import siglip_texts
from pytest_comfyjudge.prompts.request import read_request

from .data import Rated, read_rated
from .degrade import UNSEEN

STRENGTH = 0.5


@dataclass(frozen=True)
class Example:
    image: Any
    """A path, or a PIL image."""
    prompt: str
    group: str
    """Examples of one group are not independent, so an interval resamples whole groups."""
    truth: float
    """People's rating, or 1 for good and 0 for bad."""


def tifa_held_out(row: Rated) -> bool:
    """About half of the prompts: with 70 in all, a smaller share would measure too little."""
    return hashlib.sha256(row.prompt.encode()).digest()[0] % 2 == 1


def tifa(data: Path) -> list[Example]:
    rows = filter(tifa_held_out, read_rated(data / "rated/tifa"))
    return [Example(r.path, r.prompt, r.group, r.alignment >= 4) for r in _shuffled(rows)]


def match_choosing(data: Path) -> list[Example]:
    """What `match` is fitted on: TIFA's plain sentences, and some of AGIQA's styled prompts."""
    plain = [row for row in read_rated(data / "rated/tifa") if not tifa_held_out(row)]
    styled = _shuffled(r for r in read_rated(data / "rated/agiqa") if r.modern and not r.held_out)
    rows = [(row, row.alignment >= 4) for row in plain]
    good = [row for row in styled if min(row.alignment, row.quality or 0) >= 3][:110]
    bad = [row for row in styled if row.alignment <= 2][:80]
    rows += [(row, row.alignment >= 3) for row in _shuffled(good + bad)[:130]]
    return [Example(row.path, row.prompt, row.group, good) for row, good in rows]


def translated(data: Path, *, held_out: bool) -> list[Example]:
    """Sound images of TIFA with their prompt in another language, and with another subject.

    That is the next prompt, or every other time only its opening before the image's own ending.
    """
    examples = _in_languages(data, held_out, ("first", "second", "third"))
    for at in range(0, len(examples), 4):
        own, other = (each.prompt for each in examples[at : at + 2])
        spliced = f"{siglip_texts(other)[-1]} {own.removeprefix(siglip_texts(own)[-1]).strip()}"
        examples[at + 1] = replace(examples[at + 1], prompt=spliced.strip())
    return examples


def translated_nouns(data: Path, *, held_out: bool) -> list[Example]:
    """The same with one noun of the prompt, as an edit names what it removes."""
    return _in_languages(data, held_out, ("noun", "chinese_noun"))


def _in_languages(data: Path, held_out: bool, columns: tuple[str, ...]) -> list[Example]:
    rated = [r for r in _shuffled(read_rated(data / "rated/tifa")) if tifa_held_out(r) == held_out]
    rows = [row for row in _table("translations.csv") if row["prompt"] in {r.prompt for r in rated}]
    return [
        Example(each.path, row[column], each.group, row is own)
        for own, other in zip(rows, rows[1:] + rows[:1], strict=True)
        for each in rated
        if each.prompt == own["prompt"] and each.alignment >= 4
        for column in columns
        for row in (own, other)
    ]


def agiqa_quality(data: Path, *, modern: bool) -> list[Example]:
    rows = (row for row in _agiqa(data) if row.modern or not modern)
    return [Example(r.path, r.prompt, r.group, r.quality or 0) for r in rows]


def agiqa_clear(data: Path) -> list[Example]:
    """Modern generators' images that are clearly good or clearly bad, one of each in turn."""
    rows = [(r, min(r.alignment, r.quality or 0)) for r in _agiqa(data) if r.modern]
    good = [Example(r.path, r.prompt, r.group, True) for r, lower in rows if lower >= 3]
    bad = [Example(r.path, r.prompt, r.group, False) for r, lower in rows if lower <= 2]
    return [example for pair in zip(good, bad, strict=False) for example in pair]


def comfyui(data: Path) -> list[Example]:
    """Real outputs with their own prompts. Control images have none, and are left out."""
    labels = json.loads((data / "comfyui/labels.json").read_bytes())
    return [
        Example(data / "comfyui" / each["file"], "\n".join(each["positive"]), each["file"], True)
        for each in labels
        if each["generated"] and each["positive"]
    ]


def templates() -> list[Example]:
    """The pictures of ComfyUI's text-to-image templates, with their prompts. Most are long."""
    examples = []
    for row in _table("templates.csv"):
        name, start = row["template"], row["prompt_begins"].split()
        graph = files("comfyui_workflow_templates_json") / "templates" / f"{name}.json"
        texts = _strings(json.loads(graph.read_bytes()))
        prompt = next(text for text in texts if text.split()[: len(start)] == start)
        picture = files("comfyui_workflow_templates_media_image") / "templates" / f"{name}-1.webp"
        examples.append(Example(Path(str(picture)), prompt, name, True))
    return examples


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def unrelated(own: list[Example]) -> list[Example]:
    """Each output with the prompt of the next one that shares the fewest words with its own."""
    examples = []
    for index, example in enumerate(own):
        # An edit such as "make it a drawing" names no thing, so it is unrelated to no picture.
        others = (
            each for each in own[index + 1 :] + own[:index] if read_request(each.prompt).things
        )
        other = min(others, key=lambda each: len(_words(each) & _words(example)))
        examples.append(Example(example.image, other.prompt, example.group, False))
    return examples


def degraded(data: Path) -> Iterator[Example]:
    """Each still with each fault, unless the screen stops it before any judge could."""
    screen = Panel(panel="screen")
    stills = (example for example in comfyui(data) if example.image.suffix == ".png")
    for seed, still in enumerate(stills):
        with Image.open(still.image) as file:
            original = file.convert("RGB")
        for degrade in UNSEEN.values():
            image = degrade(original, STRENGTH, np.random.default_rng(seed))
            if screen(image):
                yield Example(image, still.prompt, still.group, False)


def statements(data: Path) -> dict[Path, list[tuple[str, str, bool]]]:
    """For each image, its model-labelled statements: the kind, the text, and whether it holds."""
    found: dict[Path, list[tuple[str, str, bool]]] = {}
    for row in _table("statements.csv"):
        pair = (row["kind"], row["true"], True), (row["kind"], row["false"], False)
        found.setdefault(data / row["image"], []).extend(pair)
    return found


def _table(name: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _words(example: Example) -> set[str]:
    return set(re.findall(r"[a-z]{4,}", read_request(example.prompt).whole.lower())) - {"with"}


def _agiqa(data: Path) -> list[Rated]:
    return _shuffled(row for row in read_rated(data / "rated/agiqa") if row.held_out)


def _shuffled(rows: Iterable[Rated]) -> list[Rated]:
    """In a fixed order, so that a small sample is the start of every larger one."""
    return sorted(rows, key=lambda row: hashlib.sha256(row.path.name.encode()).digest())
