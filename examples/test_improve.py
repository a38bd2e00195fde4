"""Two ways to get a good image out of an unreliable generator."""

WORKFLOW = "test_leopard.workflow.json"


def improved(inputs, verdict):
    """The next try's inputs. An agent would hand `verdict.reasons` to a language model here."""
    changes = {}
    said = " ".join(verdict.reasons)
    if any(word in said for word in ("noise", "blur", "aesthetic", "quality")):
        changes["Sampler.steps"] = max(25, inputs["Sampler.steps"] + 10)
    if defects := verdict.details["llm"].get("defects"):
        changes["Negative.text"] = ", ".join(defect["description"] for defect in defects)
    return inputs | changes


def test_retry(judge, comfyui):
    inputs = {"Sampler.steps": 1}  # Far too few, so that there is something to improve.
    for attempt in range(1, 4):
        verdict = judge(comfyui.run(WORKFLOW, inputs, seed=attempt), name=f"try {attempt}")
        if verdict or not verdict.ok:
            break
        inputs = improved(inputs, verdict)
    assert verdict, verdict.reasons


def test_best_of_three(judge, comfyui):
    images = [comfyui.run(WORKFLOW, {"Sampler.steps": steps})[0] for steps in (1, 25, 2)]
    best = judge.rank(images, name="steps")[0]
    assert best, best.reasons
    assert best.image is images[1]
