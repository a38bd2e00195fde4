"""From a sampler back to the text that was encoded for it."""

import re
from collections.abc import Generator, Iterable
from typing import NamedTuple

from .enhancers import is_instruction, is_language_model
from .errors import Undecided, Unreadable
from .graph import Graph, Link, Node, Walk
from .values import Lost, Unknown, Values, is_template, made_at_run_time

Texts = tuple[str, ...]

# Input names. Custom nodes copy ComfyUI's own, which is what lets unknown ones be read.
_POSITIVE = re.compile(r"(.*_)?(positive|pos)(_?\d+|_(?!negative).*)?|conditioning\+")
_NEGATIVE = re.compile(r"(.*_)?(negative|neg)(_?\d+|_.*)?|conditioning-|uncond.*")
_CONDITIONING = re.compile(r"(.*_)?cond(itioning)?s?(_?\d+|_.*|[a-d])?")
_BUNDLE = re.compile(r"(.*_)?(guider|pipe|pipeline|context|ctx|tuple|text_embeds)(_?\d+|_opt)?")
# Impact Pack hands a sampler around whole, with its conditioning inside.
_PROVIDER = re.compile(r"(base|mask|advanced|full)_sampler(_opt)?|upscaler|regional_prompts_?\d*")
_MODELS_TEXT = re.compile(r"clip_[gl]|t5(xxl)?|llama|bert|mt5xl|qwen25_7b")
_TEXT = re.compile(
    rf"(text|prompt)(_[gl])?|{_MODELS_TEXT.pattern}"
    r"|user_prompt|wildcard_prompt|text_prompt|prompt_text|(edit_)?instruction"
)
_SIDED_TEXT = re.compile(
    r"((text|prompt)_)?(positive|pos|negative|neg)(_(prompt|text))?(_[gl])?", re.IGNORECASE
)
PICTURE = re.compile(
    r"(.*_)?(images?|latents?|samples|pixels|video|frames?)(_?\d+|_[a-z]|_(to|from|in|opt))?"
    r"|destination|source|stage_c"
)
NEITHER = re.compile(
    r"(.*_)?(model|clip|vae|masks?|noise|sampler|sigmas|seed|width|height|audio|steps|cfg|fps"
    r"|control_?net|clip_vision.*|strength|name|prefix|path)(_?\d+|_opt)?"
)
_MAYBE_TEXT = re.compile(r"(?!system|neg).*(prompt|description|instruction)s?(_?\d+)?")
_TEXT_MODEL = re.compile(r"(.*_)?(clip|t5|text_encoders?)(_?\d+|_opt)?")
_SEARCH_WORDS = ("prompt", "text", "text_prompt", "prompt_text")
_FINDER = re.compile(r"(sam\d?|(grounding_?)?dino|clipseg)_model.*")

# Node kinds.
_MAKES_TEXT = re.compile(r"^(?!.*(encode|conditioning)).*(string|multiline|textconcat|llm|ollama)")
_FILLS_IN = re.compile(r"wildcard|random|dynamic|^easy")
_READS_A_PICTURE = re.compile(
    r"segment|sam\d|sam$|dino|detect|mask|clipseg|caption|florence|rmbg|matt|overlay|label"
    r"|background.*remov|remov.*background|watermark|save|preview|metadata|yolo"
)
_MAX_TEXTS = 1000


class _Wire(NamedTuple):
    link: Link
    positive: bool
    certain: bool
    """Whether the input's name says that it carries conditioning."""


