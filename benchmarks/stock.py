"""The peers: each panel as a careful user would write it on stock open_clip and transformers.

They run in fp32, encode an image once for each model, and ask all questions in one batch. They
leave out our screen and the small heads. This is a pytest plugin with a session fixture and, run
as a script, a loop over a folder.
"""

import os
import sys
from pathlib import Path

import pytest
import torch
from PIL import Image

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class StockClip:
    """The embedding that both scores rest on, and its cosine with the prompt."""

    def __init__(self):
        import open_clip

        name, weights = "ViT-L-14-quickgelu", os.environ["BENCH_CLIP"]
        model, self.preprocess = open_clip.create_model_from_pretrained(
            name, weights, device=DEVICE
        )
        self.model = model.eval()
        self.tokenizer = open_clip.get_tokenizer(name)

    def __call__(self, image, prompt):
        vector = self.model.encode_image(self.preprocess(image)[None].to(DEVICE), normalize=True)
        text = self.model.encode_text(self.tokenizer([prompt]).to(DEVICE), normalize=True)
        return (vector @ text.T)[0].tolist()


class StockSiglip:
    """The layers that `quality` reads and the cosines that `match` blends in, from one pass."""

    def __init__(self):
        from transformers import AutoProcessor, SiglipModel

        self.processor = AutoProcessor.from_pretrained(os.environ["BENCH_SIGLIP"])
        self.model = SiglipModel.from_pretrained(os.environ["BENCH_SIGLIP"]).to(DEVICE)

    def __call__(self, image, prompt):
        padded = {"padding": "max_length", "max_length": 64, "return_tensors": "pt"}
        inputs = self.processor(images=image, text=asked(prompt)[1], **padded)
        output = self.model(**inputs.to(DEVICE), output_hidden_states=True)
        return (output.image_embeds @ output.text_embeds.T)[0].tolist()


class StockMatch:
    """The log odds of yes to each of our questions, without image splitting."""

    def __init__(self):
        from transformers import AutoModelForImageTextToText, AutoProcessor

        folder = os.environ["BENCH_VLM"]
        self.processor = AutoProcessor.from_pretrained(folder, do_image_splitting=False)
        self.processor.tokenizer.padding_side = "left"
        model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
        self.model = model.to(DEVICE)
        self.yes, self.no = (self.processor.tokenizer.encode(word)[0] for word in (" Yes", " No"))

    def __call__(self, image, prompt):
        contents = [[{"type": "image"}, {"type": "text", "text": q}] for q in asked(prompt)[0]]
        chats = [[{"role": "user", "content": content}] for content in contents]
        texts = self.processor.apply_chat_template(chats, add_generation_prompt=True)
        small = image.resize((512, 512), Image.Resampling.LANCZOS)
        inputs = self.processor(
            text=texts, images=[[small]] * len(texts), padding=True, return_tensors="pt"
        ).to(DEVICE)
        patches = self.model.model.vision_model(inputs.pixel_values[0]).last_hidden_state
        logits = self.model(
            input_ids=inputs.input_ids,
            attention_mask=inputs.attention_mask,
            image_hidden_states=self.model.model.connector(patches).repeat(len(texts), 1, 1),
            use_cache=False,
            logits_to_keep=1,
        ).logits[:, -1]
        return (logits[:, self.yes] - logits[:, self.no]).tolist()


def asked(prompt):
    """The questions that `match` puts to SmolVLM, and the texts that it gives SigLIP."""
    from pytest_comfyjudge.judges.match.questions import questions
    from pytest_comfyjudge.prompts.request import read_request

    request = read_request(prompt)
    return questions(request), [request.whole]


def peer(panel):
    clip, local = [StockClip], [StockSiglip, StockMatch]
    judges = [kind() for kind in {"clip": clip, "local": local, "default": clip + local}[panel]]

    @torch.inference_mode()
    def scores(path, prompt):
        image = Image.open(path).convert("RGB")
        return [score for judge in judges for score in judge(image, prompt)]

    return scores


@pytest.fixture(scope="session")
def stock_judge():
    return peer(os.environ["BENCH_PANEL"])


if __name__ == "__main__":
    judge = peer(os.environ["BENCH_PANEL"])
    for path in sorted(Path(sys.argv[1]).iterdir()):
        print(path.name, judge(path, sys.argv[2]))
