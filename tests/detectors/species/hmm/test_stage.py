import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.audio.samples import RATE_HZ
from edge.detectors.species.hmm.stage import TrackScorer
from edge.dsp.tracks.tracker import Tracker, tracks_of
from tests.detectors.species.hmm.birds import MOTIFS, toy_hmms
from tests.dsp.tracks.signals import chirp, in_chunks, scene, song

WITH_A_PAUSE = np.concatenate([song(MOTIFS["Riser"], 4), scene(5, [], 0.003), song(MOTIFS["Dove"], 2)])


class Stages:
    """The tracker and the scorer, joined as the listener joins them."""

    def __init__(self):
        self._tracker, self._scorer = Tracker(), TrackScorer(toy_hmms())

    def push(self, samples):
        return self._scorer.push(self._tracker.push(samples), self._tracker.reported)

    def flush(self):
        return self._scorer.push(self._tracker.flush()) + self._scorer.flush()


def heard(samples):
    return in_chunks(Stages(), samples, [])


def best(scores):
    return toy_hmms().labels[scores.argmax()]


def as_values(utterances):
    return [(u.start, u.end, u.scores.tobytes(), u.pooled.tobytes()) for u in utterances]


@pytest.mark.parametrize("pitch", [0.9, 1, 1.1])
@pytest.mark.parametrize("label", MOTIFS)
def test_another_individual_is_named(label, pitch):
    utterances = heard(song(MOTIFS[label], seed=7, pitch=pitch))
    assert {best(utterance.pooled) for utterance in utterances} == {label}
    assert utterances[0].scores.max() > 1


def test_an_utterance_holds_about_a_second_of_track():
    *whole, _ = heard(song(MOTIFS["Riser"], 9))
    assert len(whole) >= 3
    assert all(1 <= sum(track.duration_s for track in utterance.tracks) < 1.12 for utterance in whole)
    assert whole[0].band_hz == pytest.approx((3000, 5000), rel=0.05)


def test_a_lone_call_is_judged_after_the_time_out():
    stage = Stages()
    (utterance,) = stage.push(scene(5, [(1, chirp(3000, 5000, 0.1))]))
    assert utterance.start / RATE_HZ == pytest.approx(1, abs=0.01)
    assert stage.flush() == []


@given(st.lists(st.integers(0, len(WITH_A_PAUSE)), max_size=20))
def test_any_chunking_gives_the_utterances_of_stored_tracks(cuts):
    scorer = TrackScorer(toy_hmms())
    expected = as_values(scorer.push(tracks_of(WITH_A_PAUSE)) + scorer.flush())
    assert len(expected) >= 3
    assert as_values(in_chunks(Stages(), WITH_A_PAUSE, cuts)) == expected


def test_flush_forgets_the_last_bird():
    stage = Stages()
    in_chunks(stage, song(MOTIFS["Faller"]), [])
    assert as_values(in_chunks(stage, WITH_A_PAUSE, [])) == as_values(heard(WITH_A_PAUSE))


def test_gain_changes_no_score():
    loud, quiet = ([u.pooled for u in heard(WITH_A_PAUSE * np.float32(gain))] for gain in (1, 0.03))
    np.testing.assert_allclose(loud, quiet, atol=0.01)


@pytest.mark.parametrize(("near", "far"), [("Faller", "Riser"), ("Riser", "Faller")])
def test_the_near_bird_outweighs_a_far_one_that_sings_more(near, far):
    notes = [
        (0.4 + 0.2 * n, chirp(*MOTIFS[near][0]) if n % 3 == 0 else chirp(*MOTIFS[far][0], amplitude=0.01))
        for n in range(27)
    ]
    assert best(heard(scene(6, notes, noise=0.001))[-1].pooled) == near


def test_the_pool_moves_on_to_a_new_bird():
    minute = scene(60, [], 0.003)
    last = heard(np.concatenate([song(MOTIFS["Riser"], 12), minute, song(MOTIFS["Faller"])]))[-1]
    assert best(last.pooled) == "Faller"


def test_steps_scored_together_give_each_its_own_utterances():
    tracker, scorer = Tracker(), TrackScorer(toy_hmms())
    steps = [(tracker.push(block), tracker.reported) for block in np.array_split(WITH_A_PAUSE, 12)]
    singly = [as_values(scorer.push(*step)) for step in steps]
    scorer.flush()
    assert sum(map(bool, singly)) >= 2
    assert [as_values(each) for each in scorer.push_each(steps)] == singly
