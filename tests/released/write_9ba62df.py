"""How `files/9ba62df` was written: PYTHONPATH=CHECKOUT python THIS_FILE FOLDER

The package, `accuracy` and `tests` are then those of the checkout.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import project
import pytest

from accuracy import fit_quality
from pytest_comfyjudge.cli import main
from tests.reports import marked_suite
from tests.support import browser, suites, tiny_pretrained
from tests.support.panels import picture
from tests.support.report_records import by_blue, scoring

OUT = Path(sys.argv[1]).resolve()
WORK = Path(tempfile.gettempdir(), "project")


def run(*options, **files):
    for name, source in files.items():
        Path(f"{name}.py").write_text(source)
        sys.modules.pop(name, None)
    tests = [f"{name}.py" for name in files if name.startswith("test_")]
    assert pytest.main([*tests, "-p", "no:cacheprovider", *options]) == 0


def refit_quality():
    """To made-up ratings, on a model that is small enough to be kept."""
    tiny_pretrained.TOWER |= {"hidden_size": 4, "num_hidden_layers": 2}
    (model := OUT / "siglip").mkdir()
    tiny_pretrained.write_siglip(model)
    Path("rated").mkdir()
    rows = ["file_name,prompt,generator,quality,alignment"]
    for n in range(60):
        picture(4 * n, (96, 96)).save(f"rated/{n}.png")
        rows.append(f"{n}.png,colours {n},sd,{4.8 - n / 15:.1f},3")
    Path("rated/metadata.csv").write_text("\n".join(rows))
    fit_quality.main(["rated", f"--out={OUT / 'head.npz'}", f"--siglip-model={model}"])
    return f"--judge-siglip-model={model}", f"--judge-quality-head={OUT / 'head.npz'}"


def mark(chromium, report, release):
    page = chromium.new_context(offline=True).new_page()
    page.goto(report.as_uri())
    for number, given in enumerate(project.MARKS):
        page.locator(f"[data-mark={given}]").nth(number).click()
    shutil.move(browser.download(page, WORK), OUT / f"marks-{release}.csv")
    stored = json.dumps(page.evaluate("({...localStorage})"), indent=1, sort_keys=True)
    (OUT / f"marks-{release}.json").write_text(stored + "\n")


OUT.mkdir(parents=True)
(clip := WORK / "released-clip").mkdir(parents=True)
os.chdir(WORK)
Path("tox.ini").write_text("[pytest]")
Path("pictures.py").write_text(suites.PICTURES)
sys.dont_write_bytecode = True
project.write_clip(clip)

with scoring(aesthetic=by_blue, clip=0.3):
    page = f"--judge-html={OUT / 'report.html'}"
    run("--judge-skip-llm", "--judge-no-cache", page, test_it=marked_suite.TESTS)
with browser.chromium() as chromium:
    mark(chromium, project.FILES / "report.html", "1d974d3")
    mark(chromium, OUT / "report.html", "9ba62df")

run("--judge-approve", test_looks=project.LOOKS)
shutil.copytree("approved", OUT / "approved")

update = "--judge-update-baseline"
run(*refit_quality(), f"--judge-baseline={OUT / 'quality.json'}", update, test_rated=project.RATED)
run(
    *project.options(clip),
    "--judge-panel=aesthetic,clip,brand",
    f"--judge-baseline={OUT / 'baseline.json'}",
    update,
    f"--judge-json={OUT / 'results.json'}",
    conftest=project.CONFTEST,
    test_it=project.TESTS,
)

project.write_sides(WORK)
for command in (["check", "old"], ["compare", "old", "new"]):
    outputs = (f"--{kind}={OUT / command[0]}.{kind}" for kind in ("json", "csv"))
    main([*command, *project.command_options(clip), *outputs])
