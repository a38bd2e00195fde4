"""Labelled questions for the probes of `match`, made from pictures that are never measured on."""

import csv
import random
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont, ImageOps

from pytest_comfyjudge.judges.match.questions import (
    Question,
    describing,
    has,
    has_mark,
    has_several,
    shows,
)
from pytest_comfyjudge.prompts.lexicon import look_up
from pytest_comfyjudge.prompts.request import read_request
from pytest_comfyjudge.prompts.things import Thing

from .samples import Example, gallery

COLOURS = ["red", "green", "blue", "yellow", "black", "white", "pink", "purple", "orange", "brown"]
_COLOUR = re.compile(rf"\b(?:{'|'.join(COLOURS)})\b")
SIDE = 512
MARKED, DOUBLED = 220, 150
"""How many pictures get a mark, and how many get a neighbour."""


class Labelled(NamedTuple):
    image: Path
    question: Question
    yes: bool
    group: str


def solid_things(prompt: str) -> list[Thing]:
    return [each for each in read_request(prompt).things if each.kind in ("being", "object")]


def swapped(sound: list[Example]) -> Iterator[Labelled]:
    """Each picture with its own prompt and things, and with a noun, a colour or a count changed."""
    pool = sorted({t.head.lower() for each in sound for t in solid_things(each.prompt)})
    for example in sound:
        draw, request = random.Random(example.image.name), read_request(example.prompt)
        if not (
            own := [each for each in solid_things(example.prompt) if each.words in request.whole]
        ):
            continue
        thing = draw.choice(own[:2])
        noun, other = draw.sample([each for each in pool if each not in example.prompt.lower()], 2)
        changes = [thing.words.replace(thing.head, noun)]
        if thing.words.startswith(("a ", "an ")):
            changes.append(f"{draw.choice(['two', 'three'])} {thing.words.partition(' ')[2]}s")
        if _COLOUR.search(thing.words):
            colour = draw.choice([each for each in COLOURS if each not in request.whole])
            changes = [_COLOUR.sub(colour, thing.words), changes[0]]
        wrong = [has(replace(thing, words=words)) for words in changes]
        wrong.append(has(Thing(other, other, "object", 1, 0, 0, look_up(other).form != "s")))
        wrong.append(shows(request.whole.replace(thing.words, draw.choice(changes))))
        for question in (*describing(request), *wrong):
            yield Labelled(example.image, question, question not in wrong, example.group)


def recoloured(sound: list[Example]) -> Iterator[Labelled]:
    """Each thing whose colour a prompt gives, asked about in that colour and in three others."""
    for example in sound:
        draw = random.Random(example.image.name)
        others = [each for each in COLOURS if each not in example.prompt.lower()]
        for thing in read_request(example.prompt).things:
            own = _COLOUR.findall(thing.words.removesuffix(thing.head))
            for colour in own + draw.sample(others, 3) if len(own) == 1 and others[2:] else ():
                bare = thing.bare or " " in thing.words[:3]  # It had an article, or needs one.
                asked = has(replace(thing, words=f"{colour} {thing.head}", bare=bare))
                yield Labelled(example.image, asked, colour in own, example.group)


def marked(data: Path, sound: list[Example], folder: Path) -> Iterator[Labelled]:
    """Pictures with and without drawn subtitles, a watermark or a sign.

    Posters teach that lettering which belongs to a picture is neither subtitles nor a watermark.
    """
    posters = [each for each in gallery(data, described=False) if "gpt-4o" in each.image.name]
    words = " ".join(each.prompt for each in sound).replace(",", "").split()
    for at, example in enumerate([*posters, *sound][:MARKED]):
        draw, kind = random.Random(at), ("subtitles", "watermark", "watermark", "text")[at % 4]
        path = folder / f"{kind}-{at}.jpg"
        if not path.exists():
            with_mark(opened(example.image), kind, words, draw).save(path, quality=85)
        yield from (Labelled(path, has_mark(each), True, example.group) for each in {kind, "text"})
        if kind == "text":
            yield Labelled(path, has_mark("watermark"), False, example.group)
            yield Labelled(path, has_mark("subtitles"), False, example.group)
        for absent in ("subtitles", "watermark", "text")[: 2 if example in posters else 3]:
            yield Labelled(example.image, has_mark(absent), False, example.group)


