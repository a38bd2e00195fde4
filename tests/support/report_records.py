"""Records with scripted scores, for the HTML report and calibration."""

import base64
import io

from PIL import Image

from pytest_comfyjudge.core.text import count
from pytest_comfyjudge.results.records import Record

SKIPPED = {"ok": False, "skipped": True, "error": "not asked"}


def preview(image=None):
    image = image or Image.new("RGB", (64, 32), "teal")
    width, height = image.size
    x, y = (1 - min(image.size) / width) / 2, (1 - min(image.size) / height) / 2
    small, file = image.convert("RGB"), io.BytesIO()
    small.thumbnail((512, 512))
    small.save(file, "JPEG", quality=80)
    uri = "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
    return {"uri": uri, "size": [width, height], "seen": [[x, y, 1 - x, 1 - y]]}


def critique(verdict, score, **more):
    empty = {"reasons": [], "checks": [], "defects": [], "fix": ""}
    return {"ok": True, "verdict": verdict, "score_0_10": score, **empty, **more}


def record(image="a.png", aesthetic=6.5, clip=0.3, llm=None, threshold=6.0, **fields):
    votes = dict.fromkeys(["aesthetic", "clip", "llm"], "skipped")
    details = dict.fromkeys(votes, SKIPPED) | {"screen": {"findings": [], "alone": False}}
    scores = []
    for judge, key, value, limit, factor in (
        ("aesthetic", "score_0_10", aesthetic, threshold, 1),
        ("clip", "score_0_1", clip, 0.24, 25),
    ):
        if value is not None:
            votes[judge] = "good" if value >= limit else "bad"
            details[judge] = {"ok": True, key: value, "threshold": limit}
            scores.append(value * factor)
    if llm:
        votes["llm"], details["llm"] = llm.get("verdict", "failed"), llm
        scores += [llm["score_0_10"]] if llm["ok"] else []
    cast = list(votes.values())
    defaults = {
        "prompt": "a teal field",
        "prompt_source": "the test",
        "ok": True,
        "verdict": "good" if cast.count("good") > cast.count("bad") else "bad",
        "score": sum(scores) / len(scores) if scores else 0.0,
        "votes": votes,
        "summary": f"{count(cast.count('good'), 'vote')} to {cast.count('bad')}",
        "reasons": [],
        "error": None,
        "details": details,
        "preview": preview(),
    }
    return Record(name=image, **defaults | fields)


def change(old, new, status="ok", tolerance=0.25):
    return {"old": old, "new": new, "status": status, "tolerance": tolerance}
