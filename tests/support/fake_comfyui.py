"""A loopback server that answers as ComfyUI does, or as badly as asked.

Its nodes compute nothing, except that a picture is loaded, inverted and saved.
tests/comfyui/test_stand_in.py holds it to the exchanges recorded from a real server.
"""

import email.parser
import io
import json
import sys
import threading
import uuid
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import pytest
from PIL import Image, ImageOps

from .fake_api import raw, serving
from .panels import picture

SUFFIXES = {"SaveImage": "png", "PreviewImage": "png", "SaveVideo": "mp4", "SaveWEBM": "webm"}
KNOWN = {
    *SUFFIXES,
    *("LoadImage", "EmptyImage", "ImageInvert", "ImageScale", "RepeatImageBatch", "ImageAddNoise"),
    *("ImageToMask", "MaskToImage", "CreateVideo", "CheckpointLoaderSimple", "CLIPTextEncode"),
    *("EmptyLatentImage", "KSampler", "VAEDecode"),
}


def described(output_node=False, **inputs):
    """An entry of /object_info. Each input is a type, or a type with its options."""
    required = {name: [kind] if isinstance(kind, str) else kind for name, kind in inputs.items()}
    order = {"required": list(required)}
    return {"input": {"required": required}, "input_order": order, "output_node": output_node}


SEED = ["INT", {"default": 0, "min": 0, "max": 2**64 - 1, "control_after_generate": True}]
TYPES = {kind: described(kind in SUFFIXES) for kind in KNOWN} | {
    "SaveImage": described(True, images="IMAGE", filename_prefix=["STRING", {}]),
    "LoadImage": described(image=[["example.png"], {"image_upload": True}]),
    "KSampler": described(
        seed=SEED,
        steps=["INT", {"default": 20, "min": 1, "max": 10000}],
        cfg=["FLOAT", {"default": 8.0, "min": 0.0, "max": 100.0}],
    ),
}


def node(kind, title=None, **inputs):
    return {"class_type": kind, "inputs": inputs} | ({"_meta": {"title": title}} if title else {})


def text_to_image(prompt="a fox", seed=1, batch=1):
    """The negative comes first, so that taking the first text is wrong."""
    return {
        "1": node("CheckpointLoaderSimple", "Model", ckpt_name="model.safetensors"),
        "2": node("CLIPTextEncode", "Negative", text="blurry", clip=["1", 1]),
        "3": node("CLIPTextEncode", "Positive", text=prompt, clip=["1", 1]),
        "4": node("EmptyLatentImage", width=48, height=48, batch_size=batch),
        "5": node(
            "KSampler",
            "Sampler",
            model=["1", 0],
            positive=["3", 0],
            negative=["2", 0],
            latent_image=["4", 0],
            seed=seed,
            steps=20,
        ),
        "6": node("VAEDecode", samples=["5", 0], vae=["1", 2]),
        "7": node("SaveImage", "Final", images=["6", 0], filename_prefix="out"),
    }


def png(image):
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


class Request(NamedTuple):
    method: str
    route: str
    query: dict
    headers: object
    body: object


class _NodeFailed(Exception):
    pass


