"""Panels and records for tests that need no model."""

from pathlib import Path

import numpy as np
from PIL import Image

from pytest_comfyjudge import Panel
from pytest_comfyjudge.pipeline.jobs import find_jobs, plan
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
    """Each judge takes an answer, or a list of answers to give in turn. None is the real judge."""
    answers = {"aesthetic": aesthetic, "clip": clip, "llm": llm}
    answers = {name: answer for name, answer in answers.items() if answer is not None}
    judges = [ScriptedJudge(n, *(a if isinstance(a, list) else [a])) for n, a in answers.items()]
    return Panel([*judges, *extra], **settings)


def run_of(records, **settings):
    return Tally(list(records), Usage(), DEFAULTS.updated(settings))


def records_of(panel, images, prompt=None, name=None):
    """`images` may be a folder."""
    is_folder = isinstance(images, Path) and images.is_dir()
    jobs = find_jobs([images], prompt) if is_folder else plan(images, prompt, name)
    return list(panel.records(jobs, panel.settings))
