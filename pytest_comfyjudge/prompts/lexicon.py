"""What a word of a prompt is: its part of speech, and what kind of thing it names, if any.

The open classes are distilled from WordNet by `accuracy.fit_lexicon`, and the file carries its
licence. Listed here are only the words of grammar, and the jargon of generators and cameras.
"""

import functools
import gzip
import re
from pathlib import Path
from typing import NamedTuple

from .syntax import mostly_non_latin

SHIPPED = Path(__file__).with_name("lexicon.txt.gz")


class Entry(NamedTuple):
    odds: tuple[float, ...]
    """Of being a noun, a verb, an adjective and an adverb."""
    kind: str
    """As a noun. What can be seen is a being, object, detail, scenery or stuff. The rest is a
    name, idea or trait, or else jargon, grammar or unknown."""
    form: str = "base"
    """Or its ending: s, ing, ed or er."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


NUMBERS = _words("two three four five six seven eight nine ten eleven twelve")
DETERMINERS = NUMBERS | _words("""
a an the one this these those his her their its my our your some several many few each every all
both another any other
""")
LINKS = _words("""
about above across after against along alongside amid amidst among around as at atop before behind
below beneath beside between beyond by down during for from in inside into like near next of off on
onto out outside over past per through throughout to toward towards under underneath up upon via
with within without and or nor but that which who whose where while when if than then so also no not
is are was were be been being am has have had do does can could will would should must may might
it he she they we you i him them me us there here itself himself herself it's there's very too away
""")
# They say how a picture is made, and so do the words before them: "rim lighting", "ink style".
MANNERS = _words("""
style styles lighting lit lens angle shot view perspective focus resolution quality aesthetic mood
atmosphere vibe vibes palette tone tones grain composition framing effect effects filter blur bokeh
exposure aperture iso ratio render rendering engine texture textures finish look grading scheme
contrast shadow shadows highlights light colors colours color colour detail details format
""")
# They name a tool of the trade, unless they come with an article: "a camera on a table".
PROPS = _words("""
camera lens film frame canvas studio oil pencil charcoal ink pastel palette engine light shadow
brush paper flash screen print
""")
JARGON = (MANNERS | PROPS) | _words("""
photo photos photograph photography photoshoot picture pictures image images pic portrait headshot
scene scenery art artwork concept design illustration wallpaper closeup close-up macro upload input
output reference original version background backdrop foreground front back top bottom left right
side middle center centre corner edge edges viewer subject object objects element elements thing
things item items material materials surface rest piece part parts set type kind feature features
profile depth field elevation aerial body fullbody setting environment space negative line lines
masterpiece best highres absurdres res hires hdr uhd hd raw dslr cgi cg fx vfx dof rtx sfw nsfw safe
artstation deviantart pixiv behance octane unreal unity vray cinema blender ray tracing raytracing
kodak portra fujifilm canon nikon sony leica hasselblad polaroid trending award winning
award-winning solo score source rating newest official year anime manga digital professional
editorial cinematic volumetric dynamic range hour golden natural nature medium vintage crop work
shade shades monochrome amateur product watercolor watercolour mix figure pixel
ultra hyper super high low wide
""")
_STYLISH = re.compile(
    r"(?:ultra|hyper|photo|semi|super|high|low|long|wide|full)-?(?:real|detail|res|def|qual|sharp"
    r"|shot|angle|frame|body|contrast|key)\w*|\w+(?:punk|core|wave|esque|ism|-style)|[\d.:/x]+\w{0,3}"
    r"|(?=.*\d)[\da-f]{6}|f/[\d.]+"
)
# The commonest small words of the larger languages that are written in Latin letters.
_FOREIGN = _words("""
ein eine einem einen einer der die das dem den und mit auf im von zu ist un una uno unos el la los
las del de en con sobre por y que une le les des du dans sur et avec au aux sous il lo gli di della
sul sulla nel che e um uma em com na nas dos da het een op met van ett och med w z się bir ve ile
yang dan dengan di sebuah seekor
""")
_IRREGULAR = {
    "men": "man",
    "women": "woman",
    "children": "child",
    "glasses": "glasses",
    "jeans": "jeans",
}
_IRREGULAR |= dict.fromkeys(["people", "humans"], "person")
_NOUN, _ADJECTIVE = (1.0, 0.0, 0.1, 0.0), (0.05, 0.0, 1.0, 0.0)


@functools.cache
def _entries() -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for line in gzip.decompress(SHIPPED.read_bytes()).decode().splitlines():
        if not line.startswith("#"):
            digits, kind, form, *words = line.split()
            odds = tuple((int(digit) / 9) ** 2 for digit in digits)
            entries |= dict.fromkeys(words, Entry(odds, kind, form))
    return entries


def is_compound(first: str, second: str) -> bool:
    """Whether two words name one thing, as "teddy bear" does."""
    if {first, second} <= JARGON or first in PROPS or {first, second} & (LINKS | DETERMINERS):
        return False
    return f"{first}_{second}" in _entries()


def look_up(word: str) -> Entry:
    """`word` is in lower case, with an underscore in a compound."""
    known = _entries().get(word)
    if word in LINKS or word in DETERMINERS:
        return Entry(_ADJECTIVE, "grammar")
    if word in JARGON or len(word) == 1:
        return (known or Entry(_NOUN, ""))._replace(kind="jargon")
    if _STYLISH.fullmatch(word) and not (known and known.kind == "object"):
        return Entry(_ADJECTIVE, "jargon")
    if known:
        return known
    if "-" in word:  # "sun-drenched" is what "drenched" is, though never a verb.
        noun, verb, adjective, _ = (last := look_up(word.rpartition("-")[2])).odds
        return last._replace(odds=(noun, 0.0, adjective + verb + 0.2, 0.0))
    if word.endswith(("ed", "ing", "ful", "less", "ish", "ous", "ic", "ly", "er", "est")):
        return Entry((0.3, 0.1, 0.6, 0.0), "unknown")
    return Entry(_NOUN, "unknown", "s" if word.endswith("s") else "base")


def singular(noun: str) -> str:
    """One of what a noun in lower case names: "puppy" for "puppies", and "person" for "people"."""
    if noun in _IRREGULAR or look_up(noun).form != "s":
        return _IRREGULAR.get(noun, noun)
    stems = noun[:-1], noun[:-2], noun[:-3] + "y", noun[:-3] + "f"
    return next((stem for stem in stems if stem in _entries()), noun)


def is_english(text: str) -> bool:
    """Names and tags that no dictionary has do not make it another language."""
    if mostly_non_latin(text):
        return False
    words = [word for word in re.findall(r"[^\W\d_]+", text.lower()) if word not in JARGON]
    small = sum(word in _FOREIGN for word in words)
    english = sum(word in LINKS or word in DETERMINERS for word in words)
    strange = [word for word in words if word not in _FOREIGN and look_up(word).kind == "unknown"]
    if small >= max(english, 1) or not (english or all(map(str.isascii, strange))):
        return 2 * (small + len(strange)) < len(words) or small + len(strange) < 2
    return len(strange) < max(4, 0.7 * len(words))