class Conditioning:
    def __init__(self, graph: Graph, values: Values) -> None:
        self._graph = graph
        self._values = values
        self._walk: Walk[_Wire, Texts] = Walk(self._behind, ())
        self._positions = {key: position for position, key in enumerate(graph.nodes)}
        self._age: dict[str, int] = {}

    def of_generator(self, node: Node, positive: bool) -> Texts:
        """The texts that a sampler, or a node that calls a service, was given."""
        wires = self._named_wires(node, positive)
        fields = self._fields(node, positive)
        if reads_a_picture(node) and "sampler" not in node.kind:
            # Its prompt says what to find in a picture, or is a note for the file.
            fields = []
        elif node.links(PICTURE).keys() - {"latent_image"} and self._is_conditioned(node):
            # It generates from its conditioning, so a plain `prompt` only selects the region.
            fields = [name for name in fields if name not in _SEARCH_WORDS]
        elif not re.search("sampler|generat|toimage|2im", node.kind):
            # On a node that handles pixels, `text` is lettering to draw.
            fields = [name for name in fields if name != "text"]
        if not positive:
            fields = list(filter(_NEGATIVE.fullmatch, fields))
        elif not fields and not wires and _may_generate(node):
            raise _unknown_fields(node)
        return merge([self._read(node, fields), *map(self._walk, wires)])

    def _behind(self, wire: _Wire) -> Generator[_Wire, Texts, Texts]:
        node = self._graph[wire.link]
        if "zeroout" in node.kind:
            return ()
        found = []
        if (branches := self._values.branches(node)) is not None:
            for link in branches:
                found.append((yield wire._replace(link=link)))
            return _agreed(node, found)
        positive = self._side(node, wire)
        wires = self._named_wires(node, positive)
        if not wire.certain and "latent_image" in node.inputs:
            # An unknown input led to an earlier pass, which is not this one's conditioning.
            return ()
        encodes = "encode" in node.kind or bool(node.links(_TEXT_MODEL))
        fields = self._fields(node, positive) if wire.certain or encodes else []
        typed = (str(self._values.get(node, name)) for name in fields)
        if (
            is_language_model(node)
            and fields
            and (node.links(PICTURE) or any(map(is_instruction, typed)))
        ):
            raise made_at_run_time(node)
        if not fields and not wires:
            if node.links(_TEXT_MODEL) and _encodes_other_text(node):
                raise _unknown_fields(node)
            wires = [_Wire(link, positive, False) for link in _other_links(node)]
        for upstream in wires:
            found.append((yield upstream))
        if not positive and wire.link.slot == 1 and node.kind.startswith("textencode"):
            # The second output of an encoder is its negative, even if it has no field for one.
            fields = list(filter(_NEGATIVE.fullmatch, fields))
        texts = merge([*found, self._read(node, fields)])
        # The order of a combine's inputs means nothing, and the main prompt is usually the oldest.
        return tuple(sorted(texts, key=self._age.__getitem__)) if "combine" in node.kind else texts

    def _side(self, node: Node, wire: _Wire) -> bool:
        """Whether it is positive. A node that takes both sides gives the positive as output 0."""
        both = any(map(_NEGATIVE.fullmatch, node.inputs)) and any(
            _POSITIVE.fullmatch(name) or _TEXT.fullmatch(name) for name in node.inputs
        )
        if not both or not wire.certain or wire.link.slot > 1:
            return wire.positive
        # Where a model or a bundle comes first, the slots are shifted.
        first, third = (self._graph.uses.get(Link(node.id, slot), []) for slot in (0, 2))
        shifted = "model" in node.inputs or "ckpt_name" in node.inputs or "guider" in node.kind
        if shifted or any(map(_BUNDLE.fullmatch, first)) or any(map(_NEGATIVE.fullmatch, third)):
            return wire.positive
        return wire.link.slot == 0

    def _named_wires(self, node: Node, positive: bool) -> list[_Wire]:
        links = {
            name: link
            for name, link in node.links().items()
            if _PROVIDER.fullmatch(name)
            or not (NEITHER.fullmatch(name) or self._is_text(node, name))
        }
        if node.kind == "dualcfgguider":
            # Edit models put their negative text on `cond2`.
            names = ["cond1"] if positive else ["cond2", "negative"]
        else:
            names = list(filter((_POSITIVE if positive else _NEGATIVE).fullmatch, links))
            # A side that is wired directly replaces the one in a bundle.
            if not names and not self._sided_fields(node, positive):
                # With samplers wired in, the bundle gives only its VAE. The base's text is first.
                names = sorted(filter(_PROVIDER.fullmatch, links), key=lambda n: "base" not in n)
                names = names or list(filter(_BUNDLE.fullmatch, links))
            if positive or not self._takes_only_positive(node):
                names += (n for n in links if _CONDITIONING.fullmatch(n) and not _is_sided(n))
        return [_Wire(links[name], positive, True) for name in names if name in links]

    def _is_conditioned(self, node: Node) -> bool:
        return any(not self._is_text(node, name) for name in node.links(_POSITIVE))

    def _takes_only_positive(self, node: Node) -> bool:
        """Such as BasicGuider, whose `conditioning` is not passed on but used."""
        return "guider" in node.kind or "sampler" in node.kind or "latent_image" in node.inputs

    def _is_text(self, node: Node, name: str) -> bool:
        """`positive` is conditioning on a sampler, but text on an all-in-one loader."""
        value = node.inputs[name]
        if not (_TEXT.fullmatch(name) or _SIDED_TEXT.fullmatch(name)):
            return False
        if not isinstance(value, Link):
            return isinstance(value, str | Lost)
        if _MODELS_TEXT.fullmatch(name) and isinstance(
            fed := self._values.get(node, name), Unknown
        ):
            # Named after an encoder, it takes that encoder's text, or else the encoder itself.
            loads = "load" in fed.node.kind and not re.search("file|prompt", fed.node.kind)
            return bool(node.links(_TEXT_MODEL).keys() - {name}) and not loads
        if name not in ("positive", "negative", "pos", "neg"):
            return True
        if "ckpt_name" in node.inputs or "loader" in node.kind:
            return True
        return bool(_MAKES_TEXT.search(self._graph[value].kind))

    def _sided_fields(self, node: Node, positive: bool) -> list[str]:
        side = _POSITIVE if positive else _NEGATIVE
        return [name for name in node.inputs if side.fullmatch(name) and self._is_text(node, name)]

    def _fields(self, node: Node, positive: bool) -> list[str]:
        if "populated_text" in node.inputs:
            return ["populated_text"]
        if _is_bundle(node) and self._named_wires(node, positive):
            # A context carries copies of the text, which need not be what was encoded.
            return []
        sided = self._sided_fields(node, positive)
        plain = [
            name for name in node.inputs if _TEXT.fullmatch(name) and self._is_text(node, name)
        ]
        if positive:
            return sided + plain
        return sided or [name for name in plain if name != "wildcard_prompt"]

    def _read(self, node: Node, fields: list[str]) -> Texts:
        texts = tuple(self._values.text(node, name) for name in fields)
        unfilled = "wildcard_prompt" in fields or (
            _FILLS_IN.search(node.kind) and "populated_text" not in fields
        )
        if unfilled and any(map(is_template, texts)):
            raise made_at_run_time(node)
        for text in texts:
            self._age.setdefault(text, self._positions[node.id])
        return texts


