from collections import Counter
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from edge.datasets.clips import Clip
from edge.datasets.splits import for_testing, for_training, hold_out


def clips_of(pairs):
    return [Clip(Path(f"{i}.wav"), label, str(group)) for i, (label, group) in enumerate(pairs)]


@given(
    st.lists(st.tuples(st.sampled_from("abcd"), st.integers(0, 12)), max_size=60),
    st.floats(0, 0.95),
    st.integers(0, 9),
)
def test_no_group_is_on_both_sides_and_every_label_can_be_fitted(pairs, share, seed):
    clips = clips_of(pairs)
    fit, validation = hold_out(clips, share, seed)
    assert Counter(fit + validation) == Counter(clips)
    assert not {clip.group for clip in fit} & {clip.group for clip in validation}
    assert {clip.label for clip in fit} == {clip.label for clip in clips}
    assert set(hold_out(clips[::-1], share, seed)[1]) == set(validation)


def test_each_label_gives_its_share_and_a_rare_one_its_smallest_group():
    pairs = [("common", i // 2) for i in range(100)] + [("rare", "big")] * 5 + [("rare", "small")] * 4
    _, validation = hold_out(clips_of(pairs), 0.2, seed=1)
    assert Counter(clip.label for clip in validation) == {"common": 20, "rare": 4}
    assert validation != hold_out(clips_of(pairs), 0.2, seed=2)[1]


def test_a_source_that_is_tested_on_is_not_trained_on():
    clean, leaky = clips_of([("axe", "one"), ("axe", "two")])
    test = Clip(Path("t.wav"), "axe", "two", "test")
    assert for_training([clean, leaky, test]) == [clean]
    assert for_testing([clean, leaky, test]) == [test]
    assert for_testing([clean, leaky]) == [clean, leaky]
