import numpy as np
import pytest

from pytest_comfyjudge import SettingError
from pytest_comfyjudge.comfyui.seeds import SeedResults
from pytest_comfyjudge.comfyui_graph.workflow import Workflow
from pytest_comfyjudge.settings.table import DEFAULTS
from tests.support.fake_comfyui import text_to_image


@pytest.mark.parametrize(
    ("seeds", "pass_rate", "expected", "needed"),
    [
        (None, None, [None], 1),
        (None, "50%", [None], 1),
        (3, None, range(3), 3),
        (" 3 ", "1", range(3), 3),
        ("42,", None, [42], 1),
        ([42], None, [42], 1),
        ("3, 7 100 - 102", "3/5", [3, 7, 100, 101, 102], 3),
        (np.arange(5, 7), 0.5, [5, 6], 1),
        (None, "7 of 8", range(8), 7),
        (16, "7 out of 8", range(16), 14),
        (4, "7 of 8", range(4), 4),
        (100, 0.07, range(100), 7),  # In floating point, 0.07 * 100 is above 7.
        (8, "87.5 %", range(8), 7),
    ],
)
def test_the_seeds_and_how_many_must_be_good(seeds, pass_rate, expected, needed):
    settings = DEFAULTS.updated({"seeds": seeds, "pass_rate": pass_rate})
    plan = SeedResults(Workflow(text_to_image()), settings)
    assert (plan.seeds, plan.needed) == (tuple(expected), needed)


@pytest.mark.parametrize(
    "given",
    [
        *({"seeds": v} for v in (0, 1001, 10**30, -1, 2.5, True, "", "1,1", "5-3", "a", [2**64])),
        {"seeds": f"0-{2**64 - 1}"},
        *(
            {"pass_rate": v}
            for v in ("0 of 8", "9 of 8", "1 of 0", 0, 7, 90, "101%", "most", "nan")
        ),
    ],
    ids=str,
)
def test_a_bad_or_ambiguous_value_is_refused(given):
    with pytest.raises(SettingError, match=r"must be a (count|share)"):
        DEFAULTS.updated(given)
