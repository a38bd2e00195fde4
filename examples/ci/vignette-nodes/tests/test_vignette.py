from importlib.resources import files

TEMPLATES = files("comfyui_workflow_templates_media_image") / "templates"
LEOPARD = TEMPLATES / "image_chroma_text_to_image-1.webp"


def test_the_leopard_survives(comfyui, assert_good_image):
    darkened = comfyui.run("vignette.json", {"1.image": LEOPARD})
    assert_good_image(darkened, "a leopard lying in a jungle")
