"""The client behind the `comfyui` fixture: it follows the running test and its worker.

It stands apart from the fixture, so that a run with no workflow imports no HTTP client.
"""

from pathlib import Path

import pytest

from ..comfyui.client import ComfyUI, Folder
from ..comfyui.downloads import Outputs
from ..comfyui.seeds import SeedResults
from ..pipeline.jobs import Job, plan
from .recorder import Recorder


class SessionClient(ComfyUI):
    _HOW_TO_NAME_ONE = (
        "pass --judge-server=HOST:PORT or --judge-comfyui-dir=DIR, or set COMFYJUDGE_SERVER"
    )

    def __init__(self, recorder: Recorder, section: str) -> None:
        super().__init__(run=recorder)
        self._recorder, self._section = recorder, section

    def _jobs(self, outputs: Outputs, seed: str | None, folder: Folder) -> list[Job]:
        """A row stands under its test's name, so its seed is enough to tell it by."""
        return super()._jobs(outputs, seed, folder) if folder else plan(outputs, None, seed)

    def _passed(self, results: SeedResults) -> None:
        if results.asked and isinstance(item := self._recorder.owner.node, pytest.Item):
            item.add_report_section(self._recorder.phase, self._section, results.summary)

    def _folder(self) -> Path | None:
        if (node := self._recorder.owner.node) is None:
            return None
        return node.path if node.path.is_dir() else node.path.parent

    def _worker(self) -> int:
        name = getattr(self._recorder.config, "workerinput", {}).get("workerid", "")
        return int("".join(filter(str.isdecimal, name)) or 0)
