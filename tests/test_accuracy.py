"""The accuracy command measures held-out images only, and reports what the judges said."""

import pytest

from accuracy import figures, samples
from accuracy.data import read_rated
from accuracy.samples import Example
from accuracy.study import Study, main
from pytest_comfyjudge import CouldNotJudge, Opinion, Panel
from tests.support.panels import picture


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(figures, "RESAMPLES", 100)


@pytest.fixture
def rated(tmp_path):
    """A picture's blue channel is 40 times its rating."""
    for name in ("agiqa", "tifa"):
        (folder := tmp_path / "rated" / name).mkdir(parents=True)
        lines = ["file_name,prompt,generator,quality,alignment"]
        for number in range(60):
            rating = number % 5 + 1
            picture(40 * rating).save(folder / f"{number}.png")
            lines.append(f"{number}.png,prompt {number // 2},sd,{rating},{rating}")
        (folder / "metadata.csv").write_text("\n".join(lines))
    return tmp_path


class Reader:
    """Reads the rating off the picture, and passes those from `least` up."""

    def __init__(self, name, least):
        self.name, self.least, self.prompts = name, least, set()

    def judge(self, image, prompt):
        self.prompts.add(prompt)
        rating = image.getpixel((0, 0))[2] / 40
        vote = "good" if rating >= self.least else "bad"
        return Opinion(vote, rating, details={"score_0_1": rating / 5})


def values(rows):
    return [figure.split()[0] for _, _, figure in rows]


def test_the_figures_follow_the_judges_on_held_out_prompts(rated):
    quality, match = Reader("quality", 0), Reader("match", 4)
    assert values(Study(rated, Panel([quality]), None).quality("quality")) == ["1.00", "1.00"]
    rows = read_rated(rated / "rated/agiqa")
    assert quality.prompts == {row.prompt for row in rows if row.held_out}
    assert values(Study(rated, Panel([match]), None).tifa("match")) == [
        "1.00",
        "1.00",
        "100%",
        "0%",
    ]
    assert match.prompts == {row.prompt for row in rows if samples.tifa_held_out(row)}
    lenient = list(Study(rated, Panel([quality, Reader("match", 0)]), 6).clear("local"))
    assert (values(lenient), [row[1] for row in lenient]) == (["0.50", "100%", "100%"], [6, 3, 3])


def test_match_is_fitted_on_no_prompt_that_it_is_measured_on(rated):
    fitted = {(each.image.parent, each.group) for each in samples.match_choosing(rated)}
    measured = samples.tifa(rated) + samples.agiqa_clear(rated)
    assert len({folder for folder, _ in fitted}) == 2
    assert not fitted & {(each.image.parent, each.group) for each in measured}


def test_a_judge_that_fails_gives_no_figure(rated):
    with pytest.raises(CouldNotJudge, match="match failed"):
        list(Study(rated, Panel([Reader("quality", 0), Reader("match", None)]), 6).clear("local"))


def test_images_of_one_prompt_widen_the_interval():
    truths = [3, 1, 2, 6, 4, 5, 9, 7, 8, 0] * 4
    scores = list(range(10)) * 4

    def width(groups):
        examples = [Example(None, "", str(g), t) for g, t in zip(groups, truths, strict=True)]
        _, low, _, high = figures.spearman(scores, examples).replace("(", "").rstrip(")").split()
        return float(high) - float(low)

    assert width(scores) > 1.5 * width(range(40))


def test_the_command_says_where_the_data_goes(capsys):
    with pytest.raises(SystemExit, match="2"):
        main([])
    assert "COMFYJUDGE_TEST_DATA" in capsys.readouterr().err


def test_the_real_samples(data):
    chosen_on, held_out = (samples.showcase(data, held_out=each) for each in (False, True))
    assert sorted(each.group for each in chosen_on + held_out) == sorted(
        each.group for each in samples.gallery(data)
    )
    own = {each.image: each.prompt for each in held_out}
    assert all(own[each.image] != each.prompt for each in samples.with_others(held_out, (1, 2)))
    fitted, measured = (samples.translated(data, held_out=each) for each in (False, True))
    assert not {each.prompt for each in fitted} & {each.prompt for each in measured}