class FakeComfyUI(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.lock, self.closing = threading.RLock(), threading.Event()
        self.requests, self.files, self.history = [], {}, {}
        self.running, self.pending, self.interrupted = [], [], []
        self.polls = 0
        """How many looks at the queue a job runs for."""
        self.old = False
        """Whether it picks its own ids, and stops any job when it is interrupted."""
        self.base = ""
        self.faults = {}
        """By route, an answer of fake_api's to give instead, or a list of them to use up."""
        self.rewrite = lambda history: None
        self.draw = picture
        """From a seed to a picture."""
        self.types = dict(TYPES)
        """Its /object_info. An output node that a test adds here lists no file."""
        self.replacements = None
        """Its /node_replacements, a route that 0.3.64 does not have."""
        self._jobs, self._cache, self._counters = {}, {}, Counter()
        self._numbers = iter(range(10**6))

    def sent(self, route):
        return [r.body for r in self.requests if (r.method, r.route) == ("POST", route)]

    @property
    def graphs(self):
        return [body["prompt"] for body in self.sent("/prompt")]

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), OSError):  # A client that gives up hangs up.
            super().handle_error(request, address)

    def answer(self, request):
        """The status and the content."""
        route, body = request.route, request.body
        match request.method, route.split("/")[1:]:
            case "POST", ["prompt"]:
                return self._queue(body)
            case "POST", ["upload", "image"]:
                return 200, self._store(body)
            case "POST", ["queue"]:
                self.pending[:] = [job for job in self.pending if job not in body["delete"]]
                return 200, b""
            case "POST", ["interrupt"]:
                if self.running and (self.old or body.get("prompt_id") in (None, *self.running)):
                    self.interrupted.append(self.running.pop())
                return 200, b""
            case "GET", ["queue"]:
                self._work(looked=True)
                running, pending = ([[0, j] for j in jobs] for jobs in (self.running, self.pending))
                return 200, {"queue_running": running, "queue_pending": pending}
            case "GET", ["history", job]:
                return 200, {job: self.history[job]} if job in self.history else {}
            case "GET", ["object_info"]:
                return 200, self.types
            case "GET", ["node_replacements"] if self.replacements is not None:
                return 200, self.replacements
            case "GET", ["view"]:
                key = tuple(request.query.get(name) for name in ("type", "subfolder", "filename"))
                return (200, self.files[key]) if key in self.files else (404, b"")
        return 404, b"404: Not Found"

    def _store(self, form):
        (name, data), folder = form["image"], form.get("subfolder", (None, b""))[1].decode()
        path, copies = PurePosixPath(name), 0
        while self.files.setdefault(("input", folder, name), data) != data:
            copies += 1
            name = f"{path.stem} ({copies}){path.suffix}"
        return {"name": name, "subfolder": folder, "type": "input"}

    def _queue(self, body):
        graph, number = body["prompt"], next(self._numbers)
        if not all(isinstance(entry, dict) for entry in graph.values()):
            return 500, b"500 Internal Server Error\n\nServer got itself in trouble"
        for key, entry in graph.items():
            if entry["class_type"] not in self.types:
                message = f"Cannot execute because node {entry['class_type']} does not exist."
                return _refusal("invalid_prompt", message, f"Node ID '#{key}'")
        outputs = [key for key in graph if self.types[graph[key]["class_type"]]["output_node"]]
        if not outputs:
            return _refusal("prompt_no_outputs", "Prompt has no outputs")
        errors = {}
        for output in list(outputs):
            for key in _behind(graph, output):
                if graph[key]["inputs"].get("ckpt_name") == "missing.safetensors":
                    errors.setdefault(key, _no_checkpoint())["dependent_outputs"].append(output)
                    outputs.remove(output)
        if not outputs:
            message = "Prompt outputs failed validation"
            return _refusal("prompt_outputs_failed_validation", message, "", errors)
        job = str(uuid.uuid4()) if self.old else body.get("prompt_id", str(uuid.uuid4()))
        self._jobs[job] = {"graph": graph, "outputs": outputs, "polls": self.polls}
        self.pending.append(job)
        self._work()
        return 200, {"prompt_id": job, "number": number, "node_errors": errors}

    def _work(self, looked=False):
        """A job that a test put in `running` is somebody else's, and never ends."""
        if not self.running and self.pending:
            self.running.append(self.pending.pop(0))
        if self.running and (job := self._jobs.get(self.running[0])):
            job["polls"] -= looked
            if job["polls"] <= 0:
                key = self.running.pop()
                self.history[key] = self._execute(key, job["graph"], job["outputs"])
                self.rewrite(self.history[key])

    def _execute(self, job, graph, wanted):
        def event(name, at, **data):
            return [name, {"prompt_id": job, "timestamp": 1_700_000_000_000 + at, **data}]

        signatures = {
            key: json.dumps([graph[k] for k in _behind(graph, key)], sort_keys=True)
            for key in graph
        }
        cached = [key for key in graph if signatures[key] in self._cache]
        events = [event("execution_start", 0), event("execution_cached", 1, nodes=cached)]
        outputs, ran = {}, True
        try:
            for key in (key for key in reversed(wanted) if graph[key]["class_type"] in SUFFIXES):
                outputs[key] = self._cache.get(signatures[key]) or self._save(graph, key)
            events.append(event("execution_success", 1250))
        except _NodeFailed as failure:
            ran = False
            events.append(event("execution_error", 9, **failure.args[0]))
        self._cache = {signatures[key]: outputs.get(key) for key in graph}
        shown = {
            key: {"node_id": key, "display_node": key, "parent_node": None, "real_node_id": key}
            for key in outputs
        }
        status = {"status_str": "success" if ran else "error", "completed": ran, "messages": events}
        return {"prompt": [0, job, graph], "outputs": outputs, "status": status, "meta": shown}

    def _save(self, graph, key):
        kind, inputs = graph[key]["class_type"], graph[key]["inputs"]
        place, suffix = "temp" if kind == "PreviewImage" else "output", SUFFIXES[kind]
        folder, _, prefix = inputs.get("filename_prefix", "ComfyUI_temp_abcde").rpartition("/")
        pictures, listed = self._pictures(graph, key), []
        for image in pictures if suffix == "png" else pictures[:1]:
            self._counters[place, folder, prefix] += 1
            name = f"{prefix}_{self._counters[place, folder, prefix]:05}_.{suffix}"
            self.files[place, folder, name] = png(image) if suffix == "png" else b"a clip"
            listed.append({"filename": name, "subfolder": folder, "type": place})
        return {"images": listed} | ({} if suffix == "png" else {"animated": [True]})

    def _pictures(self, graph, key):
        pictures = []
        for step in reversed(_behind(graph, key)):
            kind, inputs = graph[step]["class_type"], graph[step]["inputs"]
            if kind == "LoadImage":
                data = self.files["input", *inputs["image"].rpartition("/")[::2]]
                pictures = [Image.open(io.BytesIO(data)).convert("RGB")]
            elif kind in ("EmptyImage", "EmptyLatentImage"):
                pictures = [Image.new("RGB", (48, 48))] * inputs["batch_size"]
            elif "seed" in inputs:
                pictures = [self.draw(inputs["seed"] + n) for n in range(len(pictures))]
            elif kind == "ImageInvert":
                pictures = list(map(ImageOps.invert, pictures))
            elif kind == "RepeatImageBatch":
                pictures = pictures * inputs["amount"]
            elif kind == "ImageToMask" and inputs["channel"] == "alpha":
                raise _NodeFailed(_no_alpha(step, graph))
        return pictures


