"""The peers: each panel as anyone would write it on stock open_clip or stock transformers.

This is a pytest plugin with a session fixture and, run as a script, a loop over a folder.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class StockClip:
    """The aesthetic score and the cosine, from one image embedding."""

    def __init__(self):
        import open_clip

        name, weights = "ViT-L-14-quickgelu", os.environ["BENCH_CLIP"]
        model, self.preprocess = open_clip.create_model_from_pretrained(
            name, weights, device=DEVICE
        )
        self.model = model.eval()
        self.tokenizer = open_clip.get_tokenizer(name)
        head = nn.Module()
        head.layers = nn.Sequential(
            *(nn.Linear(768, 1024), nn.Dropout(), nn.Linear(1024, 128), nn.Dropout()),
            *(nn.Linear(128, 64), nn.Dropout(), nn.Linear(64, 16), nn.Linear(16, 1)),
        )
        head.load_state_dict(torch.load(os.environ["COMFYJUDGE_AESTHETIC_HEAD"], "cpu"))
        self.head = head.layers.to(DEVICE).eval()

    @torch.inference_mode()
    def __call__(self, path, prompt):
        pixels = self.preprocess(Image.open(path).convert("RGB"))[None].to(DEVICE)
        vector = self.model.encode_image(pixels, normalize=True)
        text = self.model.encode_text(self.tokenizer([prompt]).to(DEVICE), normalize=True)
        return self.head(vector).item(), (vector @ text.T).item()


class StockSiglip:
    """The quality head's outputs, and the cosine that `match` blends in, from one pass."""

    def __init__(self):
        from transformers import AutoProcessor, SiglipModel

        from pytest_comfyjudge.judges.quality.head import SHIPPED

        folder = os.environ["BENCH_SIGLIP"]
        self.processor = AutoProcessor.from_pretrained(folder)
        self.model = SiglipModel.from_pretrained(folder).to(DEVICE)
        self.head = dict(np.load(SHIPPED))

    @torch.inference_mode()
    def __call__(self, path, prompt):
        image = Image.open(path).convert("RGB")
        inputs = self.processor(image, [prompt], padding="max_length", return_tensors="pt")
        output = self.model(**inputs.to(DEVICE), output_hidden_states=True)
        layers = torch.cat(output.vision_model_output.hidden_states[:-1]).mean(dim=1)
        rows = torch.cat([layers, output.image_embeds]).cpu().numpy()
        scores = (self.head["weights"] * rows).sum(axis=(1, 2)) + self.head["bias"]
        return *scores, (output.image_embeds @ output.text_embeds.T).item()


class StockMatch:
    """The log odds of yes to each of our questions: a pass for each, without image splitting."""

    def __init__(self):
        from transformers import AutoModelForImageTextToText, AutoProcessor

        folder = os.environ["BENCH_VLM"]
        self.processor = AutoProcessor.from_pretrained(folder, do_image_splitting=False)
        model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
        self.model = model.to(DEVICE)
        self.yes, self.no = (self.processor.tokenizer.encode(word)[0] for word in (" Yes", " No"))

    @torch.inference_mode()
    def __call__(self, path, prompt):
        image, odds = Image.open(path).convert("RGB"), []
        for question in questions(prompt):
            content = [{"type": "image"}, {"type": "text", "text": question}]
            text = self.processor.apply_chat_template(
                [{"role": "user", "content": content}], add_generation_prompt=True
            )
            inputs = self.processor(text=text, images=[image], return_tensors="pt").to(DEVICE)
            logits = self.model(**inputs, logits_to_keep=1).logits[0, -1]
            odds.append((logits[self.yes] - logits[self.no]).item())
        return odds


def questions(prompt):
    from pytest_comfyjudge.judges.match import parts, questions

    return questions.questions(parts.content(prompt))


def peer(panel):
    kinds = {"default": [StockClip], "local": [StockSiglip, StockMatch]}[panel]
    judges = [kind() for kind in kinds]
    return lambda path, prompt: [score for judge in judges for score in judge(path, prompt)]


@pytest.fixture(scope="session")
def stock_judge():
    return peer(os.environ["BENCH_PANEL"])


if __name__ == "__main__":
    judge = peer(os.environ["BENCH_PANEL"])
    for path in sorted(Path(sys.argv[1]).iterdir()):
        print(path.name, judge(path, sys.argv[2]))
