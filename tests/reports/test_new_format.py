"""A report format is one new file."""

import subprocess
import sys

from tests.support.panels import picture

TAP = """
from ...settings.kinds import REPORT
from ...settings.option import Option
from ...settings.table import RESULTS
from . import Format

class Tap(Format):
    name, title, comment = "tap", "TAP file", "# {}"
    tap = Option(None, REPORT, RESULTS, "write a TAP file", scope="run")

    def render(self, tally):
        lines = ["not ok" if record.failing else "ok" for record in tally.records]
        return "\\n".join([f"1..{len(lines)}", *lines])
"""
RUN = """
import pathlib, pytest
from pytest_comfyjudge.reports import formats
formats.__path__.append("formats")
from pytest_comfyjudge.cli import main
check = ["check", "a.png", "--panel=screen", "--tap=command.tap"]
assert (main(check), main(check)) == (0, 0)
assert pytest.main(["--judge-panel=screen", "--judge-tap=pytest.tap", "test_a.py"]) == 0
"""


def test_it_gets_its_flags_and_the_rule_on_replacing(tmp_path):
    (tmp_path / "formats").mkdir()
    (tmp_path / "formats/tap.py").write_text(TAP)
    (tmp_path / "test_a.py").write_text("def test_a(judge): judge('a.png')")
    picture().save(tmp_path / "a.png")
    subprocess.run([sys.executable, "-c", RUN], cwd=tmp_path, check=True)
    for name in ("command.tap", "pytest.tap"):
        assert (tmp_path / name).read_text().startswith("1..1\nok\n\n# comfyjudge-result-")
