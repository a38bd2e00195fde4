"""What the editor's Save button writes, turned into what its Export (API) writes.

The file lists most widget values by position. The server's `/object_info` gives their names.
"""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import partial
from typing import Any

from ..core.text import one_line
from .editor import WHOLE_NODE, Json, Placed, Wiring, damage_reported
from .errors import Unreadable
from .graph import Link
from .node_types import DYNAMIC_COMBO, DYNAMIC_GROUP, MAX_ROWS, ApiNodes, InputSpec, NodeTypes
from .passes import SEEDS
from .values import Lost

_SHOWN = 12
_EXPORT = "open it in ComfyUI and choose Export (API)"
_SCALAR = (str, int, float)
_HOLDS: dict[str, tuple[type, ...]] = {
    "INT": (int, float),
    "FLOAT": (int, float),
    "BOOLEAN": (int,),
    "STRING": _SCALAR,
    "COMBO": (*_SCALAR, list),
    DYNAMIC_COMBO: _SCALAR,
    DYNAMIC_GROUP: (int,),
} | dict.fromkeys(
    (
        *("MARKDOWN", "TEXTAREA", "COLOR", "COLORS", "CURVE", "RANGE"),
        *("BOUNDING_BOX", "BOUNDING_BOXES", "IMAGECOMPARE"),
    ),
    (object,),
)
"""The types of widget that are known, with the values that each holds."""
_SOCKETS = ("*", "COMFY_AUTOGROW_V3", "COMFY_MATCHTYPE_V3", "COMFY_MULTITYPED_V3")
"""The special types that only make sockets."""
_DRAWN_IN_THE_BROWSER = re.compile(r"LOAD_3D.*|WEBCAM|AUDIO_RECORD|PAINTER|COMPOSITOR")
_CONTROLS = ("fixed", "increment", "decrement", "randomize", "increment-wrap")
_DECORATION = re.compile(r"control_after_generate|control_filter_list|upload|\$\$.*|.*preview")
_DATE = {"yyyy": "%Y", "yy": "%y", "M": "%m", "d": "%d", "h": "%H", "m": "%M", "s": "%S"}


def to_api(data: Json, types: NodeTypes) -> ApiNodes:
    """Raises Unreadable with a line for each node that cannot be converted."""
    if not types.all():
        raise Unreadable(
            f"it is the editor's own file, and the server does not list its nodes; {_EXPORT}"
        )
    with damage_reported(f"it is the editor's own file, but damaged; {_EXPORT}"):
        loop = Lost("comes from a loop of reroutes or bypassed nodes")
        nodes = list(Wiring(data, partial(_widget_values, types), loop))
        if faults := [fault for node in nodes if (fault := _fault(node))]:
            more = [f"and {len(faults) - _SHOWN:,} more"] * (len(faults) > _SHOWN)
            lines = ["the editor's file cannot be converted:", *faults[:_SHOWN], *more]
            raise Unreadable("\n  ".join(lines))
        exported = {node.id: _exported(node, types, nodes) for node in nodes}
        types.replace_renamed(exported)
        return exported


def _fault(node: Placed) -> str | None:
    kind, title = node.saved["type"], node.saved.get("title")
    label = f"node {node.id}" + (f' "{title}"' if title and title != kind else "") + f" ({kind})"
    for name, value in (node.typed | node.wired).items():
        if isinstance(value, Lost):
            where = "" if name == WHOLE_NODE else f": its input {name}"
            return one_line(f"{one_line(label, 160)}{where} {value.reason}", 400)
    return None


def _exported(node: Placed, types: NodeTypes, every: list[Placed]) -> dict[str, Any]:
    kind = node.saved["type"]
    # A subgraph's node may show a widget that this server's version of the node does not have.
    known = node.typed.keys() | {each.name for each in types.specs(kind)}
    inputs = node.typed | {n: v for n, v in node.wired.items() if n in known or isinstance(v, Link)}
    for each in types.specs(kind):
        if isinstance(text := node.typed.get(each.name), str) and each.name not in node.wired:
            if each.options.get("dynamicPrompts"):
                inputs[each.name] = _first_choices(text)
            elif each.name == "filename_prefix":
                inputs[each.name] = re.sub("%([^%]+)%", partial(_in_file_name, every), text)
        if each.kind == "CURVE" and isinstance(curve := inputs.get(each.name), list | dict):
            inputs[each.name] = {"__type__": "CURVE", "__value__": curve}
    if kind == "CustomCombo":
        choices = [value for name, value in inputs.items() if name.startswith("option")]
        inputs["index"] = choices.index(inputs["choice"]) if inputs["choice"] in choices else -1
    title = node.saved.get("title") or types.all().get(kind, {}).get("display_name") or kind
    return {
        "inputs": {name: _sent(value) for name, value in inputs.items()},
        "class_type": kind,
        "_meta": {"title": title},
    }


def _sent(value: object) -> object:
    """A list is a link to the server, so any other list is wrapped."""
    if isinstance(value, Link):
        return list(value)
    return {"__value__": value} if isinstance(value, list) else value


