"""Fit the network of the `defects` check to seeded wrecks of licensed and drawn pictures.

At full size it takes about four core-hours and 11 GB of temporary disk. It draws with the DejaVu,
Liberation, Noto CJK and Noto Color Emoji fonts, and reads every comfyui-workflow-templates-media-*
package that is installed. The shipped file had image, api, other, assets-01 and assets-02.
"""

import pkgutil
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from sklearn.neural_network import MLPClassifier
from torch import Tensor, nn
from torch.nn import functional

from pytest_comfyjudge.checks.defects.network import PATCH_RANGE, SHIPPED, STATISTIC_RANGE
from pytest_comfyjudge.checks.defects.statistics import statistics
from pytest_comfyjudge.checks.defects.tiles import COUNTS, tile_measures
from pytest_comfyjudge.core.findings import DEFECTS
from pytest_comfyjudge.models.siglip import Siglip

from . import drawing, sound
from .data import read_rated
from .examples import Example, Source, example, may_choose_on
from .tally import parser
from .wrecks import FITTED, delivered
from .wrecks.tools import pick

FAULTS = sorted(DEFECTS)
EXAMPLES = 73_500
STEP = PATCH_RANGE / 127
"""Patches are stored in a byte each."""

# Chosen by leaving a third of the kinds out, on wrecks of the showcase's choosing half.
PATCH_UNITS, STATISTIC_UNITS, HIDDEN_UNITS = 384, 128, 512
EPOCHS, BATCH, LEARNING_RATE, WEIGHT_DECAY = 7, 512, 2e-3, 3.0
SOUND_WEIGHT, NAMING_WEIGHT = 2.0, 0.3
# The log odds above which a picture is bad. Chosen on the choosing half, and on real renders.
USUAL_LIMIT = 0.25
LIMITS = {
    **dict.fromkeys(("channels", "scrambled", "warped"), 2.0),
    **dict.fromkeys(("inverted", "seams"), 1.25),
    **dict.fromkeys(("stripes", "washed_out"), 1.0),
    **dict.fromkeys(("exposure", "oversharpened"), 0.75),
    "noisy": 0.5,
    "burnt": -0.25,
}
TILES_LIMIT = 1.5
LIKE_TILES = (
    *(drawing.page, drawing.page, drawing.poster, drawing.collage),
    *(drawing.sprite, drawing.texture, drawing.material, drawing.board),
)


class Seen(NamedTuple):
    patches: NDArray[np.int8]
    """[examples, patches, width], in units of `STEP`."""
    statistics: NDArray[np.float32]
    faults: NDArray[np.float32]
    """[examples, faults]: 1 for each fault that an example was given."""


class Trainable(nn.Module):
    """`Network.outputs` in torch, with the dropout and noise of fitting."""

    def __init__(self, width: int, statistics: int) -> None:
        super().__init__()
        self.patch, self.mix = nn.Linear(width, PATCH_UNITS), nn.Linear(PATCH_UNITS, PATCH_UNITS)
        self.statistics = nn.Linear(statistics, STATISTIC_UNITS)
        self.hidden = nn.Linear(STATISTIC_UNITS + 2 * PATCH_UNITS, HIDDEN_UNITS)
        self.output = nn.Linear(HIDDEN_UNITS, 1 + len(FAULTS))

    def forward(self, patches: Tensor, scaled: Tensor) -> Tensor:
        each = self.patch(functional.dropout(patches, 0.3, self.training)).relu()
        each = each + self.mix(each).relu()
        pixels = self.statistics(scaled + 0.1 * self.training * torch.randn_like(scaled)).relu()
        whole = torch.cat([pixels, 2 * each.mean(dim=1), each.amax(dim=1) / 2], dim=1)
        hidden = self.hidden(functional.dropout(whole, 0.15, self.training)).relu()
        return self.output(functional.dropout(hidden, 0.15, self.training))


