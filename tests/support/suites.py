"""Small pytest suites: serial, with -n 2, or on a socket worker.

They run in this process, which has its imports already. One that counts its imports, ends its
process or starts a fork server gets a new interpreter, and so does `suite.run(..., child=True)`.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from unittest import mock
from xml.etree import ElementTree

import pytest

PICTURES = '''
import numpy as np
from PIL import Image

def picture(n=0):
    """Smooth colours that pass the screen, different for each n."""
    y, x = np.mgrid[:48, :48]
    return Image.fromarray(np.dstack([x * 5, y * 5, x * 0 + n % 256]).astype("uint8"))

def black():
    return Image.new("RGB", (48, 48))
'''

# The prompt scripts the judges, so that no order of tests or workers changes an answer:
# "7.5 bad failed" is an aesthetic score of 7.5, a bad from clip and a critic that raises.
PUPPETS = """
import os
from pytest_comfyjudge import Opinion

class Puppet:
    def __init__(self, name, place):
        self.name, self.place = name, place

    def judge(self, image, prompt):
        words = os.environ.get("SCRIPT", prompt or "good").split()
        word = words[self.place] if len(words) >= 3 else words[0]
        if word == "failed":
            raise RuntimeError("out of order")
        if word in ("good", "bad"):
            return Opinion(word, 8.0 if word == "good" else 3.0, [f"{self.name} says {word}"])
        return Opinion("good" if float(word) >= 6 else "bad", float(word))

def pytest_comfyjudge_judges():
    return [Puppet(name, place) for place, name in enumerate(["aesthetic", "clip", "llm"])]
"""

HEADER = """
import os
import pytest
from pictures import black, picture
from pytest_comfyjudge import BadImage
from pytest_comfyjudge import CouldNotJudge
from pytest_comfyjudge import assert_good_image
"""

NEEDS_A_CHILD = re.compile(r"sys\.modules|KeyboardInterrupt|os\._exit|os\.kill|forkserver")

SOCKET_SERVER = """
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver
socketserver.execmodel = get_execmodel("main_thread_only")
listening = socketserver.bind_and_listen("127.0.0.1:0", socketserver.execmodel)
print("\\nPORT", listening.getsockname()[1], flush=True)
socketserver.startserver(listening, loop=False)
"""


class Suite:
    def __init__(self, pytester, remote_folder):
        self.pytester, self.path, self._remote = pytester, pytester.path, remote_folder
        self.mode = "serial"
        pytester.makepyfile(pictures=PICTURES)
        pytester.makeconftest(PUPPETS)
        pytester.makeini("[pytest]")

    def real_judges(self):
        (self.path / "conftest.py").unlink()

    def write(self, source, name="test_it"):
        # Bytecode is matched by size and by the second, so it could outlive a quick rewrite.
        shutil.rmtree((self.path / name).parent / "__pycache__", ignore_errors=True)
        self.pytester.makepyfile(**{name: HEADER + textwrap.dedent(source)})

    def run(self, *arguments, child=False):
        arguments = ("--judge-json=results.json", "--junitxml=junit.xml", *arguments)
        if self.mode == "socket":
            return self._run_on_socket(arguments)
        workers = ("-n", "2") if self.mode == "xdist" else ()
        sources = (path.read_text("utf-8") for path in self.path.glob("*.py"))
        if child or any(map(NEEDS_A_CHILD.search, sources)):
            return self.pytester.runpytest_subprocess(*arguments, *workers, timeout=300)
        with mock.patch("tempfile.tempdir", None):  # The test may have set TMPDIR.
            return self.pytester.runpytest_inprocess(*arguments, *workers)

    def _run_on_socket(self, arguments):
        shutil.copytree(self.path, self._remote, dirs_exist_ok=True, ignore=_only_sources)
        # The worker has the tests, and none of the controller's variables or files.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("COMFYJUDGE_")}
        with subprocess.Popen(
            [sys.executable, "-c", SOCKET_SERVER],
            cwd=self._remote,
            env=environment,
            stdout=subprocess.PIPE,
            text=True,
        ) as server:
            try:
                port = next(line for line in server.stdout if line.startswith("PORT")).split()[1]
                worker = ("-d", f"--tx=socket=127.0.0.1:{port}//chdir={self._remote}")
                # execnet leaves its socket open, which would warn in some later test.
                return self.pytester.runpytest_subprocess(*arguments, *worker, timeout=300)
            finally:
                server.kill()

    @property
    def json(self):
        return json.loads((self.path / "results.json").read_text())

    @property
    def rows(self):
        """Each result as (test name, verdict)."""
        return [(r["test"].split("::")[-1], r["verdict"]) for r in self.json["results"]]

    @property
    def xml(self):
        return ElementTree.parse(self.path / "junit.xml").getroot().find("testsuite")


def _only_sources(_, names):
    return [name for name in names if not name.endswith((".py", ".ini"))]


def properties(element):
    return {p.get("name"): p.get("value") for p in element.findall("properties/property")}


def section(result):
    """The lines of the plugin's part of the terminal output."""
    start = next(i for i, line in enumerate(result.outlines) if re.match("=+ comfyjudge =", line))
    return result.outlines[start + 1 : -1]


def prose(result):
    """That part with its line wrapping undone."""
    return " ".join(" ".join(section(result)).split())


@pytest.fixture
def suite(pytester, tmp_path, monkeypatch, warm_workers):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("CI", raising=False)  # It makes pytest repeat whole failure messages.
    return Suite(pytester, tmp_path / "remote")


@pytest.fixture(params=["serial", "xdist"])
def spread(suite, request):
    suite.mode = request.param
    return suite


@pytest.fixture(params=["serial", "xdist", "socket"])
def anywhere(suite, request):
    suite.mode = request.param
    return suite
