"""Distil WordNet 3.0 into the lexicon by which prompts are read."""

import argparse
import functools
import gzip
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_comfyjudge.prompts.lexicon import SHIPPED

# WordNet's lexicographer files, by number.
KINDS = {5: "being", 18: "being", 6: "object", 13: "object", 20: "object", 8: "detail"}
KINDS |= {17: "scenery", 27: "stuff", 7: "trait", 12: "trait"}
PERSON = 18
# Where a sense's ancestor says more than its file. The nearest one decides.
ANCESTORS = {
    "being": "person.1 animal.1 people.1 crowd.1 imaginary_being.1 spiritual_being.1 automaton.2",
    "object": "plant.2 food.1 sign.2 light.14 publication.1 logo.1 plane_figure.1 solid.3 map.1 "
    "sculpture.1 flag.1",
    "detail": "clothing.1 footwear.2 adornment.1 plant_part.1 body_covering.1 optical_instrument.1",
    "scenery": "geographical_area.1 vegetation.1 atmospheric_phenomenon.1 room.1 way.6 galaxy.3 "
    "sunset.1 sunrise.1 fire.3 wall.1 floor.1",
    "stuff": "fabric.1 building_material.1",
    "idea": "representation.2 graphic_art.1 surface.1 design.4",
}
# Common in prompts, and too new for WordNet or known to it in another sense.
NEWER = {
    "being": "mecha catgirl furry chibi anthro orc corgi labradoodle beaver axolotl influencer "
    "barista human",
    "object": "smartphone drone emoji hoverboard lightsaber cupcake ramen smoothie latte macaron "
    "spaceship headset sign stop_sign orange moon pyramid cube sphere",
    "detail": "hoodie twintail sneaker beanie earbud",
    "scenery": "cityscape landscape skyline nebula galaxy sun arena jungle wave stage",
}
VISIBLE = ("being", "object", "detail", "scenery", "stuff")
# In a prompt, "crown" is likelier to be a thing than in the books that WordNet's counts are from.
VISIBLE_BOOST = 3
# How often a word takes each form. A prompt has few infinitives, and no past tense.
SHARES = {"n": {"base": 0.7, "s": 0.3}, "v": {"base": 0.15, "s": 0.1, "ing": 0.3, "ed": 0.25}}
WORD = re.compile(r"[a-z]{2,}(?:[_-][a-z]{2,})?")


@dataclass(frozen=True)
class Synset:
    file: int
    words: list[str]
    parents: list[str]
    instance: bool


class WordNet:
    def __init__(self, folder: Path) -> None:
        self.lines = lambda name: (folder / name).read_text("ascii").splitlines()
        self.synsets = dict(_synset(line) for line in self.lines("data.noun") if line[0] != " ")
        self.senses = [line.split() for line in self.lines("index.sense")]
        nouns = {f"{k.split('%')[0]}.{n}": at for k, at, n, _ in self.senses if "%1" in k}
        self.marked = {
            nouns[name]: kind
            for kind, names in ANCESTORS.items()
            for name in names.split()
            if name in nouns
        }
        self.kind = functools.cache(self._kind)

    def _kind(self, offset: str) -> str:
        level = [offset]
        while level:
            if found := [self.marked[each] for each in level if each in self.marked]:
                return found[0]
            level = [parent for each in level for parent in self.synsets[each].parents]
        return KINDS.get(self.synsets[offset].file, "idea")

    def readings(self) -> Iterator[tuple[str, str, str, float]]:
        """For each sense: its word, its part of speech, its kind and how common it is."""
        for key, offset, number, count in self.senses:
            word, _, rest = key.partition("%")
            part, kind = "nvara"[int(rest[0]) - 1], ""
            weight = int(count) + int(number) ** -1.5
            if part == "n":
                synset, kind = self.synsets[offset], self.kind(offset)
                if synset.instance or (word not in synset.words and kind not in VISIBLE[:3]):
                    kind, weight = "name", weight / 3
                elif kind in VISIBLE and synset.file != PERSON:
                    weight *= VISIBLE_BOOST * (3 if kind == "being" else 1)
            # Two words count as one only where they name a thing: "stop sign", "rolling pin".
            if WORD.fullmatch(word) and ("_" not in word or kind in VISIBLE):
                yield word, part, kind, weight
        for kind, words in NEWER.items():
            yield from ((word, "n", kind, 20.0) for word in words.split())

    def irregular(self, name: str) -> dict[str, list[str]]:
        forms = defaultdict(list)
        for form, *words in map(str.split, self.lines(f"{name}.exc")):
            for word in words:
                forms[word].append(form)
        return forms


