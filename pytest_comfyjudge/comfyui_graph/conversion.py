"""What the editor's Save button writes, turned into what its Export (API) writes.

The file lists most widget values by position. The server's `/object_info` gives their names.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from ..core.text import one_line
from .editor import Json, Placed, Wiring, damage_reported
from .errors import Unreadable
from .graph import Link
from .values import Lost

_SHOWN = 12
_WHOLE_NODE = ""
"""In place of an input's name, for a fault of the node itself."""
_EXPORT = "open it in ComfyUI and choose Export (API)"
_SCALAR = (str, int, float)
_DYNAMIC_COMBO = "COMFY_DYNAMICCOMBO_V3"
_HOLDS: dict[str, tuple[type, ...]] = {
    "INT": (int, float),
    "FLOAT": (int, float),
    "BOOLEAN": (int,),
    "STRING": _SCALAR,
    "COMBO": (*_SCALAR, list),
    _DYNAMIC_COMBO: _SCALAR,
} | dict.fromkeys(
    (
        *("MARKDOWN", "TEXTAREA", "COLOR", "COLORS", "CURVE", "RANGE"),
        *("BOUNDING_BOX", "BOUNDING_BOXES", "IMAGECOMPARE"),
    ),
    (object,),
)
_EMPTY = {"INT": 0, "FLOAT": 0, "BOOLEAN": False, "STRING": ""}
_DRAWN_IN_THE_BROWSER = re.compile(r"LOAD_3D.*|WEBCAM|AUDIO_RECORD|PAINTER|COMPOSITOR")
_CONTROLS = ("fixed", "increment", "decrement", "randomize", "increment-wrap")
_DECORATION = re.compile(r"control_after_generate|control_filter_list|upload|\$\$.*|.*preview")
_DATE = {"yyyy": "%Y", "yy": "%y", "M": "%m", "d": "%d", "h": "%H", "m": "%M", "s": "%S"}


class _Input(NamedTuple):
    name: str
    kind: str
    options: Json

    def default(self) -> object:
        first = (self.options.get("options") or [_EMPTY.get(self.kind)])[0]
        return self.options.get("default", first["key"] if self.kind == _DYNAMIC_COMBO else first)

    def opened_by(self, value: object) -> Iterator["_Input"]:
        """The further inputs that come with this choice."""
        for choice in self.options["options"] if self.kind == _DYNAMIC_COMBO else ():
            if choice["key"] == value:
                yield from _inputs({"input": choice["inputs"]}, f"{self.name}.")


def to_api(data: Json, object_info: Json) -> dict[str, Any]:
    """Raises Unreadable with a line for each node that cannot be converted."""
    if not object_info:
        raise Unreadable(
            f"it is the editor's own file, and the server does not list its nodes; {_EXPORT}"
        )
    with damage_reported(f"it is the editor's own file, but damaged; {_EXPORT}"):
        loop = Lost("comes from a loop of reroutes or bypassed nodes")
        nodes = list(Wiring(data, partial(_widget_values, object_info), loop))
        if faults := [fault for node in nodes if (fault := _fault(node))]:
            more = [f"and {len(faults) - _SHOWN:,} more"] * (len(faults) > _SHOWN)
            lines = ["the editor's file cannot be converted:", *faults[:_SHOWN], *more]
            raise Unreadable("\n  ".join(lines))
        return {node.id: _exported(node, object_info[node.saved["type"]], nodes) for node in nodes}


def _fault(node: Placed) -> str | None:
    kind, title = node.saved["type"], node.saved.get("title")
    label = f"node {node.id}" + (f' "{title}"' if title and title != kind else "") + f" ({kind})"
    for name, value in (node.typed | node.wired).items():
        if isinstance(value, Lost):
            where = "" if name == _WHOLE_NODE else f": its input {name}"
            return one_line(f"{one_line(label, 160)}{where} {value.reason}", 400)
    return None


