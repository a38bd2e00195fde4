"""Just enough of a ComfyUI client to run a graph. Copy it: generating is not comfyjudge's job."""

import json
import os
import time
import uuid
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

CHECKPOINT = os.environ.get("COMFYUI_CHECKPOINT", "sd_xl_base_1.0.safetensors")


def text_to_image(prompt, *, seed=0, steps=25, negative="watermark, text"):
    """The skill under test, as a graph in ComfyUI's API format."""

    def node(kind, **inputs):
        return {"class_type": kind, "inputs": inputs}

    return {
        "1": node("CheckpointLoaderSimple", ckpt_name=CHECKPOINT),
        "2": node("CLIPTextEncode", text=prompt, clip=["1", 1]),
        "3": node("CLIPTextEncode", text=negative, clip=["1", 1]),
        "4": node("EmptyLatentImage", width=1024, height=1024, batch_size=1),
        "5": node(
            "KSampler",
            model=["1", 0],
            positive=["2", 0],
            negative=["3", 0],
            latent_image=["4", 0],
            seed=seed,
            steps=steps,
            cfg=7.0,
            sampler_name="euler",
            scheduler="normal",
            denoise=1.0,
        ),
        "6": node("VAEDecode", samples=["5", 0], vae=["1", 2]),
        # A new prefix each time: a graph that ComfyUI has cached whole succeeds with no outputs.
        "7": node("SaveImage", images=["6", 0], filename_prefix=f"test_{uuid.uuid4().hex[:8]}"),
    }


class ComfyUI:
    def __init__(self, address):
        self.url = address.rstrip("/") if "://" in address else f"http://{address}"
        self._opener = build_opener(ProxyHandler({}))

    def run(self, graph, timeout=600):
        """The bytes of each image that the graph saves."""
        job = json.loads(self._call("/prompt", json.dumps({"prompt": graph}).encode()))["prompt_id"]
        deadline = time.monotonic() + timeout
        while not (history := json.loads(self._call(f"/history/{job}"))):
            if time.monotonic() > deadline:
                raise TimeoutError(f"ComfyUI did not finish job {job} in {timeout} s")
            time.sleep(0.1)
        if history[job]["status"]["status_str"] != "success":
            raise RuntimeError(f"ComfyUI failed: {history[job]['status']}")
        return [
            self._call(f"/view?{urlencode(image)}")
            for output in history[job]["outputs"].values()
            for image in output.get("images", ())
        ]

    def _call(self, path, body=None):
        request = Request(self.url + path, body, {"Content-Type": "application/json"})
        with self._opener.open(request, timeout=60) as response:
            return response.read()
