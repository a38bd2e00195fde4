"""The panels, images and prompts that the benchmarks run on."""

import functools
import itertools
from importlib.resources import files
from pathlib import Path

from PIL import Image

CLIP, LOCAL = ("aesthetic", "clip"), ("quality", "match")
PANELS = {
    "clip": ({"panel": "aesthetic,clip"}, CLIP),
    "local": ({"panel": "local"}, LOCAL),
    "default": ({"skip_llm": True}, CLIP + LOCAL),
}
"""The settings of each, and the judges that must vote."""
SUBJECTS = ("a lion", "a red fox", "an old fisherman", "a white horse", "a robot")
PLACES = ("on rocks", "in a forest", "beside a lake", "in a busy street", "on a wooden bridge")
PROMPTS = [
    f"{subject} standing {place} at sunset, highly detailed"
    for place, subject in itertools.product(PLACES, SUBJECTS)
]


def prompt(path: Path) -> str:
    return PROMPTS[int(path.stem) % len(PROMPTS)]


def images(work: Path, count: int, side: int = 1024) -> Path:
    """A folder of distinct PNGs: the pictures of ComfyUI's workflow templates, resized."""
    folder = work / f"images-{count}x{side}"
    folder.mkdir(parents=True, exist_ok=True)
    for number, still in zip(range(count), itertools.cycle(_stills())):
        path = folder / f"{number:04}.png"
        if not path.exists():
            image = Image.open(still).convert("RGB").resize((side, side))
            image.putpixel((0, 0), (*divmod(number, 256), 0))
            image.save(path, compress_level=1)
    return folder


@functools.cache
def _stills() -> list[Path]:
    folder = Path(str(files("comfyui_workflow_templates_media_image"))) / "templates"
    paths = sorted(folder.glob("image_*-1.webp"))
    return [path for path in paths if not Image.open(path).is_animated]
