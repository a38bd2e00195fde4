"""The seed that a file's metadata gives."""

import json
from types import SimpleNamespace

import pytest

from pytest_comfyjudge.inputs.metadata import Metadata
from pytest_comfyjudge.metadata.embedded import file_origin


def graph(*nodes):
    return json.dumps({str(n): {"class_type": "Node", "inputs": x} for n, x in enumerate(nodes)})


@pytest.mark.parametrize(
    ("key", "text", "seed"),
    [
        ("prompt", graph({"seed": 0}), 0),
        ("prompt", graph({"noise_seed": 2**64 - 1}), 2**64 - 1),
        ("prompt", graph({"value": 7}, {"seed": ["0", 0]}), 7),
        ("prompt", graph({"seed": 7}, {"noise_seed": ["0", 0]}), 7),
        ("prompt", graph({"noise_seed": 7}, {"noise_seed": 0, "add_noise": "disable"}), 7),
        ("prompt", graph({"seed": 42}, {"seed": 7}), "7+42"),
        ("prompt", graph({"seed": -1}, {"seed": []}, {"seed": True}, {"seed": ["9", 0]}), None),
        ("parameters", "a fox\nSteps: 20, Seed: 7, Variation seed: 9, Size: 8x8", 7),
        ("parameters", "{a|b}, Seed: 3, fox\r\nSteps: 20, Sampler: Euler, Seed: 7\r\n", 7),
        ("parameters", '{"sui_image_params": {"seed": 7}}', 7),
        ("invokeai_metadata", '{"seed": 7}', 7),
        ("comment", "holiday", None),
    ],
)
def test_each_tools_seed(key, text, seed):
    metadata = Metadata({key: text}, "PNG", (8, 8), False)
    source = SimpleNamespace(metadata=lambda: metadata, location=lambda: None)
    assert file_origin({}, source).get("seed") == seed
