"""From a verdict's advice to the next graph to try: its steps, guidance, seed and weights."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any, cast

from ..core.verdict import Verdict
from ..settings.servers import MAX_SEED
from .errors import Unreadable
from .graph import Link, Node
from .outputs import output_nodes
from .passes import SEEDS
from .texts import Input, has_no_text, text_inputs
from .values import Values
from .workflow import Workflow

MORE_STEPS = ("unfinished", "noise", "noisy", "collapsed")
LESS_GUIDANCE = ("burnt", "collapsed", "oversharpened")
MORE_GUIDANCE = ("washed_out",)
OFF_PROMPT = ("missing", "unwanted", "not_removed", "off_prompt")
LOW_SCORE = ("low_quality", "unattractive")

USUAL_STEPS, DISTILLED_STEPS, MOST_STEPS = 20, 8, 80
USUAL_GUIDANCE, MOST_GUIDANCE = 6.0, 10.0
FIRST_WEIGHT, MOST_WEIGHT = 1.3, 1.5

_STEPS = re.compile(r"((num|total|sampling|inference|num_inference)_)?steps(_total)?")
_SPLITS = ("start_at_step", "end_at_step", "start_step", "end_step")
_CFG = re.compile(r"(true_|video_)?cfg(_scale|_conds)?|guidance_scale")
_BUILT_IN_GUIDANCE = re.compile(r"(embedded_|flux_|distilled_)?guidance|embedded_guidance_scale")
# Other encoders, and services, would take the brackets for words.
_READS_WEIGHTS = re.compile(r"cliptextencode|wildcardencode|^(easy|efficient).*loader")
_ARTICLE = re.compile(r"^(an?|the|some) ", re.IGNORECASE)

Changes = dict[Input, Any]


class Tuner:
    """Changes a workflow in place, each time from where the last change left it."""

    def __init__(self, workflow: Workflow, seeds: Sequence[int] = ()) -> None:
        """`seeds` are used before any of its own choosing."""
        self._workflow, self._seeds = workflow, list(seeds)
        self._first: Changes = {}
        """What each changed input held at the start."""
        self._tried: list[dict[str, Any]] = [{}]
        self._faults: set[str] = set()
        self._reseeded_for: set[str] = set()
        self._burnt_at: dict[Input, float] = {}
        self._washed_out_at: dict[Input, float] = {}

    @property
    def changes(self) -> dict[str, Any]:
        """All that differs from the first try, in the form of `inputs`."""
        now = {(key, name): value for key, name, value in self._workflow.inputs()}
        changed = [place for place, first in self._first.items() if now[place] != first]
        return {self._workflow.address(*place): now[place] for place in changed}

    def follow(self, verdict: Verdict) -> bool:
        """Change the workflow as the verdict advises. False if that would only repeat a try."""
        advice = [each for item in verdict.items or [verdict] for each in item.advice]
        known = (*MORE_STEPS, *LESS_GUIDANCE, *MORE_GUIDANCE)
        faults = [each.problem for each in advice if each.problem in known]
        self._graph = self._workflow.graph()
        self._values = Values(self._graph)
        self._nodes = self._graph.behind(node.id for node in output_nodes(self._graph)).values()

        self._apply(self._remedies(faults))
        # A fault hides what else is wrong, so its remedy is first tried alone, on the same seed.
        if self.changes in self._tried or self._faults.issuperset(faults):
            persisting = {each.problem for each in advice} & self._reseeded_for
            stronger = {} if faults else self._stronger_settings(persisting)
            self._apply(self._extremes(faults) or stronger)
            self._reseeded_for.update(each.problem for each in advice)
            missing = [each.subject for each in advice if each.problem == "missing"]
            unwanted = [each.subject for each in advice if each.problem == "unwanted"]
            unwanted += [each.problem for each in advice if each.problem == "watermark"]
            self._apply(self._reworded(missing) | self._reworded(unwanted, negative=True))
            self._apply(self._next_seeds())
        if self.changes in self._tried:
            return False
        self._faults.update(faults)
        self._tried.append(self.changes)
        return True

    def _remedies(self, faults: Sequence[str]) -> Changes:
        changes = self._more_steps(MOST_STEPS) if set(faults) & set(MORE_STEPS) else {}
        guidance = next((f for f in faults if f in (*LESS_GUIDANCE, *MORE_GUIDANCE)), None)
        if guidance:
            changes |= (
                self._less_guidance(1) if guidance in LESS_GUIDANCE else self._more_guidance()
            )
        return changes

    def _extremes(self, faults: Sequence[str]) -> Changes:
        """With no named cause, or after a failed remedy, correct very few steps or a high cfg."""
        changes = {} if set(faults) & set(MORE_STEPS) else self._more_steps(self._usual_steps() / 4)
        if not set(faults) & {*LESS_GUIDANCE, *MORE_GUIDANCE}:
            changes |= self._less_guidance(MOST_GUIDANCE, only_cfg=True)
        return changes

    def _stronger_settings(self, problems: set[str]) -> Changes:
        """For what a new seed did not fix: more guidance to follow the prompt, or more steps."""
        if self._is_distilled():
            return {}
        if not problems.isdisjoint(OFF_PROMPT):
            return self._more_guidance()
        return {} if problems.isdisjoint(LOW_SCORE) else self._more_steps(2 * USUAL_STEPS)

    def _is_distilled(self) -> bool:
        """A distilled model needs no guidance and few steps, and more of either harms it."""
        cfg = self._numbers(_CFG).values()
        return bool(cfg) and max(cfg) <= 2 and not self._numbers(_BUILT_IN_GUIDANCE)

    def _usual_steps(self) -> int:
        return DISTILLED_STEPS if self._is_distilled() else USUAL_STEPS

    def _more_steps(self, below: float) -> Changes:
        changes: Changes = {}
        estimating = self._graph.behind(self._estimators_schedules())
        for place, steps in self._numbers(_STEPS).items():
            if place[0] in estimating or not 0 < steps < below:
                continue
            wanted = min(max(2 * steps, self._usual_steps()), MOST_STEPS)
            more = changes[place] = int(self._bounded(place, wanted))
            # Where two samplers share a schedule, each keeps its share of it.
            for split, step in self._splits(self._graph.nodes[place[0]]):
                if step > 0:
                    moved = round(step * more / steps) if step <= steps else max(step, more)
                    changes[split] = int(self._bounded(split, moved))
        return changes

    def _estimators_schedules(self) -> Iterator[str]:
        """The schedulers of passes with no noise and no text. They estimate depth, in one step."""
        for node in self._nodes:
            noise, sigmas = node.links().get("noise"), node.links().get("sigmas")
            quiet = noise and self._graph[noise].kind == "disablenoise"
            if quiet and sigmas and has_no_text(self._graph, node.id):
                yield sigmas.node

    def _splits(self, scheduler: Node) -> Iterator[tuple[Input, float]]:
        places = [(scheduler, name) for name in _SPLITS]
        places += (
            (node, "step")
            for node in self._nodes
            if isinstance(sigmas := node.inputs.get("sigmas"), Link)
            and "step" in node.inputs
            and scheduler.id in self._graph.behind([sigmas.node])
        )
        for node, name in places:
            if (step := self._number(node, name)) is not None:
                yield (node.id, name), step

    def _less_guidance(self, above: float, only_cfg: bool = False) -> Changes:
        built_in = self._numbers(_BUILT_IN_GUIDANCE)
        cfg = {place: value for place, value in self._numbers(_CFG).items() if value > above}
        changes = {}
        for place, value in (cfg if cfg or only_cfg else built_in).items():
            self._burnt_at[place] = value
            # A model with guidance built in, such as Flux, is meant for a cfg of 1.
            lower = 1 if cfg and built_in else max(min(value / 2, USUAL_GUIDANCE), min(value, 1))
            pale = self._washed_out_at.get(place, 0)
            changes[place] = (value + pale) / 2 if lower <= pale < value else lower
        return self._rounded(changes)

    def _more_guidance(self) -> Changes:
        changes = {}
        for place, value in (self._numbers(_BUILT_IN_GUIDANCE) or self._numbers(_CFG)).items():
            self._washed_out_at[place] = value
            higher = max(min(value + 2.5, MOST_GUIDANCE), value)
            burnt = self._burnt_at.get(place, float("inf"))
            changes[place] = (value + burnt) / 2 if value < burnt <= higher else higher
        return self._rounded(changes)

    def _rounded(self, changes: dict[Input, float]) -> Changes:
        """Round each to one decimal, or to a whole number for an INT input."""
        return {
            place: self._bounded(place, round(value, None if self._kind(place) == "INT" else 1))
            for place, value in changes.items()
        }

    def _reworded(self, things: Iterable[str], negative: bool = False) -> Changes:
        """Give these things more weight in the prompt, or add them to the negative prompt."""
        subjects, changes = dict.fromkeys(filter(None, things)), {}
        with suppress(Unreadable):
            for key, name in text_inputs(self._graph, negative) if subjects else ():
                node = self._graph.nodes[key]
                # What a prompt enhancer is asked for is a subclass of str, and is left alone.
                typed = type(text := self._values.get(node, name)) is str
                if typed and (negative or _READS_WEIGHTS.search(node.kind)):
                    reword = _with_term if negative else emphasized
                    changes[key, name] = reduce(reword, subjects, str(text))
        return changes

    def _next_seeds(self) -> Changes:
        given = self._seeds.pop(0) if self._seeds else None
        changes = {}
        for node in self._nodes:
            if self._values.get(node, "add_noise") in ("disable", False):
                continue
            for name in filter(node.inputs.__contains__, SEEDS):
                seed = self._number(node, name)
                if seed is not None or isinstance(node.inputs[name], Link):
                    low, high = self._bounds((node.id, name), 0, MAX_SEED)
                    wanted = int(seed or 0) + 1 if given is None else given
                    changes[node.id, name] = wanted if low <= wanted <= high else low
        return changes

    def _numbers(self, names: re.Pattern[str]) -> dict[Input, float]:
        """The numeric inputs with such a name, except those that are computed at run time."""
        return {
            (node.id, name): number
            for node in self._nodes
            for name in filter(names.fullmatch, node.inputs)
            if (number := self._number(node, name)) is not None
        }

    def _number(self, node: Node, name: str) -> float | None:
        value = self._values.get(node, name)
        if isinstance(value, bool) or not isinstance(value, int | float):
            return None
        return value if abs(value) <= MAX_SEED else None

    def _kind(self, place: Input) -> object:
        return self._workflow.types.declared(self._graph.nodes[place[0]], place[1]).kind

    def _bounds(self, place: Input, low: Any, high: Any) -> tuple[Any, Any]:
        """Narrow these bounds to the server's, for this input and for the primitive behind it."""
        own = self._graph.nodes[place[0]], place[1]
        for node, name in (own, self._values.origin(*own)):
            stated = self._workflow.types.declared(node, name).options
            low, high = max(low, stated.get("min", low)), min(high, stated.get("max", high))
        return low, high

    def _bounded(self, place: Input, value: float) -> float:
        low, high = self._bounds(place, 0, float("inf"))
        return cast(float, min(max(value, low), high))

    def _apply(self, changes: Changes) -> None:
        """Set each value in the primitive behind it. If that is shared, replace the link."""
        for place, value in changes.items():
            node = self._graph.nodes[place[0]]
            if self._values.get(node, place[1]) == value:
                continue
            source, name = self._values.origin(node, place[1])
            typed = not isinstance(source.inputs[name], Link)
            own = typed and all(changes.get(each) == value for each in self._readers(source, name))
            key, name = (source.id, name) if own else place
            for each in self._workflow.raw_names(key, name):
                inputs = self._workflow.nodes[key]["inputs"]
                self._first.setdefault((key, each), inputs[each])
                inputs[each] = value

    def _readers(self, source: Node, name: str) -> list[Input]:
        """The inputs that use a typed value, without the switches and relays on its way."""
        fed = {
            (node.id, each): link
            for node in self._nodes
            for each, link in node.links().items()
            if self._values.origin(node, each) == (source, name)
        }
        on_the_way = {link.node for link in fed.values()}
        return [place for place in fed if place[0] not in on_the_way]


def _with_term(text: str, term: str) -> str:
    terms = [each.strip() for each in text.lower().split(",")]
    return text if term.lower() in terms else ", ".join(filter(None, [text.rstrip(", \n"), term]))


def emphasized(text: str, subject: str) -> str:
    """The text with more weight on the first place that names the subject."""
    words = r"\s+".join(map(re.escape, _ARTICLE.sub("", subject).split()))
    weighed = rf"\((?:(?:an?|the|some)\s+)?{words}:(\d+\.?\d*)\)"
    if found := re.search(weighed, text, re.IGNORECASE):
        weight = max(min(float(found[1]) + 0.2, MOST_WEIGHT), float(found[1]))
        return f"{text[: found.start(1)]}{round(weight, 2):g}{text[found.end(1) :]}"
    # Not in a tag or a file's name, such as <lora:fox:0.8>.
    alone = rf"(?<![\w:<_/-]){words}(?![\w>_-]|\.\w)"
    return re.sub(alone, rf"(\g<0>:{FIRST_WEIGHT})", text, count=1, flags=re.IGNORECASE)
