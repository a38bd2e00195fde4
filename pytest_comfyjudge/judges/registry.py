"""The built-in judges. A new one is a file in this folder and a line here."""

import os

from ..settings import server
from ..settings.table import Settings
from . import aesthetic, clip, critic, expect, mask, match, quality, reference, text
from .contract import BaseJudge

BUILT_IN: dict[str, BaseJudge] = {
    judge.name: judge
    for judge in (
        aesthetic.Aesthetic(),
        clip.Clip(),
        critic.Critic(),
        quality.Quality(),
        match.Match(),
        expect.Expect(),
        reference.Reference(),
        mask.Mask(),
        text.Text(),
    )
}
DEFAULTS = Settings.declaring(
    [
        *(o for j in BUILT_IN.values() for o in (j.scale.threshold, *j.options) if o),
        *server.OPTIONS,
    ]
)
OPTIONS = DEFAULTS.options


def from_environment() -> Settings:
    return DEFAULTS.with_environment(os.environ)
