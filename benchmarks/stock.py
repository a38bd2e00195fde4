"""The peer: both local judges as anyone would write them on stock open_clip.

It is a pytest plugin with a session fixture and, run as a script, one judge in its own process.
"""

import os
import sys

import open_clip
import pytest
import torch
from PIL import Image
from torch import nn


class StockJudge:
    def __init__(self):
        name = f"local-dir:{os.environ['COMFYJUDGE_CLIP_MODEL']}"
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        model, self.preprocess = open_clip.create_model_from_pretrained(name, device=self.device)
        self.model = model.eval()
        self.tokenizer = open_clip.get_tokenizer(name)
        head = nn.Module()
        head.layers = nn.Sequential(
            *(nn.Linear(768, 1024), nn.Dropout(), nn.Linear(1024, 128), nn.Dropout()),
            *(nn.Linear(128, 64), nn.Dropout(), nn.Linear(64, 16), nn.Linear(16, 1)),
        )
        head.load_state_dict(torch.load(os.environ["COMFYJUDGE_AESTHETIC_HEAD"], "cpu"))
        self.head = head.layers.to(self.device).eval()

    @torch.inference_mode()
    def __call__(self, path, prompt=None):
        """The aesthetic score and the cosine, from one image embedding."""
        with Image.open(path) as image:
            pixels = self.preprocess(image.convert("RGB"))[None].to(self.device)
        vector = self.model.encode_image(pixels, normalize=True)
        if prompt is None:
            return self.head(vector).item(), None
        text = self.model.encode_text(self.tokenizer([prompt]).to(self.device), normalize=True)
        return self.head(vector).item(), (vector @ text.T).item()


@pytest.fixture(scope="session")
def stock_judge():
    return StockJudge()


if __name__ == "__main__":
    print(StockJudge()(*sys.argv[1:]))
