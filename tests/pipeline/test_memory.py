import gc
import os
import weakref

import pytest

from pytest_comfyjudge import Opinion, Panel, judge_image
from pytest_comfyjudge.inputs.source import Source
from pytest_comfyjudge.pipeline import cases
from pytest_comfyjudge.pipeline.cache import Cache
from tests.support.fake_api import says
from tests.support.panels import picture


@pytest.mark.parametrize("first", [(8, 8), (100, 100)])
def test_only_a_few_files_are_decoded_at_any_time(tmp_path, monkeypatch, first):
    files = [tmp_path / f"{n}.png" for n in range(60)]
    for n, file in enumerate(files):
        picture(n, (100, 100) if n else first).save(file)
    decoded, alive, frames = [], [], Source.frames

    def watched(source):
        for frame in frames(source):
            decoded.append(weakref.ref(frame.image))
            yield frame

    class Counter:
        name = "counter"

        def judge(self, image, prompt):
            alive.append(sum(each() is not None for each in decoded))
            return Opinion("good")

    monkeypatch.setattr(Source, "frames", watched)
    monkeypatch.setattr(cases, "HELD_PIXELS", 30_000)
    gc.disable()  # Pixels in a reference cycle would wait for a collection that seldom comes.
    try:
        assert all(Panel([Counter()], panel="counter").each(files))
    finally:
        gc.enable()
    assert len(decoded) == 60
    assert max(alive) <= 8 + min(os.cpu_count(), cases.MOST_DECODERS)


def test_running_out_of_memory_is_no_verdict(monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(cases, "screened", exhausted)
    assert "not enough free memory" in judge_image(picture(), panel="screen")["error"]


def test_a_call_does_not_list_the_cache(api, tmp_path, monkeypatch):
    api.answers, listings = [says()], []
    monkeypatch.setattr(Cache, "_trim", lambda *_: listings.append(1))
    for n in range(3):
        assert judge_image(picture(n), "x", panel="llm", cache_dir=tmp_path)["ok"]
    assert len(list(tmp_path.rglob("*.json"))) == 3
    assert not listings
