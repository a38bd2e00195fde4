import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_comfyjudge.core.errors import InputError
from pytest_comfyjudge.prompts.syntax import check_prompt, description, mostly_non_latin


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("a (red:1.3) ((lion))", "a red lion"),
        ("(red)(lion: .5 )", "red lion"),
        ("((red:1.1) lion:-0.5), rocks", "red lion, rocks"),
        ("(:d:0.5) (style: ink)", ":d style: ink"),
        (r"(saber \(fate\):1.2)", "saber (fate)"),
        ("[faded] [oil:ink:0.4] [fog:10]", "faded oil ink fog"),
        ("a lion, <lora:my style:0.8>, rocks <LyCO:x:1>", "a lion, rocks"),
        ("<lora:a:1>, a lion", "a lion"),
        (r"embedding:sd15\easy.pt, a lion, (embedding:bad-hands:1.2)", "a lion"),
        ("a lion BREAK rocks", "a lion\nrocks"),
        ("a lion BREAK, rocks", "a lion, rocks"),
        ("a lion, BREAK, rocks", "a lion, rocks"),
        ("You are an assistant. <Prompt Start> a lion", "a lion"),
        ("Be good. <Prompt Start> a lion\nBe good. <Prompt Start> rocks", "a lion\nrocks"),
        ("<|im_start|>system\nBe good<|im_end|>\n<|im_start|>user\na lion<|im_end|>", "a lion"),
        ("<lora:a:1> embedding:b BREAK", ""),
        ("{{a lion}}, 1.5::rocks, rain ::, -1::a hat::, fog", "a lion, rocks, rain, fog"),
        ("a {red|blue} car", "a red or blue car"),
    ],
)
def test_syntax_is_removed(prompt, expected):
    assert description(prompt) == expected


@pytest.mark.parametrize(
    "prompt",
    [
        "a lion,  rocks ,\n",
        "a smiling face :) at 10:30, 16:9",
        "waves break at BREAKFAST",
        "word embedding: a diagram, 1 < 2 > 0",
        "an (unclosed bracket",
        '{"subject": {"kind": "a lion"}}',
    ],
)
def test_plain_prompt_is_untouched(prompt):
    assert description(prompt) == prompt


WORD = st.sampled_from(["lion", "red", "8k", "café", "猫", "it's"]).map(lambda word: (word, [word]))
NOISE = st.sampled_from(["<lora:x_y:0.8>", "embedding:neg.pt", "BREAK"]).map(lambda t: (t, []))
WRAPPERS = st.sampled_from(["{}", "({})", "({}:1.25)", "({} : 1)", "[{}]"])


def wrapped(wrapper, parts):
    text = wrapper.format(" ".join(text for text, _ in parts))
    return text, [word for _, words in parts for word in words]


@given(st.recursive(WORD | NOISE, lambda part: st.builds(wrapped, WRAPPERS, st.lists(part))))
def test_exactly_the_words_remain(case):
    prompt, words = case
    assert description(prompt).split() == words


@pytest.mark.parametrize(
    "piece", ["(", ")", "[:", "<lora:", "embedding:", " ", ",", "\\", "(a:1", "1", "<Prompt Start>"]
)
def test_longest_prompt_of_one_piece(piece):
    """With backtracking or recursion, these would hang or overflow."""
    prompt = "(lion) (" + piece * (99_000 // len(piece)) + ") rocks"
    assert description(prompt).endswith("rocks")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("岩の上のライオン, 8k, HDR", True),
        ("лев на скале", True),
        ("أسد على صخرة", True),
        ("चट्टान पर शेर", True),
        ("sư tử trên tảng đá", False),
        ('a shop sign that says "欢迎光临"', False),
        ("\uff4c\uff49\uff4f\uff4e", False),
        ("🦁 123", False),
    ],
)
def test_script(text, expected):
    assert mostly_non_latin(text) is expected


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        (None, "not NoneType"),
        (b"lion", "not bytes"),
        ("", "empty"),
        (" \n\u200b\ufeff", "empty"),
        pytest.param("a" * 100_001, "limit is 100,000", id="too long"),
    ],
)
def test_unusable_prompt(prompt, cause):
    with pytest.raises(InputError, match=cause):
        check_prompt(prompt)


def test_usable_prompt():
    assert check_prompt(" a (lion)\n") == " a (lion)\n"
    assert check_prompt("lion \ud83e") == "lion \ufffd"
    assert len(check_prompt("a" * 100_000)) == 100_000
