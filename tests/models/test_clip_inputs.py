"""What the model is shown: crops of a picture, and parts of a long prompt."""

import itertools

import numpy as np
import open_clip
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pytest_comfyjudge.models import clip_backbone, clip_tokens
from pytest_comfyjudge.models.clip_backbone import ClipBackbone

sizes = st.tuples(st.integers(1, 3000), st.integers(1, 3000))


@pytest.fixture(scope="module")
def backbone(tiny_clip):
    return ClipBackbone(tiny_clip, "cpu", None)


def noise(size):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8))


class TestCrops:
    @pytest.mark.parametrize(
        "size", [(1024, 1024), (1344, 768), (833, 1217), (225, 224), (227, 224), (30, 17)]
    )
    def test_the_centre_crop_is_stocks_to_the_pixel(self, size):
        image = noise(size)
        stock = open_clip.image_transform(224, False, mean=(0, 0, 0), std=(1, 1, 1))(image)
        ours = ClipBackbone(None, "cpu", None).prepare(image, "center")
        assert (ours == (stock * 255).round().permute(1, 2, 0).numpy()).all()

    @given(sizes)
    def test_whole_covers_everything(self, size):
        boxes = clip_backbone.boxes(size, "whole")
        spans = [box[size[0] < size[1] :: 2] for box in boxes]
        assert (spans[0][0], spans[-1][1]) == pytest.approx((0, 1))
        assert all(a[1] >= b[0] - 1e-9 for a, b in itertools.pairwise(spans))
        assert len(boxes) <= clip_backbone.MAX_CROPS
        if max(size) <= clip_backbone.MAX_CROPS * min(size):
            for left, top, right, bottom in boxes:
                assert (right - left) * size[0] == pytest.approx((bottom - top) * size[1])

    def test_the_centre_and_what_it_hides(self):
        assert clip_backbone.boxes((9, 9), "whole") == [(0, 0, 1, 1)]
        assert clip_backbone.boxes((100, 200), "center") == [(0, 0.25, 1, 0.75)]
        assert clip_backbone.hidden_share((1344, 768)) == pytest.approx(0.4286, abs=1e-4)

    def test_whole_sees_the_edge_that_the_centre_misses(self, backbone):
        image = Image.new("RGB", (300, 100))
        image.paste("red", (0, 0, 40, 100))
        assert not backbone.prepare(image, "center").any()
        assert [each.any() for each in backbone.prepare(image, "whole")] == [True, False, False]

    @pytest.mark.parametrize("size", [(1, 20_000), (20_000, 1), (7, 100_003)])
    def test_a_thin_strip_stays_small(self, size):
        default = ClipBackbone(None, "cpu", None)
        assert default.prepare(noise(size), "center").shape == (1, 224, 224, 3)
        assert default.prepare(noise(size), "whole").shape == (clip_backbone.MAX_CROPS, 224, 224, 3)


class TestLongPrompts:
    tokenizer = clip_tokens.make_tokenizer({})
    words = st.sampled_from(["lion", "sunset,", "3.5", "xqzzyvk", "rocks.", "猫", "wow!", "-"])

    @given(st.lists(st.tuples(words, st.integers(1, 40)), min_size=1, max_size=12))
    def test_every_token_is_kept_and_every_part_fits(self, runs):
        text = " ".join(f"{word} " * count for word, count in runs)
        parts = clip_tokens.split(self.tokenizer, text)
        assert [token for part in parts for token in part[1:-1]] == self.tokenizer.encode(text)
        assert all(2 < len(part) <= 77 for part in parts)

    def test_75_tokens_are_one_part_and_76_are_two_even_ones(self):
        assert [len(part) for part in clip_tokens.split(self.tokenizer, "cat " * 75)] == [77]
        assert [len(part) for part in clip_tokens.split(self.tokenizer, "cat " * 76)] == [40, 40]

    def test_the_vector_is_the_mean_of_parts_cut_at_a_clause_end(self, backbone):
        clauses = ["a red circle " * 10 + ",", "blue square " * 5 + "3.5 " + "blue square " * 24]
        mean = sum(backbone.embed_text(clause) for clause in clauses)
        whole = backbone.embed_text(" ".join(clauses))
        np.testing.assert_allclose(whole, mean / np.linalg.norm(mean), atol=1e-6)

    def test_the_tokenizer_never_meets_a_huge_word(self, monkeypatch):
        letters = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz"), 100_000)
        lengths, bpe = [], self.tokenizer.bpe
        monkeypatch.setattr(self.tokenizer, "bpe", lambda w: lengths.append(len(w)) or bpe(w))
        clip_tokens.split(self.tokenizer, "".join(letters))
        assert (sum(lengths), max(lengths)) == (100_000, 64)

    def test_a_text_is_encoded_once_and_cannot_be_spoiled(self, backbone, monkeypatch):
        backbone.embed_text("once")[:] = 0
        monkeypatch.delattr(clip_tokens, "split")
        assert np.linalg.norm(backbone.embed_text("once")) == pytest.approx(1)