def _exported(node: Placed, described: Json, every: list[Placed]) -> dict[str, Any]:
    # A subgraph's face may show a widget that this server's version of the node does not have.
    known = node.typed.keys() | {each.name for each in _inputs(described)}
    inputs = node.typed | {n: v for n, v in node.wired.items() if n in known or isinstance(v, Link)}
    for each in _inputs(described):
        if isinstance(text := node.typed.get(each.name), str) and each.name not in node.wired:
            if each.options.get("dynamicPrompts"):
                inputs[each.name] = _first_choices(text)
            elif each.name == "filename_prefix":
                inputs[each.name] = re.sub("%([^%]+)%", partial(_in_file_name, every), text)
        if each.kind == "CURVE" and isinstance(curve := inputs.get(each.name), list | dict):
            inputs[each.name] = {"__type__": "CURVE", "__value__": curve}
    if node.saved["type"] == "CustomCombo":
        choices = [value for name, value in inputs.items() if name.startswith("option")]
        inputs["index"] = choices.index(inputs["choice"]) if inputs["choice"] in choices else -1
    title = node.saved.get("title") or described.get("display_name") or node.saved["type"]
    return {
        "inputs": {name: _sent(value) for name, value in inputs.items()},
        "class_type": node.saved["type"],
        "_meta": {"title": title},
    }


def _sent(value: object) -> object:
    """A list is a link to the server, so any other list is wrapped."""
    if isinstance(value, Link):
        return list(value)
    return {"__value__": value} if isinstance(value, list) else value


def _inputs(described: Json, prefix: str = "") -> Iterator[_Input]:
    for group in ("required", "optional"):
        declared = described.get("input", {}).get(group) or {}
        order = described.get("input_order", {}).get(group) or ()
        for name in dict.fromkeys([*filter(declared.__contains__, order), *declared]):
            kind, *rest = declared[name]
            options = rest[0] if rest and isinstance(rest[0], dict) else {}
            if isinstance(kind, list):
                kind, options = "COMBO", {**options, "options": kind}
            yield _Input(prefix + name, str(options.get("widgetType") or kind), options)


def _widget_values(object_info: Json, node: Json) -> dict[str, object]:
    kind = node["type"]
    if refusal := _refusal(kind, object_info):
        return {_WHOLE_NODE: Lost(refusal)}
    described = object_info[kind]
    saved = node.get("widgets_values_named") or node.get("widgets_values") or []
    # A pack's script may add widgets of its own, which its node then reads.
    scripted = str(described.get("python_module")).startswith("custom_nodes")
    if isinstance(saved, dict):
        found = dict(_by_name(_inputs(described), node, saved))
        if scripted or kind == "CustomCombo":
            found = {n: v for n, v in saved.items() if not _DECORATION.fullmatch(n)} | found
        return found
    if kind == "CustomCombo":
        choices = [value for value in saved[1:] if isinstance(value, str)]
        return {"choice": saved[0]} | {f"option{n}": v for n, v in enumerate(choices, 1)}
    # Older editors kept a place for a value that can only come by a link.
    placeholders = sum(bool(each.options.get("forceInput")) for each in _inputs(described))
    left = list(saved)
    found = dict(_by_position(_inputs(described), node, left, False))
    if placeholders and len(left) == placeholders:
        left = list(saved)
        found = dict(_by_position(_inputs(described), node, left, True))
    shows_results = described.get("output_node")
    if scripted and not shows_results and any(v not in (None, "", "image") for v in left):
        found[_WHOLE_NODE] = Lost(f"has values that only its pack's script can name; {_EXPORT}")
    return found


def _refusal(kind: str, object_info: Json) -> str | None:
    if re.match("workflow[>/]", kind):
        return "is a group node; convert it to a subgraph in ComfyUI, or choose Export (API)"
    if kind not in object_info:
        return "is of a type that the server does not have; install its pack, or update ComfyUI"
    if "Everywhere" in kind:
        return f"makes links that only its pack's script knows; {_EXPORT}"
    if any(_DRAWN_IN_THE_BROWSER.fullmatch(each.kind) for each in _inputs(object_info[kind])):
        return f"gets its picture or sound from the browser; {_EXPORT}"
    return None


