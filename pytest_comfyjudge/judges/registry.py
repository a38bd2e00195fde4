"""The built-in judges. A new one is a file in this folder and a line here."""

from . import aesthetic, clip, critic, expect, lettering, match, quality, taste
from .contract import BaseJudge
from .reference.checks import Mask, Reference

BUILT_IN: dict[str, BaseJudge] = {
    judge.name: judge
    for judge in (
        aesthetic.Aesthetic(),
        clip.Clip(),
        critic.Critic(),
        quality.Quality(),
        match.Match(),
        taste.Taste(),
        expect.Expect(),
        Reference(),
        Mask(),
        lettering.Text(),
    )
}
