"""The built-in judges. A new one is a file in this folder and a line here."""

from . import aesthetic, clip, critic, expect, lettering, match, taste
from .contract import BaseJudge
from .quality.rating import Quality
from .reference.checks import Mask, Reference

BUILT_IN: dict[str, BaseJudge] = {
    judge.name: judge
    for judge in (
        aesthetic.Aesthetic(),
        clip.Clip(),
        critic.Critic(),
        Quality(),
        match.Match(),
        taste.Taste(),
        expect.Expect(),
        Reference(),
        Mask(),
        lettering.Text(),
    )
}
