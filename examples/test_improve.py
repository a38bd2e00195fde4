"""Two ways to get a good image out of an unreliable generator."""

import pytest
from comfyui_client import text_to_image
from gallery import LEOPARD


def improved(options, verdict):
    """The next try's options. An agent would hand `verdict.reasons` to a language model here."""
    changes = {"seed": options["seed"] + 1}
    if any(word in reason for reason in verdict.reasons for word in ("noise", "blur", "aesthetic")):
        changes["steps"] = max(25, options["steps"] + 10)
    if defects := verdict.details["llm"].get("defects"):
        changes["negative"] = ", ".join(defect["description"] for defect in defects)
    return options | changes


def test_retry(judge, comfyui):
    options = {"seed": 0, "steps": 1}  # Far too few steps, so that there is something to improve.
    for attempt in range(1, 4):
        images = comfyui.run(text_to_image(LEOPARD, **options))
        verdict = judge(images, LEOPARD, name=f"try {attempt}")
        if verdict or not verdict.ok:
            break
        options = improved(options, verdict)
    assert verdict, verdict.reasons


@pytest.mark.usefixtures("needs_clip")
def test_best_of_three(judge, comfyui):
    images = [comfyui.run(text_to_image(LEOPARD, steps=steps))[0] for steps in (1, 25, 2)]
    best = judge.rank(images, LEOPARD)[0]
    assert best, best.reasons
    assert best.image is images[1]
