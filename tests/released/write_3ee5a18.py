"""How `files/3ee5a18` was written: PYTHONPATH=CHECKOUT python THIS_FILE FOLDER

The package and `tests` are then those of the checkout.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import project
import pytest

from pytest_comfyjudge.cli import main
from tests.support import suites

OUT = Path(sys.argv[1]).resolve()
WORK = Path(tempfile.gettempdir(), "project-3")
OUT.mkdir(parents=True)
(clip := WORK / "released-clip").mkdir(parents=True)
os.chdir(WORK)
sys.dont_write_bytecode = True
Path("tox.ini").write_text("[pytest]")
Path("pictures.py").write_text(suites.PICTURES)
Path("test_looks.py").write_text(project.LOOKS)
project.write_clip(clip)
project.write_sides(WORK)
shutil.copytree("old", "again")

assert pytest.main(["test_looks.py", "-p", "no:cacheprovider", "--judge-approve"]) == 0
shutil.copytree("approved", OUT / "approved")

main(["compare", "old", "new", "again", *project.command_options(clip), f"--json={OUT}/board.json"])

project.write_tastes(WORK)
assert (
    main(
        [
            "learn",
            "--like=liked",
            "--dislike=disliked",
            f"--out={OUT}/taste.npz",
            *project.SIGLIP[:1],
        ]
    )
    == 0
)
main(
    ["check", "old", "--panel=taste", f"--taste={OUT}/taste.npz", *project.SIGLIP, "--json=t.json"]
)
shutil.copy("t.json", OUT / "taste.json")
