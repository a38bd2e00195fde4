"""The defects check, on a small SigLIP and networks that the tests make."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from accuracy import drawing, examples, fit_defects, sound, wrecks
from pytest_comfyjudge import BadImage, Panel
from pytest_comfyjudge.checks.defects import network
from pytest_comfyjudge.checks.defects.network import SHIPPED, Network, Reading
from pytest_comfyjudge.checks.defects.statistics import statistics
from pytest_comfyjudge.checks.defects.tiles import tile_measures
from pytest_comfyjudge.core.findings import DEFECTS, advice_on
from pytest_comfyjudge.judges.siglip_features import shown
from pytest_comfyjudge.models.siglip import Siglip
from pytest_comfyjudge.testing import ScriptedJudge
from tests.support.panels import animation
from tests.support.renders import scene

pytestmark = pytest.mark.usefixtures("real_defects")

FAULTS = fit_defects.FAULTS


def picture(seed=0, size=(240, 136)):
    return scene(np.random.default_rng(seed), size)


def tile_layers():
    """The shipped ones, which read no SigLIP."""
    with np.load(SHIPPED) as stored:
        return {name: stored[name] for name in stored if name.startswith(("tiles", "shuffled"))}


@pytest.fixture
def model(tiny_siglip):
    return Siglip.shared(tiny_siglip, "auto", None)


@pytest.fixture
def finding(model, tmp_path, monkeypatch):
    """Puts in a network that gives every picture these log odds: of any fault, and of each."""

    def install(broken, **faults):
        seen = fit_defects.look(model, iter([examples.Example(picture(), (), False)]))
        made = fit_defects.Trainable(32, seen.statistics.shape[1]).requires_grad_(False)
        made.output.weight.zero_()
        made.output.bias[:] = torch.tensor([broken, *(faults.get(each, -9) for each in FAULTS)])
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npz"
        fit_defects.save(made, seen, model.weights_hash(), path, **tile_layers())
        monkeypatch.setattr(network, "SHIPPED", path)

    return install


@pytest.fixture
def panel(tiny_siglip):
    """The default panel, with a critic, and every voter in favour."""
    judges = [ScriptedJudge(name, "good") for name in ("aesthetic", "clip", "llm")]
    return Panel(judges, siglip_model=tiny_siglip, allow=())


@pytest.fixture
def passes(monkeypatch):
    """Each call of SigLIP: the method, how many pictures it took, and whether fp32 was asked."""
    calls = []

    def spy(name, real):
        def embed(model, pixels, exact):
            calls.append((name, len(pixels), exact))
            return real(model, pixels, True)[0], exact

        monkeypatch.setattr(Siglip, name, embed)

    for name in ("embed_each", "embed_patches"):
        spy(name, getattr(Siglip, name))
    return calls


def test_a_fault_outweighs_every_vote_and_the_failure_says_what_to_try(panel, finding):
    finding(6, channels=4)
    with pytest.raises(BadImage, match=r"defects +bad +0\.0\d +needs 0\.50.*swapped") as failure:
        panel.assert_good_image(picture(), "a cat")
    assert "BGR" in str(failure.value)
    verdict = panel(picture(), "a cat")
    assert (verdict.checks, verdict.decided_by) == ({"defects": "bad"}, "defects")
    assert verdict.details["defects"]["fault"] == verdict.advice[0].problem == "channels"
    assert not verdict.advice[0].seed_can_help


def test_the_score_is_the_chance_of_being_sound_by_the_limit_of_the_fault(panel, finding):
    finding(1, burnt=4)
    assert panel(picture(), "a cat").details["defects"]["score_0_1"] == pytest.approx(0.223, 0.01)
    finding(1, channels=4)
    assert panel(picture(), "a cat").details["defects"]["score_0_1"] == pytest.approx(0.731, 0.01)


def test_every_fault_has_advice_and_can_be_allowed(panel):
    assert all(advice_on(fault, "").suggestion for fault in DEFECTS)
    assert {*panel.settings.updated({"allow": [*DEFECTS]}).allow} == {*DEFECTS}


@pytest.mark.parametrize(
    ("fault", "excusing", "other"),
    [
        ("burnt", "a deep fried meme", "deep fried chicken"),
        ("washed_out", "a faded photograph of jeans", "a photograph of faded jeans"),
        ("blur", "a bottle, out of focus", "a frosted glass perfume bottle"),
    ],
)
def test_a_fault_that_is_allowed_or_asked_for_passes(panel, finding, fault, excusing, other):
    finding(9, **{fault: 4})
    assert panel(picture(), excusing)
    assert not panel(picture(), other)
    assert panel(picture(), other, allow=fault)
    assert not panel(picture(), excusing, forbid=fault)


def test_a_wish_for_strong_colour_excuses_only_a_slight_burn(panel, finding):
    finding(1, burnt=4)
    assert panel(picture(), "a parrot, vibrant colours")
    assert not panel(picture(), "a vibrant parrot")
    finding(4, burnt=4)
    assert not panel(picture(), "a parrot, vibrant colours")


def test_allowing_one_fault_excuses_no_other(panel, finding):
    finding(9, noisy=4, stripes=3, grid=-2)
    assert panel(picture(), "a cat", allow="noisy").details["defects"]["fault"] == "stripes"
    assert panel(picture(), "a cat", allow="noisy,stripes")


@pytest.mark.parametrize("settings", [{"allow": "defects"}, {"panel": "screen"}])
def test_it_can_be_left_out_unloaded(panel, finding, passes, settings):
    finding(9, burnt=4)
    passes.clear()
    verdict = panel(picture(), "a cat", **settings)
    assert (bool(verdict), verdict.checks, passes) == (True, {}, [])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({}, "cannot read tiny-siglip; unset siglip_model"), ({"siglip_model": "no/such"}, "fetch")],
)
def test_without_its_model_the_rest_decide_and_it_says_why(panel, settings, cause):
    verdict = panel(picture(), "a cat", **settings)
    assert (bool(verdict), verdict.checks) == (True, {"defects": "failed"})
    assert cause in verdict.details["defects"]["error"]


def test_an_empty_picture_that_is_allowed_has_no_fault(panel, finding):
    finding(9, exposure=4)
    assert panel(Image.new("RGB", (200, 200)), "night", allow="blank")


def test_alone_it_needs_only_the_early_layers_and_the_cache_spares_those(
    panel, finding, passes, tmp_path
):
    finding(-5)
    passes.clear()
    for _ in range(2):
        assert all(panel.each([picture(0), picture(1)], "a cat", cache_dir=tmp_path / "cache"))
    assert passes == [("embed_patches", 2, False)]


def test_it_shares_the_pass_of_quality(panel, finding, passes, tiny_quality_head):
    finding(-5)
    passes.clear()
    verdict = panel(picture(), panel="quality", quality_head=tiny_quality_head)
    assert (verdict.checks, passes) == ({"defects": "good"}, [("embed_each", 1, False)])


def test_a_fast_result_near_the_limit_is_made_again_in_fp32(panel, finding, passes):
    finding(0.3, cast=4)
    passes.clear()
    panel(picture(), "a cat")
    assert [exact for *_, exact in passes] == [False, True]


def test_a_sprite_is_enlarged_without_smoothing_and_is_not_blocky(panel, finding):
    small = picture(size=(32, 24))
    np.testing.assert_array_equal(shown(small), np.asarray(small).repeat(16, 0).repeat(16, 1))
    finding(9, blocky=4)
    assert panel(small, "a mushroom")
    assert not panel(picture(), "a mushroom")
    assert panel(picture().quantize(16), "a mushroom", max_colors=16).checks["defects"] == "good"


def test_shuffled_tiles_are_scrambled_and_a_chessboard_is_not(panel, finding):
    finding(-9)
    whole = picture(size=(512, 512))
    shuffled = fit_defects._shuffled(whole, 8, np.random.default_rng(0))
    squares = (np.indices((8, 8)).sum(axis=0) % 2 * 255).astype("u1")
    board = Image.fromarray(squares).resize((512, 512), Image.Resampling.NEAREST)
    verdicts = panel.each([whole, board, shuffled], "a cat", allow="seams,dead,grid")
    assert [each.details["defects"].get("fault") for each in verdicts] == [None, None, "scrambled"]


def test_a_transparent_part_is_not_unfilled(panel, finding):
    finding(9, dead=4)
    cut = picture().convert("RGBA")
    cut.paste((0, 0, 0, 0), (0, 0, 60, 136))
    assert panel(cut, "a cat")
    assert not panel(picture(), "a cat")


@pytest.mark.parametrize(
    ("fault", "frames", "good"), [("blur", 1, True), ("blur", 2, False), ("stripes", 1, False)]
)
def test_a_clip_may_blur_in_passing(panel, finding, monkeypatch, tmp_path, fault, frames, good):
    finding(0)
    chances = iter([0.0] * (4 - frames) + [1.0] * frames)
    monkeypatch.setattr(Network, "read", lambda *_: Reading(next(chances), {fault: 1.0}, True))
    moving = [picture(size=(280, 136)).crop((8 * n, 0, 240 + 8 * n, 136)) for n in range(4)]
    assert bool(panel(animation(tmp_path / "clip.webp", moving), "a cat")) == good


@pytest.mark.parametrize("size", [(1, 1), (1, 300), (700, 31), (64, 64)])
@pytest.mark.parametrize("colour", ["black", "white", "red"])
def test_any_picture_has_finite_statistics(size, colour):
    image = Image.new("RGB", size, colour)
    assert np.isfinite([*statistics(image), *tile_measures(image)]).all()


def test_the_shipped_network_belongs_to_the_pinned_model_and_to_its_script():
    shipped = Network(SHIPPED)
    assert (shipped.model, shipped.faults) == (Siglip.repos[0].sha256, FAULTS)
    assert {kind.fault for kind in wrecks.FITTED} == {*DEFECTS}
    measured = statistics(picture())
    patches = np.random.default_rng(0).normal(size=(9, 768)).astype("f4")
    with np.load(SHIPPED) as stored:
        limits = [fit_defects.LIMITS.get(each, fit_defects.USUAL_LIMIT) for each in FAULTS]
        assert [*stored["limits"]] == limits
        twin = fit_defects.Trainable(768, len(measured)).eval()
        twin.load_state_dict({name: torch.tensor(stored[name]) for name in twin.state_dict()})
        scaled = torch.tensor((measured - stored["centre"]) / stored["spread"]).clamp(-6, 6)
    wanted = twin(torch.tensor(patches)[None], scaled[None])[0].detach()
    np.testing.assert_allclose(shipped.outputs(patches, measured), wanted, atol=1e-3)


def test_a_fitted_network_finds_its_fault_in_a_new_picture(panel, model, tmp_path, monkeypatch):
    def cast(image):
        return ImageOps.colorize(image.convert("L"), "black", "lime")

    kinds = (wrecks.KINDS["lost_channel"],)
    plain = [examples.Example(picture(seed), (), False) for seed in range(8)]
    green = [examples.Example(cast(each.image), kinds, False) for each in plain]
    seen = fit_defects.look(model, iter(plain + green))
    monkeypatch.setattr(network, "SHIPPED", tmp_path / "fitted.npz")
    fit_defects.save(
        fit_defects.fit(seen, 30), seen, model.weights_hash(), network.SHIPPED, **tile_layers()
    )
    verdicts = panel.each([picture(99), cast(picture(99))], "a cat")
    assert [each.details["defects"].get("fault") for each in verdicts] == [None, "cast"]


def test_every_wreck_and_sound_look_changes_a_picture_in_a_seeded_way(tmp_path):
    image = picture(size=(256, 200))
    for kind in wrecks.KINDS.values():
        first, again = (kind.apply(image, 0.5, np.random.default_rng(1)) for _ in range(2))
        assert first.mode == "RGB", kind.name
        assert image != first == again, kind.name
    rng = np.random.default_rng(0)
    assert all(image != look(image, rng) for look in sound.LOOKS)
    drawings = *drawing.DRAWINGS, drawing.sheet, drawing.board
    assert {draw(lambda: image, rng).mode for draw in drawings} == {"RGB"}
    image.save(path := tmp_path / "source.png")
    assert examples.example([examples.Source(path)], 3) == examples.example(
        [examples.Source(path)], 3
    )


BAKER = "a photograph of a man kneading dough on a floured wooden counter"
SPRITE = "pixel art red mushroom, 16-bit game sprite, transparent background"


@pytest.mark.live
@pytest.mark.parametrize(
    ("name", "prompt", "fault"),
    [
        ("unnamed/control.jpg", BAKER, None),
        ("unnamed/swapped_channels.jpg", BAKER, "channels"),
        ("unnamed/negative.jpg", BAKER, "inverted"),
        ("unnamed/cast.jpg", BAKER, "cast"),
        ("unnamed/posterised.jpg", BAKER, "posterised"),
        ("unnamed/stripes.jpg", BAKER, "stripes"),
        ("unnamed/sprite.png", SPRITE, None),
        ("unnamed/sprite32.png", SPRITE, None),
        ("unnamed/icon_white.png", "white home icon, transparent background", None),
        ("unnamed/bricks.jpg", "seamless tileable red brick wall texture", None),
        ("reported/burnt.jpg", "deep fried chicken", "burnt"),
        ("reported/pop_art.jpg", "a photograph of a swordswoman", "posterised"),
        ("reported/pop_art.jpg", "a pop art poster of a swordswoman", None),
        ("reported/washed_out.jpg", "faded jeans", "washed_out"),
        ("reported/washed_out.jpg", "a faded photograph of a cat", None),
        ("renders/samplers/ddpm-flower-1.webp", "a flower", "burnt"),
        ("renders/samplers/dpm_fast-parrot-1.webp", "a parrot", "noisy"),
        ("renders/sweeps/parrot-65910248395-cfg14.webp", "a parrot", "burnt"),
        ("renders/sweeps/parrot-65910248395-cfg4.webp", "a parrot", None),
        ("renders/sweeps/flower-65910248395-steps1.webp", "a flower", "unfinished"),
    ],
)
def test_real_faults_are_named_unless_they_were_asked_for(data, name, prompt, fault):
    verdict = Panel(panel="quality", allow=())(data / name, prompt)
    assert verdict.ok
    assert [each.problem for each in verdict.advice][:1] == [fault] * bool(fault)
