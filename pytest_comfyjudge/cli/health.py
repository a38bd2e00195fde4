"""`comfyjudge fetch` and `comfyjudge doctor`."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

from ..core.errors import JudgeError
from ..core.text import one_line, redact
from ..models.clip.backbone import Backbone, get_backbone
from ..models.clip.head import get_head
from ..results.run import Line
from ..settings.table import Settings
from .console import Exit, show
from .sweep import default_cache_dir

State = tuple[bool, str]


def fetch(_: Namespace, settings: Settings) -> Exit:
    models = {}
    if not (settings.why_not_asked("aesthetic") and settings.why_not_asked("clip")):
        models["CLIP"] = _backbone(settings).fetch
    if not settings.why_not_asked("aesthetic"):
        models["head"] = get_head(settings.aesthetic_head).fetch
    ready = [_tell(name, partial(_fetched, get)) for name, get in models.items()]
    return Exit.GOOD if all(ready) else Exit.COULD_NOT_JUDGE


def doctor(_: Namespace, settings: Settings) -> Exit:
    ready = [_tell("screen", lambda: (True, "it needs no model"))]
    for judge, state in (("aesthetic", _aesthetic), ("clip", _clip), ("llm", _critic)):
        if why := settings.why_not_asked(judge):
            show([Line(f"{judge:<11}{'off':<11}{why}")])
        else:
            ready.append(_tell(judge, partial(state, settings)))
    cache = "off" if settings.no_cache else settings.cache_dir or default_cache_dir()
    show([Line(f"{'cache':<22}{one_line(str(cache))}")])
    return Exit.GOOD if all(ready) else Exit.COULD_NOT_JUDGE


def _tell(name: str, state: Callable[[], State]) -> bool:
    try:
        ready, text = state()
    except JudgeError as error:
        ready, text = False, str(error)
    word = "ready" if ready else "not ready"
    show([Line(f"{name:<11}{word:<11}{one_line(redact(text))}", "good" if ready else "bad")])
    return ready


def _fetched(get: Callable[[], object]) -> State:
    return True, str(get())


def _backbone(settings: Settings) -> Backbone:
    return get_backbone(settings.clip_model, settings.device, settings.venv_python)


def _clip(settings: Settings) -> State:
    return _backbone(settings).state()


def _aesthetic(settings: Settings) -> State:
    head = get_head(settings.aesthetic_head)
    ready, text = head.state(_backbone(settings))
    if not _clip(settings)[0]:
        return False, f"{text}; it also needs the CLIP model"
    head.check(_backbone(settings))
    return ready, text


def _critic(settings: Settings) -> State:
    from ..judges.critic.connection import connect

    with connect() as client:
        address = str(client.base_url).rstrip("/")
    if address.endswith("/v1"):
        return False, f"{address} ends in /v1, which the SDK adds itself; remove it"
    return True, f"{settings.model} at {address}; credentials are set, and were not tried"
