"""Finding the answer in a reply's text. A server that ignores the schema lets a model chat."""

import json
import re
from typing import Any

MOST_CHARACTERS = 200_000
_LANDMARK = re.compile(
    r"""(?P<object>\{\s*")
    | (?P<opening><think(?:ing)?>|\[THINK\])
    | (?P<closing></think(?:ing)?>|\[/THINK\])
    | (?P<verdict>["']verdict["']\s*:)""",
    re.IGNORECASE | re.VERBOSE,
)


def answer_in(text: str) -> dict[str, Any]:
    """The one JSON object that has a verdict, thinking aside. Raises ValueError."""
    if len(text) > MOST_CHARACTERS:
        raise ValueError(f"it is longer than {MOST_CHARACTERS:,} characters")
    # Not strict, because small models break lines within a string.
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)
    verdicts: list[dict[str, Any] | None] = []  # None is a verdict in JSON that is broken.
    place, thinking = 0, False
    # Objects are stepped over whole, so a tag that one of them quotes is only text.
    while found := _LANDMARK.search(text, place):
        place = found.end()
        if found["closing"]:
            if not thinking:  # The chat template wrote the opening tag.
                verdicts.clear()
            thinking = False
        elif found["opening"] or thinking:
            thinking = True
        elif found["verdict"]:
            verdicts.append(None)
        else:
            try:
                value, place = decoder.raw_decode(text, found.start())
            except json.JSONDecodeError:
                place = found.start() + 1
            except RecursionError:
                raise ValueError("it is nested too deeply") from None
            else:
                verdicts += [value] * ("verdict" in value)
    if len(verdicts) > 1:
        raise ValueError(f"it gives {len(verdicts)} verdicts")
    if thinking or not verdicts or not verdicts[0]:
        raise ValueError("it holds no JSON object with a verdict")
    return verdicts[0]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON lets the last of two values win, which would choose between two verdicts."""
    seen: dict[str, Any] = {}
    for name, value in pairs:
        if name in seen:
            raise ValueError(f"it gives {name!r} twice")
        seen[name] = value
    return seen
