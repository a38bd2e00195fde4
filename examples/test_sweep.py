"""A cheap sweep over seeds. One poor seed fails nothing; too many fail the run:

pytest examples/test_sweep.py --judge-fail-under=75
"""

import pytest
from comfyui_client import text_to_image
from gallery import LEOPARD


@pytest.mark.judge(skip_llm=True)
def test_seeds(judge, comfyui):
    images = [comfyui.run(text_to_image(LEOPARD, seed=seed)) for seed in range(4)]
    verdicts = judge.each(images, LEOPARD, name="seed")
    assert all(verdict.ok for verdict in verdicts), "good or bad, each one must be judged"