def with_mark(image: Image.Image, kind: str, words: list[str], draw: random.Random) -> Image.Image:
    def phrase(count: int) -> str:
        start = draw.randrange(len(words) - count)
        return draw.choice([str.title, str.capitalize, str.upper])(" ".join(words[start:][:count]))

    width, height = image.size
    layer = Image.new("RGBA", image.size)
    pen, size = ImageDraw.Draw(layer), draw.randint(16, 30)
    font, place = ImageFont.load_default(size), (draw.uniform(0.2, 0.8), draw.uniform(0.2, 0.7))
    if kind == "subtitles":
        text = "\n".join(phrase(draw.randint(3, 6)) for _ in range(draw.randint(1, 2)))
        spot, fill = (width / 2, height * draw.uniform(0.9, 0.98)), draw.choice(COLOURS[3:6:2])
        if draw.random() < 0.3:
            pen.rectangle(pen.textbbox(spot, text, font, "md", stroke_width=6), (0, 0, 0, 180))
        pen.text(spot, text, fill, font, "md", align="center", stroke_width=2, stroke_fill="black")
    elif kind == "text":
        spot, text = (width * place[0], height * place[1]), f"{phrase(1)}\n{phrase(1)}"
        board, ink = draw.sample(COLOURS, 2)
        pen.rectangle(pen.textbbox(spot, text, font, "mm", stroke_width=14), board)
        pen.text(spot, text, ink, font, "mm", align="center", stroke_width=1)
    else:
        name = draw.choice(["\u00a9 {}", "www.{}.com", "@{}", "{} stock", "{}"]).format(phrase(1))
        ink, layout = (255, 255, 255, draw.randint(110, 230)), draw.random()
        spots = [(draw.choice([0.2, 0.8]), draw.choice([0.06, 0.94, 0.94]))]
        if layout < 0.25:
            spots, font = [(0.5, 0.5)], ImageFont.load_default(3 * size)
        elif layout < 0.55:
            spots = [(x / 3 + y % 2 / 6, y / 5) for x in range(4) for y in range(6)]
        for x, y in spots:
            pen.text(
                (x * width, y * height), name, ink, font, "mm", stroke_width=draw.randint(0, 1)
            )
        layer = layer.rotate(draw.choice([0, 30]) * (layout < 0.55), Image.Resampling.BICUBIC)
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


def doubled(data: Path, sound: list[Example], folder: Path) -> Iterator[Labelled]:
    """A subject alone, beside its like, and beside something else, so that a seam means nothing."""
    with (data / "rated/subjects/metadata.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))[::3]
    singles = [(data / "rated/subjects" / row["file_name"], row["class"]) for row in rows]
    for example in sound:
        for thing in solid_things(example.prompt)[:1]:
            if look_up(noun := thing.head.lower()).form == "s" or noun == "people":
                noun = "person" if noun == "people" else noun.removesuffix("s")
                yield Labelled(example.image, has_several(noun), True, noun)
            elif [each for each in solid_things(example.prompt) if each.kind == "being"] == [thing]:
                singles.append((example.image, noun))
    for at, (image, noun) in enumerate(singles[:DOUBLED]):
        yield Labelled(image, has_several(noun), False, noun)
        draw = random.Random(at)
        alike = draw.choice([image, draw.choice([p for p, other in singles if other == noun])])
        unlike = [each for each in singles[: len(rows)] if each[1] != noun]
        for twin, second in [(True, alike), (False, draw.choice(unlike)[0])][: 1 + (at % 3 == 0)]:
            path = folder / f"pair-{image.stem}-{twin}.jpg"
            if not path.exists():
                side_by_side(opened(image), opened(second), draw).save(path, quality=85)
            yield Labelled(path, has_several(noun), twin, noun)


def side_by_side(first: Image.Image, second: Image.Image, draw: random.Random) -> Image.Image:
    """The two are faded into each other where they meet."""
    width, overlap = draw.randint(320, 460), 60
    left, right = (ImageOps.fit(each, (width, SIDE)) for each in (first, second))
    pair = Image.new("RGB", (2 * width - overlap, SIDE))
    fade = Image.new("L", right.size, 255)
    fade.paste(Image.linear_gradient("L").rotate(90).resize((overlap, SIDE)))
    pair.paste(left)
    pair.paste(ImageOps.mirror(right) if draw.random() < 0.6 else right, (width - overlap, 0), fade)
    return pair


def opened(path: Path) -> Image.Image:
    with Image.open(path) as file:
        return ImageOps.contain(file.convert("RGB"), (SIDE, SIDE))
