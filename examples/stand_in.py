"""A loopback server with three of ComfyUI's routes. It generates nothing, and serves the gallery.

The seed shifts the framing a little, and fewer than four steps give noise.
"""

import contextlib
import io
import json
import random
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from gallery import OUTPUTS
from PIL import Image


def render(graph):
    sampler = next(node["inputs"] for node in graph.values() if node["class_type"] == "KSampler")
    chance = random.Random(sampler["seed"])
    if sampler["steps"] < 4:
        image = Image.frombytes("RGB", (256, 256), chance.randbytes(3 * 256 * 256))
    else:
        with Image.open(OUTPUTS[graph[sampler["positive"][0]]["inputs"]["text"]]) as whole:
            x, y = chance.randrange(16), chance.randrange(16)
            image = whole.crop((x, y, x + whole.width - 16, y + whole.height - 16))
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        job = uuid.uuid4().hex
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.files[f"{job}.png"] = render(request["prompt"])
        self.reply({"prompt_id": job})

    def do_GET(self):
        url = urlsplit(self.path)
        job = url.path.removeprefix("/history/")
        if url.path == "/view":
            self.reply(self.server.files[parse_qs(url.query)["filename"][0]])
        else:
            outputs = {
                "7": {"images": [{"filename": f"{job}.png", "subfolder": "", "type": "output"}]}
            }
            self.reply({job: {"outputs": outputs, "status": {"status_str": "success"}}})

    def reply(self, content):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def stand_in_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()
