"""What a widget held when the graph ran: typed text, numbers and the state of switches.

Only what is certain is worked out. Text from a node that is not understood is never guessed at,
since the text typed into such a node is as likely an instruction to a language model.
"""

import re
from collections.abc import Generator
from typing import NamedTuple

from ..reading import Undecided, Unreadable
from .graph import Graph, Link, Node, Walk
from .strings import KINDS, Strings, check_length

_TEXT_PART = re.compile(r"(text|string|str|prompt|part|input)(_?\d+|_[a-z]|[a-d])?")
_LITERAL_NAME = re.compile(
    r"value|text|string|prompt|positive|negative|multiline|choice|int|float|number|boolean|bool"
)
_EDITOR_ONLY = re.compile(r"strip_newlines|dynamic_?prompts?|speak_and_recognation|preview.*")
_REWRITER = re.compile(
    r"llm|llama|gpt|gemini|claude|qwen|chat|caption|florence|vqa|tagger|interrogat|generat|enhanc"
    r"|rewrit|expan|translat|magic|random|wildcard|shuffle|load|file|read|fetch|upper|lower|case"
    r"|revers|replac|split|line(?<!multiline)|styl|transform|convert|pars|extract|format|process"
)
_RELAY = re.compile(r"reroute|show|preview|display|debug|print|passthrough|relay|savetext")
_SWITCH = re.compile(r"switch|ifelse|conditionalbranch")
_TWO_WAY = (("on_true", "on_false"), ("tt_value", "ff_value"), ("if_true", "if_false"))
_SELECTOR = re.compile(r"switch|boolean|cond|condition|select|input|index|value")
# These only add style words to the typed text, or take LoRA tags out of it.
_AS_TYPED = {
    ("sdxlpromptstyler", 0): "text_positive",
    ("sdxlpromptstyler", 1): "text_negative",
    ("loratagloader", 2): "text",
}
_TEMPLATE = re.compile(r"__[\w/*-]{1,200}__|\{[^{}|]*+\|[^{}]*+\}")


class Unknown(NamedTuple):
    """A value that this node made while the graph ran."""

    node: Node


class OneOf(NamedTuple):
    """Texts behind a switch whose position is not known."""

    node: Node
    texts: tuple[str, ...]


class Lost(NamedTuple):
    """A widget's value that the editor's form of the graph does not preserve."""

    reason: str


Step = Generator[Link, object, object]


class Values:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._walk: Walk[Link, object] = Walk(self._output, None)
        self._strings = Strings()

    def get(self, node: Node, name: str) -> object:
        value = node.inputs.get(name)
        return self._walk(value) if isinstance(value, Link) else value

    def text(self, node: Node, name: str) -> str:
        value = self.get(node, name)
        if isinstance(value, str):
            return value
        if isinstance(value, OneOf):
            raise Undecided(f"{value.node} picks a text as the graph runs", value.texts)
        if isinstance(value, Lost):
            raise Unreadable(f"it has only the editor's workflow, where {node} {value.reason}")
        raise made_at_run_time(value.node if isinstance(value, Unknown) else node)

    def branches(self, node: Node) -> list[Link] | None:
        """The links that a switch may have passed on; None for any other node."""
        if not _is_switch(node):
            return None
        name = _selector(node)
        options = _options(node, self.get(node, name) if name else None)
        return [link for option in options if isinstance(link := node.inputs.get(option), Link)]

    def _output(self, link: Link) -> Step:
        node = self._graph[link]
        inputs = {k: v for k, v in node.inputs.items() if not _EDITOR_ONLY.fullmatch(k)}
        if "populated_text" in inputs:
            return (yield from _input(node, "populated_text"))
        if _is_switch(node):
            return (yield from _switch(node))
        if typed := _AS_TYPED.get((node.kind, link.slot)):
            return (yield from _input(node, typed))
        if link.slot != 0:
            return Unknown(node)
        if "concat" in node.kind or "joinstring" in node.kind:
            return (yield from _concatenate(node))
        if node.kind == "stringformat":
            return (yield from _format(node))
        if node.kind in KINDS:
            return (yield from self._edit(node))
        if _RELAY.search(node.kind) and len(links := node.links()) == 1:
            # Such a node also stores what it showed, but that is from the run before.
            return (yield from _input(node, *links))
        if node.kind == "customcombo":
            return (yield from _input(node, "choice"))
        if len(inputs) == 1 and _LITERAL_NAME.fullmatch(name := next(iter(inputs))):
            if "primitive" in node.kind or _is_text_box(node):
                return (yield from _input(node, name))
            if not node.links() and not _REWRITER.search(node.kind):
                return inputs[name]
        return Unknown(node)

    def _edit(self, node: Node) -> Step:
        inputs = {}
        for name in node.inputs:
            value = inputs[name] = yield from _input(node, name)
            if not isinstance(value, str | int):
                return value if isinstance(value, Unknown | OneOf) else Unknown(node)
        output = self._strings.output(node.kind, inputs)
        return Unknown(node) if output is None else output


