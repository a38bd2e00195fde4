"""Panels and records for tests that need no model."""

import numpy as np
from PIL import Image

from pytest_comfyjudge import Panel
from pytest_comfyjudge.pipeline.ledger import Usage
from pytest_comfyjudge.results.tally import Tally
from pytest_comfyjudge.settings.table import DEFAULTS
from pytest_comfyjudge.testing import ScriptedJudge


def picture(n=0, size=(48, 48)):
    """Smooth colours that pass the screen, different for each n."""
    y, x = np.mgrid[: size[1], : size[0]]
    channels = [x * 240 // size[0], y * 240 // size[1], np.full_like(x, n % 256)]
    return Image.fromarray(np.dstack(channels).astype("uint8"))


def animation(path, frames):
    frames[0].save(path, save_all=True, append_images=frames[1:], lossless=True)
    return path


def scripted(aesthetic="good", clip="good", llm="good", extra=(), **settings):
    """Each judge takes an answer, or a list of answers to give in turn."""
    answers = {"aesthetic": aesthetic, "clip": clip, "llm": llm}
    judges = [ScriptedJudge(n, *(a if isinstance(a, list) else [a])) for n, a in answers.items()]
    return Panel([*judges, *extra], **settings)


def run_of(records, **settings):
    return Tally(list(records), Usage(), DEFAULTS.updated(settings))
