"""What an xdist worker gets from the controller. None of it needs a shared disk.

Everything travels as JSON text, because a value that execnet cannot send aborts the whole run.
"""

import json
import threading
from dataclasses import asdict
from typing import Any

import pytest

from .options import Context, Layers

_CONTEXT, _CHANNEL = "comfyjudge", "comfyjudge_budget"


def send(node: Any, context: Context) -> None:
    """Give a worker the run's settings, and a channel to the one budget that holds the cap."""
    channel = node.gateway.newchannel()

    def serve(message: str) -> None:
        method, *arguments = json.loads(message)
        answer = getattr(context.budget, method)(*arguments)
        if method == "admit":
            channel.send(json.dumps(answer))

    channel.setcallback(serve)
    node.workerinput[_CHANNEL] = channel
    node.workerinput[_CONTEXT] = json.dumps([asdict(context.layers), context.baseline])


def received(config: pytest.Config) -> Context | None:
    """None anywhere but on a worker."""
    given = getattr(config, "workerinput", {})
    if _CONTEXT not in given:
        return None
    layers, baseline = json.loads(given[_CONTEXT])
    return Context(Layers(**layers), baseline, RemoteBudget(given.pop(_CHANNEL)))


class RemoteBudget:
    def __init__(self, channel: Any) -> None:
        self._channel = channel
        self._asking = threading.Lock()

    def admit(self, service: str, cap: int | None) -> str | None:
        with self._asking:
            self._channel.send(json.dumps(["admit", service, cap]))
            refusal: str | None = json.loads(self._channel.receive())
        return refusal

    def settle(self, service: str, fault: str | None, final: bool) -> None:
        self._channel.send(json.dumps(["settle", service, fault, final]))

    def add(self, counter: str, amount: int) -> None:
        self._channel.send(json.dumps(["add", counter, amount]))