def _synset(line: str) -> tuple[str, Synset]:
    offset, file, _, count, *rest = line.partition("|")[0].split()
    words = rest[: 2 * int(count, 16) : 2]
    parents = [rest[at + 1] for at, mark in enumerate(rest) if mark in ("@", "@i")]
    return offset, Synset(int(file), words, parents, "@i" in rest)


def _forms(word: str, part: str, irregular: list[str]) -> Iterator[tuple[str, str]]:
    yield word, "base"
    if part not in SHARES:
        endings = ("er", "est") if part == "a" and len(word) < 7 else ()
        compared = irregular or [word.removesuffix("e") + ending for ending in endings]
        yield from ((form, "er") for form in compared)
        return
    stem = re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"([sxz]|[cs]h)$", r"\1e", word))
    yield stem + "s", "s"
    if part == "n":
        yield from (
            (form, "s") for form in [*irregular, re.sub("man$", "men", word)] if form != word
        )
        return
    found = {form: "ing" if form.endswith("ing") else "ed" for form in irregular if form[-1] != "s"}
    yield from found.items()
    if "ing" not in found.values():
        yield re.sub("(?<=[^e])e$", "", word) + "ing", "ing"
    if "ed" not in found.values():
        yield word.removesuffix("e") + "ed", "ed"


def _kind_of(kinds: Counter[str], adjective: float) -> str:
    seen = sum(kinds[kind] for kind in VISIBLE)
    if adjective > max(seen, kinds.total() / 2):  # "blue" is also a butterfly.
        return "trait"
    if seen > 0.5 * kinds.total():
        return max(VISIBLE, key=kinds.__getitem__)
    if seen > 0.3 * kinds.total():  # It may be a thing, so it is looked for, and counts least.
        return "stuff"
    return max(kinds, key=kinds.__getitem__, default="idea")


def distil(net: WordNet) -> str:
    names = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}
    irregular = {part: net.irregular(name) for part, name in names.items()}
    parts, kinds, forms = (defaultdict[str, Counter[str]](Counter) for _ in range(3))
    for word, part, kind, weight in net.readings():
        for spelling, form in _forms(word, part, irregular[part].get(word, [])):
            if kind == "name" and form != "base":
                continue
            share = weight * SHARES.get(part, {"base": 1, "er": 0.02})[form]
            parts[spelling][part] += share
            forms[spelling][form] += share
            if form in ("ing", "ed"):  # "a smiling girl", "a floured table"
                parts[spelling]["a"] += share / 4
            if kind:
                kinds[spelling][kind] += share
    lines = defaultdict(list)
    for spelling, counts in sorted(parts.items()):
        digits = "".join(str(math.ceil(9 * (counts[p] / counts.total()) ** 0.5)) for p in names)
        form = forms[spelling].most_common(1)[0][0]
        kind = _kind_of(kinds[spelling], counts["a"] if form in ("base", "er") else 0)
        lines[digits, kind, form].append(spelling)
    licence = [f"#{line[4:].rstrip()}" for line in net.lines("data.adv") if line[0] == " "]
    return "\n".join(
        [*licence, *(" ".join([*key, *words]) for key, words in sorted(lines.items()))]
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m accuracy.fit_lexicon", description=__doc__)
    parser.add_argument("wordnet", type=Path, help="the folder with data.noun and index.sense")
    parser.add_argument("--out", type=Path, default=SHIPPED, help="default: the shipped file")
    options = parser.parse_args()
    options.out.write_bytes(gzip.compress(distil(WordNet(options.wordnet)).encode(), mtime=0))


if __name__ == "__main__":
    main()