def _widget_values(types: NodeTypes, node: Json) -> dict[str, object]:
    saved = node.get("widgets_values_named") or node.get("widgets_values") or []
    rule = {} if node["type"] in types.all() else types.replacement(node["type"]) or {}
    # A renamed node has its successor's widgets, unless the server lists its old ones.
    kind = rule.get("new_node_id", node["type"])
    if refusal := _refusal(kind, types):
        return {WHOLE_NODE: Lost(refusal)}
    if rule and isinstance(saved, dict):
        return dict(saved)
    if rule.get("old_widget_ids"):
        return dict(zip(rule["old_widget_ids"], saved, strict=False))
    described, specs = types.all()[kind], types.specs(kind)
    # A pack's script may add widgets of its own, which its node then reads.
    scripted = str(described.get("python_module")).startswith("custom_nodes")
    if isinstance(saved, dict):
        extra = saved.keys() - {each.name for each in specs}
        added = {n: v for n, v in saved.items() if n in extra and not _DECORATION.fullmatch(n)}
        return (added if scripted or kind == "CustomCombo" else {}) | _read(specs, node, saved)
    if kind == "CustomCombo":
        choices = [value for value in saved[1:] if isinstance(value, str)]
        return {"choice": saved[0]} | {f"option{n}": v for n, v in enumerate(choices, 1)}
    found = _read(specs, node, left := list(saved))
    # Older editors kept a place for a value that can only come by a link.
    if left and len(left) == sum(bool(each.options.get("forceInput")) for each in specs):
        found = _read(specs, node, left := list(saved), placeholders=True)
    if any(value not in (None, "", "image") for value in left):
        if scripted and not described.get("output_node"):
            found[WHOLE_NODE] = Lost(f"has values that only its pack's script can name; {_EXPORT}")
        # An input with no socket, of a type that no node gives, is the widget that they belong to.
        given = {str(kind) for each in types.all().values() for kind in each.get("output", ())}
        unseen = (each for each in specs if not (_socket(each, node) or each.name in found))
        for each in unseen:
            if given.isdisjoint(each.kind.split(",")) and each.kind not in (*_HOLDS, *_SOCKETS):
                found[each.name] = _checked(each, None)
    return found


def _refusal(kind: str, types: NodeTypes) -> str | None:
    if re.match("workflow[>/]", kind):
        return "is a group node; convert it to a subgraph in ComfyUI, or choose Export (API)"
    if kind not in types.all():
        return "is of a type that the server does not have; install its pack, or update ComfyUI"
    if "Everywhere" in kind:
        return f"makes links that only its pack's script knows; {_EXPORT}"
    if any(_DRAWN_IN_THE_BROWSER.fullmatch(each.kind) for each in types.specs(kind)):
        return f"gets its picture or sound from the browser; {_EXPORT}"
    return None


def _read(
    specs: Iterable[InputSpec], node: Json, saved: Json | list[Any], placeholders: bool = False
) -> dict[str, object]:
    """The values of these widgets, by name or by position. A list loses the ones taken."""
    found = {}
    for each in specs:
        if each.options.get("forceInput"):
            if isinstance(saved, list):
                del saved[:placeholders]
        elif _is_widget(each, node) or (isinstance(saved, dict) and each.name in saved):
            value = _checked(each, _taken(each, saved))
            # The number of a group's rows is saved, but the server takes only the rows.
            if each.kind != DYNAMIC_GROUP or isinstance(value, Lost):
                found[each.name] = value
            found |= _read(each.children(value), node, saved, placeholders)
    return found


def _is_widget(each: InputSpec, node: Json) -> bool:
    """For a type that is not one of the basic ones, the file tells whether it is a socket."""
    if _HOLDS.get(each.kind, (object,)) != (object,):
        return True
    if socket := _socket(each, node):
        return "widget" in socket
    # With no socket in the file, it is a widget, or else a socket that is newer than the file.
    dynamic = each.kind.startswith("COMFY_") and each.kind not in _SOCKETS
    has_value = each.options.get("socketless") or each.options.get("default") is not None
    return dynamic or each.kind in _HOLDS or bool(has_value)


def _socket(each: InputSpec, node: Json) -> Json | None:
    return next((s for s in node.get("inputs") or () if s.get("name") == each.name), None)


def _taken(each: InputSpec, saved: Json | list[Any]) -> object:
    """A widget's saved value, or None. From a list it also removes the widget's controls."""
    if not isinstance(saved, list):
        return saved.get(each.name, each.rows(saved) if each.kind == DYNAMIC_GROUP else None)
    value = saved.pop(0) if saved else None
    is_seed = each.kind == "INT" and each.name.rpartition(".")[2] in SEEDS
    controlled = each.options.get("control_after_generate", is_seed)
    if saved and controlled and (saved[0] in _CONTROLS or isinstance(saved[0], bool | None)):
        del saved[: 2 if each.kind == "COMBO" else 1]  # A combo's control has a filter.
    return value


def _checked(each: InputSpec, value: object) -> object:
    """A widget that is newer than the file has its default, as in the editor."""
    if each.kind not in _HOLDS:
        return Lost(f"is a widget of the type {each.kind}, which cannot be converted; {_EXPORT}")
    if each.kind == DYNAMIC_GROUP:
        if value is None or value in range(each.options.get("max", MAX_ROWS) + 1):
            return max(int(value or 0), each.rows(()))  # type: ignore[call-overload]
    elif value is None:
        return each.default
    elif isinstance(value, _HOLDS[each.kind]) or (
        each.kind in ("INT", "FLOAT") and re.fullmatch(r"-?\d+(\.\d*)?", str(value))
    ):
        return value
    wanted = "number of rows" if each.kind == DYNAMIC_GROUP else each.kind
    return Lost(
        f"would be {value!r:.60}, which is no {wanted}: the file is from another version of"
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
