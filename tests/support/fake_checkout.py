"""A folder that starts as ComfyUI's does, and passes each request on to a FakeComfyUI."""

import json

MAIN = """
import argparse, json, os, runpy, socket, sys, threading, traceback
from pathlib import Path

parser = argparse.ArgumentParser()
for flag in ("listen", "port", "output-directory", "input-directory", "extra-model-paths-config"):
    parser.add_argument(f"--{{flag}}")
given, _ = parser.parse_known_args()
with open({starts!r}, "a") as starts:
    inputs = os.listdir(given.input_directory)
    facts = {{"pid": os.getpid(), "argv": sys.argv, "inputs": inputs, **vars(given)}}
    print(json.dumps(facts), file=starts)
{before}
packs = [*Path(__file__).parent.glob("custom_nodes/*")]
if paths := given.extra_model_paths_config:
    for section in json.loads(Path(paths).read_text()).values():
        packs += Path(section["custom_nodes"]).iterdir()
for pack in packs:
    try:
        runpy.run_path(str(pack / "__init__.py"))
    except Exception as error:
        traceback.print_exc()
        print(f"Cannot import {{pack}} module for custom nodes: {{error}}")

def relay(source, target):
    try:
        while data := source.recv(65536):
            if b"RunsOutOfMemory" in data:
                print("its last words")
                os._exit(137)
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
    except OSError:
        pass

listening = socket.create_server((given.listen, int(given.port)))
while True:
    ends = listening.accept()[0], socket.create_connection(("127.0.0.1", {port}))
    for pair in (ends, ends[::-1]):
        threading.Thread(target=relay, args=pair, daemon=True).start()
"""


class FakeCheckout:
    def __init__(self, folder, server):
        self.path, self._server = folder / "ComfyUI", server
        self._starts = folder / "starts.jsonl"
        for name in ("custom_nodes", "input"):
            (self.path / name).mkdir(parents=True)
        self.first_run("")

    def first_run(self, code):
        """What it does before it listens."""
        port, starts = self._server.server_port, str(self._starts)
        (self.path / "main.py").write_text(MAIN.format(before=code, port=port, starts=starts))

    @property
    def starts(self):
        lines = self._starts.read_text().splitlines() if self._starts.exists() else []
        return [json.loads(line) for line in lines]
