"""A cheap sweep over seeds. One poor seed fails nothing; two fail the test.

A workflow file gets the same from --judge-pass-rate="3 of 4".
"""


def test_seeds(comfyui):
    comfyui.assert_good_workflow("test_leopard.workflow.json", pass_rate="3 of 4", skip_llm=True)
