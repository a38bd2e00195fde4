"""Real ComfyUI outputs, from its makers' MIT-licensed comfyui-workflow-templates-media-image.

The descriptions are model-labelled from the pictures, and are not the prompts that made them.
"""

from importlib.resources import files

FOLDER = files("comfyui_workflow_templates_media_image") / "templates"

LEOPARD = "a leopard lying in a lush green jungle under a blue sky"
OUTPUTS = {
    LEOPARD: FOLDER / "image_chroma_text_to_image-1.webp",
    "a cat wearing a golden crown on a red velvet throne": FOLDER / "image_omnigen2_t2i-1.webp",
    "an oil painting of a woman reading at a table by a sunlit window": (
        FOLDER / "sdxl_simple_example-1.webp"
    ),
    "an astronaut in a white spacesuit among colourful nebula clouds": (
        FOLDER / "sdxl_refiner_prompt_example-1.webp"
    ),
}
