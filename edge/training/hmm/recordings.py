"""Recordings as their tracks, which is all that the HMMs learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from joblib import Parallel, delayed

from edge.datasets.clips import Clip
from edge.detectors.species.hmm.features import Notes, describe
from edge.detectors.species.hmm.utterances import group_tracks
from edge.dsp.tracks.track import Track
from edge.dsp.tracks.tracker import tracks_of
from edge.system.progress import track

_CLIPS_WORTH_A_PROCESS = 30


@dataclass(frozen=True, eq=False)
class Recording:
    label: str
    group: str
    tracks: Sequence[Track]

    @cached_property
    def utterances(self) -> list[Notes]:
        """The notes of each utterance, grouped as in the streaming stage."""
        return [describe(group)[1] for group in group_tracks(self.tracks)]


def _recording(clip: Clip) -> Recording:
    return Recording(clip.label, clip.group, tracks_of(clip.load()))


def extract(clips: Sequence[Clip], jobs: int = 2) -> list[Recording]:
    """One recording for each clip, in order."""
    jobs = min(jobs, 1 + len(clips) // _CLIPS_WORTH_A_PROCESS)
    recordings = Parallel(jobs, return_as="generator")(delayed(_recording)(clip) for clip in clips)
    return list(track(recordings, "Finding tracks", len(clips)))
