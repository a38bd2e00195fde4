from pathlib import Path

import pytest

from pytest_comfyjudge.settings.kinds import MODEL_SOURCE


def test_a_name_is_the_hubs_unless_it_is_a_folder(tmp_path):
    (tmp_path / "models/mine").mkdir(parents=True)
    assert MODEL_SOURCE.parse("owner/model-1.5", tmp_path) == "owner/model-1.5"
    for path in ("models/mine", "./owner/model", "model", "a/b/c", Path("owner/model")):
        assert MODEL_SOURCE.parse(path, tmp_path) == tmp_path / path
    with pytest.raises(ValueError, match="name on the model hub"):
        MODEL_SOURCE.parse(" ", tmp_path)
