"""The detector's 80 categories, and what people call them."""

from typing import NamedTuple

# Each entry is COCO's name, then its synonyms, and after a colon some narrower kinds.
_TABLE = """
person/human: man/woman/child/kid/boy/girl/baby/adult/lady/guy/player,
bicycle/bike, car/automobile: taxi/sports car, motorcycle/motorbike: scooter,
airplane/aeroplane/plane/aircraft: jet, bus, train, truck/lorry, boat: ship/sailboat/yacht/canoe,
traffic light/stoplight, fire hydrant/hydrant, stop sign, parking meter, bench,
bird: duck/owl/parrot/pigeon/seagull/swan/penguin, cat: kitten, dog: puppy, horse: pony/foal,
sheep: lamb, cow/cattle: bull/calf, elephant, bear, zebra, giraffe, backpack/rucksack,
umbrella/parasol, handbag/purse, tie/necktie, suitcase, frisbee, skis/pair of skis/pairs of skis,
snowboard, sports ball: ball/football, kite, baseball bat, baseball glove, skateboard, surfboard,
tennis racket/tennis racquet/racket/racquet, bottle, wine glass, cup: mug, fork, knife,
spoon, bowl, banana, apple, sandwich, orange, broccoli, carrot, hot dog/hotdog, pizza,
donut/doughnut, cake: cupcake, chair: armchair, couch/sofa, potted plant/houseplant, bed,
dining table: table, toilet, tv/television: monitor, laptop,
mouse/computer mouse/computer mice, remote/remote control, keyboard,
cell phone/cellphone/mobile phone/smartphone/phone, microwave/microwave oven, oven/stove, toaster,
sink, refrigerator/fridge, book, clock, vase, scissors/pair of scissors/pairs of scissors,
teddy bear/teddy, hair drier/hair dryer/hairdryer, toothbrush
"""
_IRREGULAR = {"person": "people", "man": "men", "woman": "women", "child": "children"}
_IRREGULAR |= {"calf": "calves", "knife": "knives", "mouse": "mice"}


class Name(NamedTuple):
    category: str
    singular: str
    narrower: bool
    """Not everything in the category is one, as not every person is a woman."""


def plural(noun: str) -> str:
    """The plural of a noun, or of a phrase that ends in one."""
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return f"{noun[:-1]}ies"
    return _IRREGULAR.get(noun) or noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


_NAMES = [
    Name(entry.replace(":", "/").split("/")[0], word, bool(narrower))
    for entry in map(str.strip, _TABLE.split(","))
    for narrower, words in enumerate(entry.split(": "))
    for word in words.split("/")
]
NAMES = {
    form: name
    for name in _NAMES
    for form in (name.singular, f"{name.singular}s", plural(name.singular))
}
"""By each singular and plural."""
