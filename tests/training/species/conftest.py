import pytest
import soundfile

from edge.audio.samples import RATE_HZ
from tests.detectors.species.hmm.birds import MOTIFS
from tests.dsp.tracks.signals import song


@pytest.fixture(scope="session")
def aviary(tmp_path_factory):
    """A folder for each of four synthetic species, with four recordings in each."""
    folder = tmp_path_factory.mktemp("aviary")
    for label, motif in MOTIFS.items():
        (folder / label).mkdir()
        for seed in range(4):
            soundfile.write(folder / label / f"{seed}.wav", song(motif, 5, seed), RATE_HZ)
    return folder
