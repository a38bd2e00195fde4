"""A node pack of one node. Like most, it can be imported only inside ComfyUI."""

import torch
from comfy import model_management


class Vignette:
    CATEGORY = "image/postprocessing"
    FUNCTION = "darken"
    RETURN_TYPES = ("IMAGE",)

    @classmethod
    def INPUT_TYPES(cls):
        strength = ("FLOAT", {"default": 0.3, "min": 0.0, "max": 10.0, "step": 0.05})
        return {"required": {"images": ("IMAGE",), "strength": strength}}

    def darken(self, images, strength):
        y, x = (torch.linspace(-1, 1, side) for side in images.shape[1:3])
        light = (1 - strength * (y[:, None] ** 2 + x**2) / 2).clamp(0, 1)
        darkened = images * light[..., None].to(images.device)
        return (darkened.to(model_management.intermediate_device()),)


NODE_CLASS_MAPPINGS = {"Vignette": Vignette}
