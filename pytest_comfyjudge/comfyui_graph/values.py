"""What a widget held when the graph ran: typed text, numbers and the state of switches.

Only what is certain is worked out. Text from a node that is not understood is never guessed at.
"""

import re
from collections.abc import Generator
from typing import NamedTuple

from .enhancers import (
    REQUEST_NAME,
    EnhancerRequest,
    TextSpan,
    is_instruction,
    is_language_model,
    request_start,
    takes_a_picture,
)
from .errors import Undecided, Unreadable
from .graph import Graph, Link, Node, Walk
from .strings import TESTS, Strings, check_length, is_edit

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
    ("powerpromptrgthree", 3): "prompt",
    ("powerpromptsimplergthree", 1): "prompt",
    ("flux3layoutprompt", 0): "prompt",
    ("mossimagelayoutprompt", 0): "prompt",
    # WAS's Text String is four text boxes.
    **{("textstring", n): name for n, name in enumerate(("text", "text_b", "text_c", "text_d"))},
}
_JOINS = re.compile(r"join|combin|merge|append")
_SEED_NODE = re.compile(r"^(?!.*noise).*seed(?!vr|ance|ream|edit)")
_SEED_NAME = re.compile(r"(noise_)?seed(_num|_value)?|value")
_SIZE_FIELD = re.compile(r"width|height|length|duration|size|ratio|seconds", re.IGNORECASE)
_TEMPLATE = re.compile(r"__[\w/*-]{1,200}__|\{[^{}|]*+\|[^{}]*+\}")


class Unknown(NamedTuple):
    """A value that this node made while the graph ran."""

    node: Node
    candidates: tuple[str, ...] = ()
    """If the node is a switch whose position is not known, the texts that it could have passed."""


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
        if isinstance(value, Unknown) and value.candidates:
            raise Undecided(f"{value.node} picks a text as the graph runs", value.candidates)
        if isinstance(value, Lost):
            raise Unreadable(f"it has only the editor's workflow, where {node} {value.reason}")
        raise made_at_run_time(value.node if isinstance(value, Unknown) else node)

    def branches(self, node: Node) -> list[Link] | None:
        """The links that a switch may have passed on; None for any other node."""
        if not _is_switch(node):
            return None
        return [link for name in self._selected(node) if (link := node.links().get(name))]

    def _selected(self, switch: Node) -> list[str]:
        return _options(switch, self.get(switch, _selector(switch) or ""))

    def origin(self, node: Node, name: str) -> tuple[Node, str]:
        """The input that a value was typed into, behind primitives, relays and switches."""
        seen = set()
        while isinstance(link := node.inputs.get(name), Link) and link not in seen:
            seen.add(link)
            source = self._graph[link]
            names = self._selected(source) if _is_switch(source) else _passed_on(source, link.slot)
            if len(names) != 1:
                break
            node, name = source, names[0]
        return node, name

    def _output(self, link: Link) -> Step:
        node = self._graph[link]
        if _is_switch(node):
            return (yield from _switch(node))
        if names := _passed_on(node, link.slot):
            return (yield from _input(node, names[0]))
        if link.slot != 0:
            return Unknown(node)
        made = yield from self._made(node)
        if type(made) is str and not is_instruction(made):
            # An enhancer's text stays its request, even with a style's words joined to it.
            places: list[TextSpan] = []
            for name in _parts(node):
                part = yield from _input(node, name)
                places += part.places if isinstance(part, EnhancerRequest) else ()
            return EnhancerRequest.at(places, made) if places else made
        return made

    def _made(self, node: Node) -> Step:
        if _is_join(node):
            return (yield from _concatenate(node))
        if node.kind == "stringformat":
            return (yield from _format(node))
        if is_edit(node.kind, node.inputs):
            return (yield from self._edit(node))
        if is_language_model(node):
            return (yield from self._request(node))
        if _is_text_box(node) or "passthrough" in node.inputs:
            return (yield from _text_box(node))
        return Unknown(node)

    def _edit(self, node: Node) -> Step:
        inputs = {}
        for name in node.inputs:
            value = inputs[name] = yield from _input(node, name)
            if not isinstance(value, str | int):
                return value if isinstance(value, Unknown) else Unknown(node)
        # This node edits a language model's answer, which we lack. The request is left as it is.
        if isinstance(asked := inputs.get("string", inputs.get("json_string")), EnhancerRequest):
            return Unknown(node) if node.kind in TESTS else asked
        output = self._strings.output(node.kind, inputs)
        return Unknown(node) if output is None else output

    def _request(self, llm: Node) -> Step:
        """The texts that reach a language model, without the instructions around them."""
        pending = [(llm, name) for name in llm.inputs if REQUEST_NAME.fullmatch(name)]
        typed: dict[TextSpan, str] = {}
        instructed = "prompt" in llm.kind or any(
            "system" in name and value for name, value in llm.inputs.items()
        )
        sees = takes_a_picture(llm)
        blank: dict[TextSpan, str] = {}
        seen = set()
        for node, name in pending:
            text = yield from _input(node, name)
            node, name = self.origin(node, name)
            if (place := TextSpan(node.id, name)) in seen or isinstance(text, int | float):
                continue
            seen.add(place)
            if isinstance(text, EnhancerRequest):
                typed |= dict.fromkeys(text.places[1:], "") | {text.places[0]: text}
            elif isinstance(text, str) and not is_instruction(text):
                (typed if text.strip() else blank)[place] = text
            elif isinstance(link := node.inputs.get(name), Link):
                if not (parts := _parts(self._graph[link])):
                    return Unknown(llm)
                pending += ((self._graph[link], part) for part in parts)
            elif isinstance(text, str):
                instructed = True
                if len(pending) == 1 and (start := request_start(text)):
                    typed[place._replace(start=start)] = text[start:]
        if not typed and not sees and len(blank) == 1:
            typed = blank  # A template, to be filled in.
        # With a picture and no instruction elsewhere, its text is a question about that picture.
        if not typed or (sees and not instructed):
            return Unknown(llm)
        check_length(sum(map(len, typed.values())))
        return EnhancerRequest.at(typed, "\n".join(filter(None, typed.values())))


