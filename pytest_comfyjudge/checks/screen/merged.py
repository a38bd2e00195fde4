"""A clip in which nothing moved, and which its encoder therefore saved as one still picture."""

from ...core.case import Case
from ...core.findings import Finding
from ...settings.table import Settings
from .screen import wished_findings


def merged_frames(case: Case, settings: Settings) -> list[Finding]:
    """The `frozen` finding, if the case has one frame and its origin says that more were made."""
    made = case.origin.get("frames_made")
    if not made or case.frame_count > 1:
        return []
    if "frozen" in wished_findings(case.prompt) - {*settings.forbid}:
        return []
    message = f"the animation is frozen: its graph made {made} frames, and all show one picture"
    return [Finding("frozen", message)]
