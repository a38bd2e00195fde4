import numpy as np

from pytest_comfyjudge.inputs.rendered import Rendered
from pytest_comfyjudge.inputs.sources import split
from tests.support.files import encoded, picture, pixels, refusal


def test_a_rendered_file_brings_its_name_prompt_and_origin():
    file = Rendered(encoded(picture()), "fox_00001_.png", "a fox", {"seed": 7})
    source, plain = split([file, file.data])
    assert (source.name, source.prompt, source.origin) == ("fox_00001_.png", "a fox", {"seed": 7})
    assert (source.original, source.path) == (file, None)
    assert (plain.name, plain.prompt, plain.origin) == (None, None, {})
    assert np.array_equal(pixels(file), picture())
    assert refusal(Rendered(b"", "fox.png")) == "fox.png: the file is empty"


def test_running_out_of_memory_is_a_message(monkeypatch):
    def exhausted(image):
        raise MemoryError

    data = encoded(picture())
    monkeypatch.setattr("PIL.ImageFile.ImageFile.load_prepare", exhausted)
    assert refusal(data) == "image bytes: there is not enough memory to read it"