def _passed_on(node: Node, slot: int) -> list[str]:
    """The input that this output repeats, if there is one."""
    names = [name for name in node.inputs if not _EDITOR_ONLY.fullmatch(name)]
    if "populated_text" in names:
        return ["populated_text"]
    if (typed := _AS_TYPED.get((node.kind, slot))) in names:
        return [typed]
    # Seed nodes give their number in several types.
    if _SEED_NODE.search(node.kind) and not node.links():
        return list(filter(_SEED_NAME.fullmatch, names))[:1]
    if slot != 0 or _is_join(node) or is_edit(node.kind, names):
        return []
    if _RELAY.search(node.kind) and len(links := node.links()) == 1:
        # Such a node also stores what it showed, but that is from the run before.
        return list(links)
    if node.kind == "customcombo":
        return ["choice"]
    if len(names) == 1 and _LITERAL_NAME.fullmatch(names[0]):
        is_box = "primitive" in node.kind or _is_text_box(node)
        if is_box or not (node.links() or _REWRITER.search(node.kind)):
            return names
    return []


def _is_join(node: Node) -> bool:
    glued = "delimiter" in node.inputs or "separator" in node.inputs
    return (
        "concat" in node.kind
        or "joinstring" in node.kind
        or (glued and bool(_JOINS.search(node.kind)))
    )


def _parts(node: Node) -> list[str]:
    """The inputs whose texts a node puts together."""
    if _is_join(node) or node.kind == "stringfunctionpysssss":
        return _joined(node)
    if node.kind == "stringformat":
        return list(node.inputs)
    if not is_edit(node.kind, node.inputs):
        return []
    sized = _SIZE_FIELD.search(str(node.inputs.get("find")))
    names = ("string", "json_string", "text", *(() if sized else ("replace",)))
    return [name for name in names if name in node.inputs]


def _joined(node: Node) -> list[str]:
    return sorted(filter(_TEXT_PART.fullmatch, node.inputs), key=lambda name: (len(name), name))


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
    position = yield from _input(node, _selector(node) or "")
    values = []
    for option in _options(node, position):
        values.append((yield from _input(node, option)))
    if values and all(value == values[0] for value in values):
        return values[0]
    texts = [t for v in values for t in (v.candidates if isinstance(v, Unknown) else [v])]
    return Unknown(node, tuple(dict.fromkeys(text for text in texts if isinstance(text, str))))


def _texts(node: Node, names: list[str]) -> Generator[Link, object, list[str] | Unknown]:
    texts = []
    for name in names:
        value = yield from _input(node, name, "")
        if not isinstance(value, str):
            return value if isinstance(value, Unknown) else Unknown(node)
        texts.append(value)
    return texts


def _text_box(node: Node) -> Step:
    """A text box that has a second input, for a text that takes the place of the typed one."""
    if (passed := (yield from _input(node, "passthrough", ""))) != "":
        return passed
    texts = yield from _texts(node, [n for n in node.inputs if not _EDITOR_ONLY.fullmatch(n)])
    # Whichever way it picks or joins them, the result is certain only if they say the same.
    filled = set(filter(str.strip, texts)) if isinstance(texts, list) else set()
    return filled.pop() if len(filled) == 1 else Unknown(node)


def _concatenate(node: Node) -> Step:
    names = _joined(node)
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
            return value if isinstance(value, Unknown) and not value.candidates else Unknown(node)
        pieces[index] = str(value)
    check_length(sum(map(len, pieces)))
    return "".join(pieces)
