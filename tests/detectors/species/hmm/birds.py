"""Synthetic species, and a small set of HMMs trained on them."""

from functools import cache

from edge.dsp.tracks.tracker import tracks_of
from edge.training.hmm.recordings import TrackedClip
from edge.training.hmm.train import fit_hmms
from tests.dsp.tracks.signals import song

MOTIFS = {
    "Dove": [(450, 470, 0.3)],
    "Faller": [(5000, 3000, 0.1)],
    "Riser": [(3000, 5000, 0.1)],  # the same range and length: only the contour tells them apart
    "Seesaw": [(6500, 6500, 0.06), (3800, 3900, 0.15)],
}


@cache
def recording(label, seed):
    return TrackedClip(label, f"{label} {seed}", tracks_of(song(MOTIFS[label], seed=seed)))


def recordings():
    return [recording(label, seed) for label in MOTIFS for seed in range(3)]


@cache
def toy_hmms():
    return fit_hmms(recordings(), jobs=1)
