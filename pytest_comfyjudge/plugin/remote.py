"""What an xdist worker gets from the controller. None of it needs a shared disk.

Everything travels as JSON text, because a value that execnet cannot send aborts the whole run.
"""

import json
import threading
from dataclasses import asdict
from typing import Any

import pytest

from ..pipeline.spending import Relay, awaits_answer, serve
from .options import Context, Layers

_CONTEXT, _CHANNEL = "comfyjudge", "comfyjudge_budget"


def send(node: Any, context: Context) -> None:
    """Give a worker the run's settings, and a channel to the one budget that holds the cap."""
    channel = node.gateway.newchannel()

    def receive(message: str) -> None:
        call = json.loads(message)
        answer = serve(context.budget, call)
        if awaits_answer(call):
            channel.send(json.dumps(answer))

    channel.setcallback(receive)
    node.workerinput[_CHANNEL] = channel
    node.workerinput[_CONTEXT] = json.dumps([asdict(context.layers), context.baseline])


def received(config: pytest.Config) -> Context | None:
    """None anywhere but on a worker."""
    given = getattr(config, "workerinput", {})
    if _CONTEXT not in given:
        return None
    layers, baseline = json.loads(given[_CONTEXT])
    channel, asking = given.pop(_CHANNEL), threading.Lock()

    def to_the_controller(call: list[Any]) -> Any:
        with asking:
            channel.send(json.dumps(call))
            return json.loads(channel.receive()) if awaits_answer(call) else None

    return Context(Layers(**layers), baseline, Relay(to_the_controller))
