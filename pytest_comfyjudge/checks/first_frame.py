"""`keep="first_frame"`: a clip starts on its reference, and then moves."""

from typing import TYPE_CHECKING, Any

from ..core.case import Picture
from ..core.errors import JudgeError
from ..core.opinion import Advice
from ..core.sample import Sample
from .reference import KeepCheck

if TYPE_CHECKING:
    from .reference.grids import Grid

LEAST_AGREEMENT = 0.7
"""Of the edges. A video model's VAE and the codec soften the first frame a little."""
NEARER, NEARER_LEVELS = 2.0, 1.5
"""A frame that is nearer the reference by this factor and this margin is the true start."""
LEAST_MOTION = 10.0
"""In levels of 255, at the spot that changes most. Grain and a codec's noise stay below it."""
_CONNECT = "check that the image reaches the model's start_image input, at full strength"


class FirstFrame(KeepCheck):
    """The clip's first frame is the reference, and later frames differ from it."""

    name = "first_frame"
    whole_clip = True

    def find_fault(
        self, sample: Sample, reference: Picture, details: dict[str, Any]
    ) -> Advice | None:
        import numpy as np
        from PIL import Image

        from ..inputs.pixels import to_frame
        from .reference import layout

        if len({each.digest for each in sample.case.references}) > 1:
            raise JudgeError("keep=first_frame takes one picture as the reference, not a clip")
        if sample.case.frame_count == 1:
            suggestion = "save the frames as one clip, or wrap a batch of them in Video(...)"
            return Advice(
                "wrong_length", "it is a still, not a clip", suggestion, seed_can_help=False
            )

        frames = (to_frame(frame, take=True).image for frame in sample.case.all_frames())
        first, wanted = layout.line_up(next(frames), reference.pixels())
        if difference := layout.other_picture(first, wanted, LEAST_AGREEMENT, details):
            reason = f"its first frame is not its reference: {difference}"
            return Advice("wrong_start", reason, _CONNECT)

        start, target = np.asarray(first, np.float32), np.asarray(wanted, np.float32)
        distances, motion, opening = [_change(start, target).mean()], 0.0, [start]
        for frame in frames:
            levels = np.asarray(frame.resize(first.size, Image.Resampling.LANCZOS), np.float32)
            opening = [*opening, levels][:3]
            distances.append(_change(levels, target).mean())
            motion = max(motion, float(_change(levels, start).max()))
        details["motion"] = round(motion, 1)
        if distances[0] > NEARER * min(distances) + NEARER_LEVELS:
            reason = (
                f"it reaches its reference only at frame {np.argmin(distances) + 1}, which is off "
                f"by {min(distances):.1f} levels of 255; frame 1 is off by {distances[0]:.1f}"
            )
            return Advice(
                "wrong_start", reason, f"{_CONNECT}, and that nothing reorders the frames"
            )
        if jump := _jump(opening):
            return Advice("wrong_start", f"only its first frame is its reference: {jump}", _CONNECT)
        if motion >= LEAST_MOTION:
            return None
        reason = (
            f"it never leaves its first frame: no spot changes by more than {motion:.1f} levels "
            f"of 255, and motion needs {LEAST_MOTION:g}"
        )
        return Advice("frozen", reason, "describe the motion in the prompt, or change the seed")


def _jump(opening: "list[Grid]") -> str | None:
    """Describe a cut straight after the first frame, where the screen does not look for one."""
    import numpy as np
    from PIL import Image

    from .reference import layout
    from .screen.clip_changes import CUT_LEVELS, CUT_RATIO

    if len(opening) < 3:
        return None
    first, second, third = (Image.fromarray(each.astype(np.uint8)) for each in opening)
    step = layout.colour_difference(first, second)
    limit = max(CUT_LEVELS, CUT_RATIO * layout.colour_difference(second, third))
    if step <= limit or layout.edge_agreement(first, second).correlation > layout.CLEAR_AGREEMENT:
        return None
    return f"frame 2 is another picture, off by {step:.0f} levels of 255; the limit is {limit:.0f}"


def _change(levels: "Grid", other: "Grid") -> "Grid":
    """How much each spot differs, apart from grain and a change of exposure."""

    from .reference.grids import local

    ours, theirs = (each - each.mean(axis=(0, 1)) for each in (levels, other))
    gain = (theirs.std() + 1) / (ours.std() + 1)
    change: Grid = abs(local(ours * gain - theirs, 1, "mean")).max(axis=2)
    return change
