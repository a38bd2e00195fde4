"""The client behind the `comfyui` fixture: it follows the run's settings and the running test."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest

from ..comfyui.client import ComfyUI
from ..comfyui.errors import in_one_line
from ..comfyui.pass_rate import SeedPlan
from ..comfyui.workflow import GraphOrPath, Workflow
from ..core.errors import BadImage, CouldNotJudge, WorkflowError
from ..core.verdict import Verdict
from ..panel import Panel
from ..pipeline.jobs import Job
from ..settings.table import COMFYUI, OPTIONS, Settings
from .recorder import Recorder

MOST_EXPLAINED = 3


class SessionClient(ComfyUI):
    _HOW_TO_NAME_ONE = "pass --judge-server=HOST:PORT, or set COMFYJUDGE_SERVER"

    def __init__(self, recorder: Recorder, section: str) -> None:
        self._recorder, self._section = recorder, section

    def assert_good_workflow(
        self,
        graph_or_path: GraphOrPath,
        inputs: Mapping[str, object] | None = None,
        *,
        prompt: str | None = None,
        **keywords: Any,
    ) -> list[Verdict]:
        """Run it with each of `seeds`, and fail unless `pass_rate` of them are good.

        Returns a verdict for each seed.
        """
        __tracebackhide__ = True
        settings, panel = self._settings().with_keywords(keywords), Panel(run=self._recorder)
        judging = {n: value for n, value in keywords.items() if OPTIONS[n].topic != COMFYUI}
        try:
            plan = SeedPlan(Workflow(graph_or_path, self._folder()), settings)
        except WorkflowError as error:
            raise error.with_traceback(None) from None
        verdicts: list[Verdict] = []
        failures: dict[int | None, BadImage | CouldNotJudge] = {}
        for seed in plan.seeds:
            name = None if seed is None else f"seed {seed}"
            try:
                outputs = self._run(graph_or_path, inputs, prompt, seed, settings)
                verdicts.append(panel.assert_good_image(outputs, name=name, **judging))
            except WorkflowError as error:
                failed = Job.failed(name or plan.name, in_one_line(error))
                panel.each(failed, name=failed.name, **judging)
                raise
            except (BadImage, CouldNotJudge) as error:
                failures[seed] = error
                verdicts += [] if error.verdict is None else [error.verdict]
        self._conclude(plan, verdicts, failures)
        return verdicts

    def _conclude(
        self,
        plan: SeedPlan,
        verdicts: list[Verdict],
        failures: Mapping[int | None, BadImage | CouldNotJudge],
    ) -> None:
        __tracebackhide__ = True
        unjudged = [seed for seed, error in failures.items() if isinstance(error, CouldNotJudge)]
        # Under report_only a bad seed raises nothing, and is still no good one.
        bad = [
            seed
            for seed, verdict in zip(plan.seeds, verdicts, strict=True)
            if seed not in unjudged and (seed in failures or not verdict)
        ]
        summary = plan.summary(bad, unjudged)
        if unjudged or (failures and not plan.met(bad)):
            shown = [failures[seed] for seed in (*unjudged, *bad) if seed in failures]
            texts = [str(error) for error in shown[:MOST_EXPLAINED]]
            lines = [summary, *texts] if len(plan.seeds) > 1 else texts
            raise type(shown[0])("\n".join(lines), shown[0].verdict)
        if plan.asked and isinstance(item := self._recorder.owner.node, pytest.Item):
            item.add_report_section(self._recorder.phase, self._section, summary)

    def _settings(self) -> Settings:
        return self._recorder.settings()

    def _folder(self) -> Path | None:
        if (node := self._recorder.owner.node) is None:
            return None
        return node.path if node.path.is_dir() else node.path.parent

    def _worker(self) -> int:
        name = getattr(self._recorder.config, "workerinput", {}).get("workerid", "")
        return int("".join(filter(str.isdecimal, name)) or 0)
