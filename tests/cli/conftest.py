import pytest

from pytest_comfyjudge.cli import main


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch, tiny_clip, tiny_head):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COMFYJUDGE_CLIP_MODEL", str(tiny_clip))
    monkeypatch.setenv("COMFYJUDGE_AESTHETIC_HEAD", str(tiny_head))

    def run(*arguments):
        code = main(arguments)
        out, err = capsys.readouterr()
        return code, " ".join((out + err).split())

    return run
