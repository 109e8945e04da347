import pytest

from edge.dsp.tracks.tracker import tracks_of
from edge.training.hmm.paper_protocol import one_second_utterances, split_in_time
from edge.training.hmm.recordings import TrackedClip
from tests.detectors.species.hmm.birds import MOTIFS
from tests.dsp.tracks.signals import chirp, scene, song


def test_a_recording_is_split_two_to_one():
    whole = TrackedClip("Riser", "a", tracks_of(song(MOTIFS["Riser"], 12)))
    early, late = split_in_time(whole)
    assert [*early.tracks, *late.tracks] == whole.tracks
    assert len(early.tracks) / len(late.tracks) == pytest.approx(2, rel=0.1)


def test_sparse_calls_are_gathered_into_seconds():
    calls = scene(24, [(at + 0.5, chirp(3000, 4000, 0.1)) for at in range(23)])
    utterances = one_second_utterances(TrackedClip("Caller", "a", tracks_of(calls)))
    assert [len(notes) for notes in utterances] == [10, 10]