def _is_widget(each: _Input, node: Json) -> bool:
    """A pack may have a type of its own, and then only the file tells which it is."""
    if each.kind in _HOLDS and _HOLDS[each.kind] != (object,):
        return True
    sockets = [socket for socket in node.get("inputs") or () if socket["name"] == each.name]
    return "widget" in sockets[0] if sockets else each.kind in _HOLDS


def _by_name(inputs: Iterator[_Input], node: Json, saved: Json) -> Iterator[tuple[str, object]]:
    for each in inputs:
        if not each.options.get("forceInput") and (each.name in saved or _is_widget(each, node)):
            yield each.name, (value := _checked(each, saved.get(each.name)))
            yield from _by_name(each.opened_by(value), node, saved)


def _by_position(
    inputs: Iterator[_Input], node: Json, left: list[object], placeholders: bool
) -> Iterator[tuple[str, object]]:
    """Takes from `left` what it uses."""
    for each in inputs:
        if each.options.get("forceInput"):
            del left[:placeholders]
        elif _is_widget(each, node):
            yield each.name, (value := _checked(each, left.pop(0) if left else None))
            is_seed = each.kind == "INT" and each.name.rpartition(".")[2] in ("seed", "noise_seed")
            controlled = each.options.get("control_after_generate", is_seed)
            if left and controlled and (left[0] in _CONTROLS or isinstance(left[0], bool | None)):
                del left[: 2 if each.kind == "COMBO" else 1]  # A combo's control has a filter.
            yield from _by_position(each.opened_by(value), node, left, placeholders)


def _checked(each: _Input, value: object) -> object:
    """A widget that is newer than the file has its default, as in the editor."""
    if value is None:
        return each.default()
    number = each.kind in ("INT", "FLOAT") and re.fullmatch(r"-?\d+(\.\d*)?", str(value))
    if number or isinstance(value, _HOLDS.get(each.kind, object)):
        return value
    return Lost(
        f"would be {value!r:.60}, which is no {each.kind}: the file is from another version of"
        " this node, so set its values again in ComfyUI"
    )


def _first_choices(text: str) -> str:
    """The editor drops comments, and picks from each `{a|b}` at random. A test must repeat."""
    text = re.sub(r"(?s:/\*.*?\*/)|//.*", "", text)
    kept: list[str] = []
    depth = 0
    skipping = 0  # The depth of the braces whose first choice has ended.
    for piece in re.findall(r"\\.|.", text, re.S):
        if piece == "{":
            depth += 1
        elif piece == "}" and depth:
            skipping *= skipping != depth
            depth -= 1
        elif piece == "|" and depth:
            skipping = skipping or depth
        elif not skipping:
            kept.append(piece[1] if piece in (r"\{", r"\}", r"\|") else piece)
    return "".join(kept)


def _in_file_name(nodes: list[Placed], match: re.Match[str]) -> str:
    """`%date:yyyy-MM-dd%` or `%KSampler.seed%`. The server fills in the other patterns."""

    def date(letters: re.Match[str]) -> str:
        figure = datetime.now().strftime(_DATE.get(letters[0]) or _DATE[letters[0][0]])
        return figure.lstrip("0").zfill(len(letters[0]))

    if match[1].startswith("date:"):
        return re.sub(r"yyyy|yy|([Mdhms])\1?", date, match[1].removeprefix("date:"))
    owner, _, name = match[1].partition(".")
    for node in nodes:
        alias = (node.saved.get("properties") or {}).get("Node name for S&R", node.saved["type"])
        if owner in (alias, node.saved.get("title")) and name in node.typed:
            return re.sub(r'[/?<>\\:*|"\x00-\x1f\x7f]', "_", str(node.typed[name]))
    return match[0]
