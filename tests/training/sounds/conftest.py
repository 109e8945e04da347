import numpy as np
import pytest
import soundfile

from edge.audio.samples import RATE_HZ


@pytest.fixture
def class_folders(tmp_path):
    """Writes four clips of beeps for each label, at the pitch that is given for it."""

    def write(pitches_hz):
        time_s = np.arange(2 * RATE_HZ) / RATE_HZ
        for label, pitch_hz in pitches_hz.items():
            (tmp_path / "data" / label).mkdir(parents=True)
            for take in range(4):
                beeps = np.sin(2 * np.pi * pitch_hz * (1 + take / 50) * time_s) * (time_s % 0.4 < 0.25) / 2
                soundfile.write(tmp_path / "data" / label / f"{take}.wav", beeps, RATE_HZ)
        return tmp_path / "data"

    return write
