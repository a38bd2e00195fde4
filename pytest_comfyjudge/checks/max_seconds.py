"""The max_seconds check: how long a workflow ran, without its wait in the server's queue."""

from ..core.errors import JudgeError
from ..core.opinion import Advice, Opinion
from ..core.sample import Sample
from ..judges.contract import Batch, Check
from ..settings.kinds import number
from ..settings.option import Option
from ..settings.table import CHECKS

_SUGGESTION = (
    "use fewer steps or a smaller size; if this job had to load its models, time a second one"
)


class MaxSeconds(Check):
    """The workflow that made the image ran for at most this long."""

    name = "max_seconds"
    whole_clip = True
    max_seconds = Option[float | None](
        None, number(0.001, 604_800), CHECKS, "the longest that a workflow may run, queue aside"
    )

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        origin, limit = sample.case.origin, batch.settings[self.max_seconds] or 0
        if (seconds := origin.get("seconds")) is None:
            raise JudgeError("this image has no run time; only the output of a workflow has one")
        details = {"seconds": seconds, "limit": limit}
        if seconds > limit:
            reason = f"the workflow ran for {seconds:g} s, and the limit is {limit:g} s"
            return Opinion.bad(Advice("slow", reason, _SUGGESTION, seed_can_help=False), **details)
        if origin.get("cached"):
            raise JudgeError(
                f"ComfyUI answered from its cache, so {seconds:g} s is not the workflow's run time;"
                " give max_seconds to the call that runs it, or to the test's judge marker"
            )
        return Opinion("good", details=details)
