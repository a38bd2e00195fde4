"""The images that are measured, each with its prompt and the right answer."""

import csv
import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from pytest_comfyjudge.judges.match.questions import siglip_texts

from .data import Rated, read_rated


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
    """What `match` is fitted on: TIFA's plain sentences, and AGIQA's styled prompts.

    The truth is how far people's rating lies above the line between good and bad.
    """
    plain = [row for row in read_rated(data / "rated/tifa") if not tifa_held_out(row)]
    styled = _shuffled(r for r in read_rated(data / "rated/agiqa") if r.modern and not r.held_out)
    bad, good = [r for r in styled if r.alignment <= 2.4], [r for r in styled if r.alignment >= 3.1]
    rows = [(row, row.alignment - 3.75) for row in plain]
    rows += [(row, row.alignment - 2.75) for pair in zip(bad, good, strict=False) for row in pair]
    return [Example(row.path, row.prompt, row.group, margin) for row, margin in rows]


def gallery(data: Path, *, described: bool = True) -> list[Example]:
    """Today's pictures from public galleries, whose prompts describe them or, if not, edit one."""
    with (data / "showcase/metadata.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if int(row["described"]) == described]
    names = {row["file_name"]: row["prompt"] for row in rows}
    order = sorted(names, key=lambda name: hashlib.sha256(name.encode()).digest()[1:])
    return [Example(data / "showcase" / name, names[name], name, True) for name in order]


def showcase(data: Path, *, held_out: bool = True) -> list[Example]:
    """About half of the described pictures. Methods and limits were chosen on the other half."""
    return [
        each
        for each in gallery(data)
        if hashlib.sha256(each.group.encode()).digest()[0] % 2 == held_out
    ]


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


def with_others(own: list[Example], steps: Iterable[int] = (1,)) -> list[Example]:
    """Each picture with the prompt so many steps after its own, unless they begin alike."""
    return [
        Example(each.image, other.prompt, each.group, False)
        for step in steps
        for each, other in zip(own, own[step:] + own[:step], strict=True)
        if each.prompt[:20] != other.prompt[:20]
    ]


def _table(name: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _agiqa(data: Path) -> list[Rated]:
    return _shuffled(row for row in read_rated(data / "rated/agiqa") if row.held_out)


def _shuffled(rows: Iterable[Rated]) -> list[Rated]:
    """In a fixed order, so that a small sample is the start of every larger one."""
    return sorted(rows, key=lambda row: hashlib.sha256(row.path.name.encode()).digest())
