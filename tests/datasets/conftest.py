import numpy as np
import pytest
import soundfile


@pytest.fixture
def wav(tmp_path):
    """Writes a recording under tmp_path: silent for its first half, then a tone."""

    def write(name, seconds=0.1):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        time_s = np.arange(round(seconds * 8000)) / 8000
        soundfile.write(path, 0.5 * np.sin(2 * np.pi * 440 * time_s) * (time_s > seconds / 2), 8000)
        return path

    return write