def main(arguments: Sequence[str] | None = None) -> None:
    made = parser(__doc__)
    made.add_argument("flux", type=Path, help="a clone of andygock/FLUX-Style-CheatSheet")
    made.add_argument("--out", type=Path, default=SHIPPED, help="default: the shipped network")
    made.add_argument("--examples", type=int, default=EXAMPLES)
    made.add_argument("--leave-out", type=int, choices=range(3), help="a third of the kinds")
    options = made.parse_args(arguments)
    left_out = {*FITTED[options.leave_out :: 3]} if options.leave_out is not None else set()
    pictures = sources(options.data, options.flux)
    stream = (example(pictures, seed) for seed in range(options.examples))
    wanted = (each for each in stream if each.is_clear and left_out.isdisjoint(each.kinds))
    model = Siglip.shared(None, "auto", None)
    seen = look(model, wanted)
    tiles = fit_tiles(pictures, options.examples // 49)
    save(fit(seen), seen, model.weights_hash(), options.out, **tiles)


def sources(data: Path, flux: Path) -> list[Source]:
    """The sound pictures whose licences allow fitting, weighted towards today's generators."""
    packages = (each.name for each in pkgutil.iter_modules())
    media = (Path(str(files(name))) for name in packages if "workflow_templates_media" in name)
    stills = [
        *(flux / "img" / "types").glob("*.webp"),
        *(path for folder in media for path in folder.glob("templates/*.webp")),
        *(data / "rated" / "subjects").glob("*.jpg"),
    ]
    agiqa, tifa = (read_rated(data / "rated" / name) for name in ("agiqa", "tifa"))
    good = (each for each in agiqa if each.modern and (each.quality or 0) >= 2.8)
    gallery = sorted((data / "showcase").glob("gpt-4o-*.webp"))
    return [
        *(Source(path, 3, grid=True) for path in sorted(flux.glob("img/flux/*.webp"))[::2]),
        *(Source(path, 3) for path in sorted(stills)),
        *(Source(each.path, 1.3) for each in good if not each.held_out),
        *(Source(each.path, 1.5) for each in tifa if not each.held_out),
        *(Source(path, 10) for path in gallery if may_choose_on(path)),
    ]


def look(model: Siglip, examples: Iterator[Example]) -> Seen:
    measured, faults = [], []
    with tempfile.TemporaryFile() as file:
        while batch := list(islice(examples, 32)):
            found, _ = model.embed_patches([model.prepare(each.image) for each in batch], False)
            file.write((np.array(found) / STEP).round().clip(-127, 127).astype("i1").tobytes())
            measured += [statistics(each.image) for each in batch]
            faults += [np.isin(FAULTS, [kind.fault for kind in each.kinds]) for each in batch]
        file.flush()
        patches = np.memmap(file, np.int8, "r", shape=(len(faults), *found[0].shape))
    return Seen(patches, np.array(measured), np.array(faults, np.float32))


def fit(seen: Seen, epochs: int = EPOCHS) -> Trainable:
    torch.manual_seed(0)
    centre, spread = _scaling(seen)
    scaled = torch.tensor((seen.statistics - centre) / spread).clamp(
        -STATISTIC_RANGE, STATISTIC_RANGE
    )
    network, steps = Trainable(seen.patches.shape[2], len(centre)), max(1, len(scaled) // BATCH)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, epochs * steps, pct_start=0.15
    )
    loss_of = functional.binary_cross_entropy_with_logits
    for _ in range(epochs):
        for batch in torch.randperm(len(scaled)).tensor_split(steps):
            odds = network(torch.tensor(seen.patches[batch.numpy()]) * STEP, scaled[batch])
            faults = torch.tensor(seen.faults[batch.numpy()])
            broken = faults.amax(dim=1)
            finding = loss_of(odds[:, 0], broken, torch.where(broken > 0, 1, SOUND_WEIGHT))
            naming = (loss_of(odds[:, 1:], faults, reduction="none").sum(dim=1) * broken).mean()
            optimiser.zero_grad()
            (finding + NAMING_WEIGHT * naming).backward()
            optimiser.step()
            schedule.step()
    return network.eval()


def fit_tiles(pictures: Sequence[Source], count: int) -> dict[str, NDArray[np.floating]]:
    """The two layers that tell shuffled tiles from pictures, sheets, sprites and bricks."""
    measures = []
    for seed in range(count):
        rng = np.random.default_rng(seed)
        image = pick(rng, *pictures).open(rng)
        few = [image, *(pick(rng, *pictures).open(rng) for _ in range(2 * (seed % 4 == 0)))]
        natural = sound.framed(image, rng)
        draw = drawing.sheet if seed % 4 == 0 else pick(rng, *LIKE_TILES)
        drawn = draw(partial(pick, rng, *few), rng)
        source = drawn if draw in (drawing.page, drawing.poster) else natural
        shuffled = _shuffled(source, pick(rng, 4, 4, 6, 8, *COUNTS), rng)
        measures += [tile_measures(delivered(each, rng)) for each in (natural, drawn, shuffled)]
    made = MLPClassifier((32,), alpha=0.03, learning_rate_init=0.005, max_iter=600, random_state=0)
    made.fit(measures, [False, False, True] * count)
    return {
        "tiles.weight": made.coefs_[0].T,
        "tiles.bias": made.intercepts_[0],
        "shuffled.weight": made.coefs_[1].T,
        "shuffled.bias": made.intercepts_[1] - TILES_LIMIT,
    }


def _shuffled(image: Image.Image, count: int, rng: np.random.Generator) -> Image.Image:
    width, height, result = image.width // count, image.height // count, image.copy()
    corners = [(x * width, y * height) for x, y in np.ndindex(count, count)]
    for corner, (left, top) in zip(corners, rng.permutation(corners), strict=True):
        result.paste(image.crop((left, top, left + width, top + height)), corner)
    return result


def save(network: Trainable, seen: Seen, model: str, path: Path, **tiles: NDArray) -> None:
    layers = {name: each.half().numpy() for name, each in network.state_dict().items()} | tiles
    limits = np.array([LIMITS.get(fault, USUAL_LIMIT) for fault in FAULTS], np.float32)
    centre, spread = _scaling(seen)
    np.savez_compressed(
        path, model=model, faults=FAULTS, limits=limits, centre=centre, spread=spread, **layers
    )


def _scaling(seen: Seen) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    return seen.statistics.mean(axis=0), seen.statistics.std(axis=0) + 1e-3


if __name__ == "__main__":
    main()
