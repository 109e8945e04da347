"""What the species CNN sees of one window: mel power over the window's own noise floor."""

import numpy as np

from edge.audio.samples import Samples
from edge.dsp.logmel import MelPower, MelSettings
from edge.models.runner import Floats

MEL = MelSettings(frame=512, hop=256, bands=64, low_hz=200.0, high_hz=11_000.0)
BANDS = MEL.bands
FRAMES = 192
WINDOW = (FRAMES + 1) * MEL.hop
INPUT_SHAPE = (FRAMES // 2, BANDS // 2, 4)

_BLOCK_FRAMES = 8
_FLOOR_RANK = FRAMES // _BLOCK_FRAMES // 5
# Bands that a recorder cut off, and 16-bit rounding, lie further than this under the peak.
_DYNAMIC_RANGE = 1e-5


def mel_power(samples: Samples) -> Floats:
    """Mel power [frames, BANDS]. Audio shorter than a window is filled out with its quietest frames."""
    # The first frame starts before the audio, and would hear a click.
    power = MelPower(MEL).push(samples)[1:]
    if len(power) >= FRAMES:
        return power
    if not len(power):
        return np.zeros((FRAMES, BANDS), np.float32)
    quiet = power[np.sort(power.sum(axis=1).argsort()[: len(power) // 3 + 1])]
    filling = np.resize(quiet, (FRAMES - len(power), BANDS))
    return np.insert(filling, len(filling) // 2, power, axis=0)


def features(power: Floats) -> Floats:
    """Turn mel power [FRAMES, BANDS] into the net's input, whatever the gain and colouring.

    Each 2 x 2 patch becomes four channels: a convolution over one channel wastes most of a
    vector register.
    """
    blocks = power.reshape(-1, _BLOCK_FRAMES, BANDS).sum(axis=1)
    floor = np.sort(blocks, axis=0)[_FLOOR_RANK] / _BLOCK_FRAMES
    floor += _DYNAMIC_RANGE * power.max() + 1e-30
    level: Floats = 0.25 * np.log(1 + power / floor)
    patches = level.reshape(FRAMES // 2, 2, BANDS // 2, 2).transpose(0, 2, 1, 3)
    return patches.reshape(INPUT_SHAPE)
