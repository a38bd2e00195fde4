"""Judge, change what the verdict points at, and render again until the picture is good."""

WORKFLOW = "test_leopard.workflow.json"
TOO_FEW = {"Sampler.steps": 1}  # So that there is something to improve.


def test_a_workflow_finds_its_own_inputs(comfyui):
    found = comfyui.improve(WORKFLOW, TOO_FEW, tries=4)
    assert found, found.best.advice
    assert found.summary.startswith("bad as it stands")
    assert found.graph["5"]["inputs"]["steps"] > 1


def test_any_generator_can_follow_the_advice(judge, comfyui):
    inputs = TOO_FEW | {"Sampler.seed": 0}

    def generate(previous):
        problems = {advice.problem for advice in previous.advice} if previous is not None else ()
        if {"noise", "unfinished"}.intersection(problems):
            inputs["Sampler.steps"] += 20
        elif problems:
            inputs["Sampler.seed"] += 1
        return comfyui.run(WORKFLOW, inputs)

    found = judge.improve(generate, tries=4)
    assert found, found.best.advice
