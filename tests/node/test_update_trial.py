from pathlib import Path

import numpy as np

from edge.audio.files import load
from edge.node import demo, update_trial


def test_the_stored_scene_is_the_demos():
    stored, scene = load(Path(update_trial.__file__).with_suffix(".opus")), demo.scene()
    assert len(stored) == len(scene)
    assert np.corrcoef(stored, scene)[0, 1] > 0.9