def made_at_run_time(node: Node) -> Unreadable:
    return Unreadable(f"its prompt came from {node} as the graph ran, and was not saved")


def is_template(text: str) -> bool:
    """Whether it has `{a|b}` choices or `__wildcards__` still to be filled in."""
    return bool(_TEMPLATE.search(text))


def _input(node: Node, name: str, default: object = None) -> Step:
    value = node.inputs.get(name, default)
    return (yield value) if isinstance(value, Link) else value


def _is_text_box(node: Node) -> bool:
    words = r"text|string|prompt|multiline|literal|constant|box|input|positive|negative|simple"
    return bool(re.fullmatch(rf"(cr|jw|ttn|easy|df)?({words})+", node.kind))


def _is_switch(node: Node) -> bool:
    # BeebleSwitchX and the like are generators.
    return bool(_SWITCH.search(node.kind)) and "seed" not in node.inputs


def _selector(node: Node) -> str | None:
    return next((name for name in node.inputs if _SELECTOR.fullmatch(name)), None)


def _options(node: Node, position: object) -> list[str]:
    """The names of the inputs that a switch may have passed on."""
    for pair in _TWO_WAY:
        if any(name in node.inputs for name in pair):
            return [pair[not position]] if isinstance(position, int) else list(pair)
    numbered = sorted(
        (int(number[1]), name)
        for name in node.inputs
        if (number := re.search(r"(?<!\d)(\d{1,4})$", name))
    )
    if "rgthree" in node.kind:
        return [name for _, name in numbered[:1]]
    # Packs that count from 0 name their inputs so too, except for the bare `index`.
    named = _selector(node) != "index" or node.kind.startswith("easy")
    if named and (chosen := [name for number, name in numbered if number == position]):
        return chosen
    others = [name for name in node.links() if name != _selector(node)]
    return [name for _, name in numbered] or others or list(node.links())


def _switch(node: Node) -> Step:
    name = _selector(node)
    position = (yield from _input(node, name)) if name else None
    values = []
    for option in _options(node, position):
        values.append((yield from _input(node, option)))
    if values and all(value == values[0] for value in values):
        return values[0]
    texts = [t for v in values for t in (v.texts if isinstance(v, OneOf) else [v])]
    known = tuple(dict.fromkeys(text for text in texts if isinstance(text, str)))
    return OneOf(node, known) if known else Unknown(node)


def _texts(node: Node, names: list[str]) -> Generator[Link, object, list[str] | Unknown | OneOf]:
    texts = []
    for name in names:
        value = yield from _input(node, name, "")
        if not isinstance(value, str):
            return value if isinstance(value, Unknown | OneOf) else Unknown(node)
        texts.append(value)
    return texts


def _concatenate(node: Node) -> Step:
    names = sorted(filter(_TEXT_PART.fullmatch, node.inputs), key=lambda name: (len(name), name))
    if not names or set(node.links()) - {*names, "delimiter", "separator"}:
        return Unknown(node)
    glue = "separator" if "separator" in node.inputs else "delimiter"
    texts = yield from _texts(node, [glue, *names])
    if not isinstance(texts, list):
        return texts
    delimiter, *parts = texts
    if "clean_whitespace" in node.inputs:
        # WAS's node, which also skips empty parts and lets a newline be typed as \n.
        clean = node.inputs["clean_whitespace"] in ("true", True)
        parts = [text for part in parts if (text := part.strip() if clean else part)]
        delimiter = "\n" if delimiter == "\\n" else delimiter
    check_length(sum(map(len, parts)) + len(delimiter) * (len(parts) - 1))
    return delimiter.join(parts)


def _format(node: Node) -> Step:
    template = yield from _input(node, "f_string")
    if not isinstance(template, str):
        return Unknown(node)
    pieces = re.split(r"(\{\{|\}\}|\{[^{}]*\})", template)
    for index in range(1, len(pieces), 2):
        field = pieces[index]
        value = field[0] if field in ("{{", "}}") else (yield from _input(node, field[1:-1]))
        if not isinstance(value, str | int | float):
            return value if isinstance(value, Unknown) else Unknown(node)
        pieces[index] = str(value)
    check_length(sum(map(len, pieces)))
    return "".join(pieces)
