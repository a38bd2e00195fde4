"""One ComfyUI of `comfyui_dir` for a whole pytest run. xdist's workers use the controller's."""

import json
import threading
from typing import Any

import pytest

from ..comfyui import hosting
from ..comfyui.hosting import Hosting, Servers
from ..comfyui.installs import Launch
from ..core.errors import WorkflowError
from .node_pack import PACK

_SERVERS = pytest.StashKey[Servers]()
_CHANNEL = "comfyjudge_hosting"


def pytest_configure(config: pytest.Config) -> None:
    run: Hosting
    if channel := getattr(config, "workerinput", {}).pop(_CHANNEL, None):
        run = _ControllersServers(channel)
    else:
        run = config.stash[_SERVERS] = Servers(config.stash.get(PACK, None))
        config.add_cleanup(run.stop)
    hosting.runs.append(run)
    config.add_cleanup(lambda: hosting.runs.remove(run))


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    # A worker on another machine cannot reach our loopback, and starts its own.
    if not node.gateway.spec.popen or node.gateway.spec.via:
        return
    channel = node.workerinput[_CHANNEL] = node.gateway.newchannel()

    def answer(question: str) -> None:
        launch, timeout = json.loads(question)
        try:
            reply = {"ready": node.config.stash[_SERVERS].ready(Launch(*launch), timeout)}
        except Exception as error:  # Whatever it is, the worker must not be left waiting.
            reply = {"error": str(error)}
        if not channel.isclosed():
            channel.send(json.dumps(reply))

    # execnet's own thread must stay free to hear that the worker has gone.
    channel.setcallback(lambda asked: threading.Thread(target=answer, args=[asked]).start())


class _ControllersServers:
    def __init__(self, channel: Any) -> None:
        self._channel, self._asking = channel, threading.Lock()

    def ready(self, launch: Launch, timeout: float) -> tuple[str, str]:
        with self._asking:
            self._channel.send(json.dumps([launch, timeout]))
            reply = json.loads(self._channel.receive())
        if "error" in reply:
            raise WorkflowError(reply["error"])
        return reply["ready"][0], reply["ready"][1]
