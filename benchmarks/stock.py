"""Each model as a careful user would run it on stock open_clip and transformers.

An image is encoded once for each model, and all questions go in one batch. Our screen, the small
heads and the guard band are left out. `probe.py` runs these.
"""

import os

import torch
from PIL import Image
from probe import questions

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Stock:
    dtype = torch.float32


class StockClip(Stock):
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
        pixels = self.preprocess(image)[None].to(DEVICE, self.dtype)
        vector = self.model.encode_image(pixels, normalize=True)
        text = self.model.encode_text(self.tokenizer([prompt]).to(DEVICE), normalize=True)
        return (vector @ text.T)[0].tolist()


class StockSiglip(Stock):
    """The layers that `quality` reads and the cosines that `match` blends in, from one pass."""

    def __init__(self):
        from transformers import AutoProcessor, SiglipModel

        self.processor = AutoProcessor.from_pretrained(os.environ["BENCH_SIGLIP"])
        self.model = SiglipModel.from_pretrained(os.environ["BENCH_SIGLIP"]).to(DEVICE)

    def __call__(self, image, prompt):
        padded = {
            "padding": "max_length",
            "max_length": 64,
            "truncation": True,
            "return_tensors": "pt",
        }
        inputs = self.processor(images=image, text=[prompt], **padded)
        output = self.model(**inputs.to(DEVICE, self.dtype), output_hidden_states=True)
        return (output.image_embeds @ output.text_embeds.T)[0].tolist()


class StockMatch(Stock):
    """The log odds of yes to each question, without image splitting."""

    def __init__(self):
        from transformers import AutoModelForImageTextToText, AutoProcessor

        folder = os.environ["BENCH_VLM"]
        self.processor = AutoProcessor.from_pretrained(folder, do_image_splitting=False)
        self.processor.tokenizer.padding_side = "left"
        model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
        self.model = model.to(DEVICE)
        self.yes, self.no = (self.processor.tokenizer.encode(word)[0] for word in (" Yes", " No"))

    def __call__(self, image, prompt):
        contents = [[{"type": "image"}, {"type": "text", "text": q}] for q in questions(prompt)]
        chats = [[{"role": "user", "content": content}] for content in contents]
        texts = self.processor.apply_chat_template(chats, add_generation_prompt=True)
        small = image.resize((512, 512), Image.Resampling.LANCZOS)
        inputs = self.processor(
            text=texts, images=[[small]] * len(texts), padding=True, return_tensors="pt"
        ).to(DEVICE, self.dtype)
        patches = self.model.model.vision_model(inputs.pixel_values[0]).last_hidden_state
        logits = self.model(
            input_ids=inputs.input_ids,
            attention_mask=inputs.attention_mask,
            image_hidden_states=self.model.model.connector(patches).repeat(len(texts), 1, 1),
            use_cache=False,
            logits_to_keep=1,
        ).logits[:, -1]
        return (logits[:, self.yes] - logits[:, self.no]).tolist()


def stock(work, fast):
    """With `fast`, the models run in the number type that we would use."""
    kinds = {"CLIP": [StockClip], "SigLIP": [StockSiglip], "SmolVLM": [StockMatch]}
    kinds |= {"clip": [StockClip], "local": [StockSiglip, StockMatch]}
    kinds["default"] = kinds["clip"] + kinds["local"]
    judges, dtype = [kind() for kind in kinds[work]], torch.float32
    if fast:
        from pytest_comfyjudge.models.hardware import fast_dtype

        dtype = fast_dtype(torch.device(DEVICE))
    for judge in judges:
        if dtype == torch.int8:
            # torch's own dynamic quantisation. It leaves the attention of open_clip in fp32.
            layers = {torch.nn.Linear}
            torch.ao.quantization.quantize_dynamic(judge.model, layers, inplace=True)
            for module in judge.model.modules():
                if hasattr(module, "c_fc"):
                    module.c_fc.int8_original_dtype = torch.float32  # open_clip asks for it.
        else:
            judge.model.to(dtype)
            judge.dtype = dtype

    @torch.inference_mode()
    def scores(path, prompt):
        image = Image.open(path).convert("RGB")
        return [score for judge in judges for score in judge(image, prompt)]

    return scores