def _behind(graph, key):
    """The node, and then all that it depends on, nearest first."""
    found = [key]
    for step in found:
        links = [value[0] for value in graph[step]["inputs"].values() if isinstance(value, list)]
        found += [link for link in dict.fromkeys(links) if link not in found]
    return found


def _error(kind, message, details="", **extra):
    return {"type": kind, "message": message, "details": details, "extra_info": extra}


def _refusal(kind, message, details="", node_errors=None):
    return 400, {"error": _error(kind, message, details), "node_errors": node_errors or {}}


def _no_checkpoint():
    error = _error(
        "value_not_in_list",
        "Value not in list",
        "ckpt_name: 'missing.safetensors' not in []",
        input_name="ckpt_name",
        input_config=[[], {}],
        received_value="missing.safetensors",
    )
    return {"errors": [error], "dependent_outputs": [], "class_type": "CheckpointLoaderSimple"}


def _no_alpha(key, graph):
    return {
        "node_id": key,
        "node_type": "ImageToMask",
        "executed": _behind(graph, key)[1:],
        "exception_message": "index 3 is out of bounds for dimension 3 with size 3\n",
        "exception_type": "IndexError",
        "traceback": ["a line of the traceback"],
        "current_inputs": {"image": ["tensor([0., 0., 0.])"], "channel": ["alpha"]},
        "current_outputs": list(graph),
    }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        if not url.path.startswith(server.base):
            return raw("404: Not Found", 404, "text/plain")(self)
        route = url.path.removeprefix(server.base)
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        request = Request(self.command, route, query, self.headers, self._body())
        with server.lock:
            server.requests.append(request)
            fault = server.faults.get("/" + route.split("/")[1])
            fault = (fault.pop(0) if fault else None) if isinstance(fault, list) else fault
            status, content = (None, None) if fault else server.answer(request)
        if fault:
            self.request_seen = request
            return fault(self)
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def _body(self):
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.headers.get_content_type() != "multipart/form-data":
            return json.loads(data) if data else None
        head = f"Content-Type: {self.headers['content-type']}\r\n\r\n".encode()
        parts = email.parser.BytesParser().parsebytes(head + data).get_payload()
        return {
            part.get_param("name", header="content-disposition"): (
                part.get_filename(),
                part.get_payload(decode=True),
            )
            for part in parts
        }

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with serving(FakeComfyUI()) as running:
        yield running
        running.closing.set()
