"""Changes in a clip that come suddenly and stay: a cut, and a bright overlay up to the end.

Both are read from the whole clip at SIDE x SIDE pixels, as [frames, rows, columns, channels].
"""

from itertools import product, starmap

import numpy as np
from PIL import Image

from .views import Levels, Mask, Pixels, Views

SIDE = 32
# A generator smears a cut over up to this many steps. Anything slower is a dissolve.
LONGEST_CUT = 3
# A cut changes the picture by this many levels, and this many times more than motion nearby does.
CUT_LEVELS = 20.0
CUT_RATIO = 2.5
# Pictures show one subject if their shapes correlate this well, or they share this much colour.
SAME_SHAPES = 0.65
SAME_COLOURS = 0.65
# A picture with less contrast than this is a moment of a fade, and has no subject.
LEAST_CONTRAST = 8.0

# In how many steps an overlay may appear.
OVERLAY_STEPS = (1, 2, 3, 5, 8, 12)
# An overlay takes a pixel this share of the way to white, and at least to this level.
OPACITY = 0.4
BRIGHT = 150
LEAST_AREA = 0.04


def miniature(views: Views) -> Levels:
    """The frame as this module reads it."""
    coarse = Image.fromarray(views.coarse.transpose(1, 2, 0).round().astype(np.uint8))
    return np.asarray(coarse.resize((SIDE, SIDE), Image.Resampling.BOX))


def find_cut(frames: Levels) -> int | None:
    """The first frame of a shot with other shapes and other colours than the shot before it."""
    for gap in range(1, LONGEST_CUT + 1):
        changes = np.array([_change(a, b) for a, b in zip(frames, frames[gap:], strict=False)])
        for last in np.flatnonzero(changes > CUT_LEVELS).tolist():
            # The same span just before and just after. A lone odd frame is flicker, and no cut.
            before, after = changes[: max(last - gap + 1, 0)][-3:], changes[last + gap :][:3]
            if not (len(before) and len(after)):
                continue
            motion = (before.max() + after.max()) / 2
            # A burst of light is gone again a few frames later.
            old, new = frames[max(last - 6, 0) : last + 1], frames[last + gap :][:10]
            pairs = product((old[-1], old[0]), (new[0], new[-1]))
            sudden = changes[last] > CUT_RATIO * motion and _is_mix(frames[last : last + gap + 1])
            if sudden and all(starmap(_unrelated, pairs)):
                return int(last + 1)
    return None


def find_overlay(frames: Levels) -> tuple[int, float] | None:
    """The frame from which something bright lies over the clip to its end, and the share it hides.

    A thing that moves in lights up one pixel after another. An overlay lights all of its pixels
    together, and they stay lit.
    """
    light = frames.max(-1)
    dimmest_from = np.minimum.accumulate(light[::-1])[::-1]
    for start, steps in product(range(2, len(frames)), OVERLAY_STEPS):
        if start + steps + 1 >= len(frames):
            continue
        before = light[max(start - 4, 0) : start].max(0).astype(np.float32)
        rise = dimmest_from[start + steps - 1] - before
        covered = (rise > np.maximum(OPACITY * (255 - before), 40)) & (before + rise > BRIGHT)
        if covered.mean() < LEAST_AREA:
            continue
        onset = light[start - 1 : start + steps].astype(np.float32)
        progress = (onset[:, covered] - onset[0, covered]) / np.ptp(onset[:, covered], axis=0)
        low, middle, high = np.percentile(progress, [20, 50, 80], axis=1)
        together = (high - low).max() < 0.3
        settled = abs(light[-1] - onset[-1])[covered].mean() < 12
        pair = frames[start - 1], frames[start + steps - 1]
        if together and settled and _lies_on_top(*pair, frames[-1], covered, steps):
            return start - 1 + int(np.argmax(middle > 0.15)), float(covered.mean())
    return None


def _lies_on_top(old: Levels, new: Levels, last: Levels, covered: Mask, steps: int) -> bool:
    """Whether the scene goes on around a patch, or under a veil that came too fast for a fade."""
    before, after, end = (each.max(-1).astype(np.float32) for each in (old, new, last))
    # A light that is switched on keeps the contrast of what it lights, and an overlay hides it.
    (variance, covariance), _ = np.cov(before[covered], after[covered])
    if covariance > (1 - OPACITY) * variance + 25:
        return False
    if after.std() < (1 - OPACITY) * before.std() and _shape_likeness(old, new) > SAME_SHAPES:
        return steps <= 3
    if covered.mean() > 0.7:
        return False
    motion, change = (np.median(abs(each - after)[~covered]) for each in (end, before))
    # Where something moves, about as much turns dark as turns bright.
    return bool(change < 4 + 1.5 * motion and (before - after > 40).sum() < 0.4 * covered.sum())


def _change(a: Levels, b: Levels) -> float:
    return float(abs(a.astype(np.int16) - b).mean())


def _is_mix(frames: Levels) -> bool:
    """Whether the frames between the first and the last are blends of those two, and not motion."""
    steps = (frames[1:].astype(np.float32) - frames[0]).reshape(len(frames) - 1, -1)
    whole = steps[-1]
    residuals = steps - np.outer(steps @ whole / (whole @ whole), whole)
    return bool(np.linalg.norm(residuals, axis=1).max() < 0.3 * np.linalg.norm(whole))


def _unrelated(a: Levels, b: Levels) -> bool:
    if min(a.mean(-1).std(), b.mean(-1).std()) < LEAST_CONTRAST:
        return False
    shared_colour = np.minimum(_palette(a), _palette(b)).sum()
    return bool(shared_colour < SAME_COLOURS and _shape_likeness(a, b) < SAME_SHAPES)


def _shape_likeness(first: Levels, second: Levels) -> float:
    """The best correlation of two pictures in grey, allowing for a small move of the camera."""
    a, b = first.mean(-1), second.mean(-1)
    middle = a[3:-3, 3:-3].ravel()
    moved = [b[y : y + SIDE - 6, x : x + SIDE - 6].ravel() for y, x in product(range(7), repeat=2)]
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.corrcoef(middle, moved)[0, 1:]).max())


def _palette(frame: Levels) -> Pixels:
    """The share of each of 6x6x6 colours. A pixel is shared between the colours nearest to it."""
    nearness = np.maximum(1 - abs(frame.reshape(-1, 3, 1) / 51 - np.arange(6)), 0)
    return np.asarray(np.einsum("pr,pg,pb->rgb", *nearness.swapaxes(0, 1)) / SIDE**2)