def merge(groups: Iterable[Texts]) -> Texts:
    texts = tuple(dict.fromkeys(text for group in groups for text in group))
    if len(texts) > _MAX_TEXTS:
        raise Unreadable(f"its graph combines more than {_MAX_TEXTS:,} prompts")
    return texts


def carries_conditioning(name: str) -> bool:
    return _is_sided(name) or bool(_CONDITIONING.fullmatch(name) or _TEXT.fullmatch(name))


def reads_a_picture(node: Node) -> bool:
    """Whether it looks for something in a picture, or only labels or stores one."""
    has_finder = any(map(_FINDER.fullmatch, node.inputs)) and not any(map(_is_sided, node.inputs))
    return has_finder or bool(_READS_A_PICTURE.search(node.kind))


def _is_bundle(node: Node) -> bool:
    return node.kind.startswith("context")


def _is_sided(name: str) -> bool:
    return bool(_POSITIVE.fullmatch(name) or _NEGATIVE.fullmatch(name))


def _other_links(node: Node) -> list[Link]:
    return [
        link
        for name, link in node.links().items()
        if not (NEITHER.fullmatch(name) or PICTURE.fullmatch(name) or carries_conditioning(name))
    ]


def _encodes_other_text(node: Node) -> bool:
    return "encode" in node.kind and not any(map(carries_conditioning, node.inputs))


def _may_generate(node: Node) -> bool:
    """Whether it has a seed and some words. If so, an earlier prompt did not make its picture."""
    return "seed" in node.inputs and any(
        _MAYBE_TEXT.fullmatch(name) and (isinstance(value, Link) or " " in str(value).strip())
        for name, value in node.inputs.items()
        if not reads_a_picture(node)
    )


def _unknown_fields(node: Node) -> Unreadable:
    return Unreadable(f"its prompt is in {node}, whose fields are not known")


def _agreed(node: Node, options: list[Texts]) -> Texts:
    if len(set(options)) > 1:
        raise Undecided(f"{node} picks a prompt as the graph runs", map("\n".join, options))
    return options[0] if options else ()
