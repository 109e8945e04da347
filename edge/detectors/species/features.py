"""What the species CNN sees of one window: mel power over the window's own noise floor."""

import numba
import numpy as np

from edge.audio.samples import Floats, Samples
from edge.dsp.logmel import MelPower, MelSettings

MEL = MelSettings(frame=512, hop=256, bands=64, low_hz=200.0, high_hz=11_000.0)
BANDS = MEL.bands
FRAMES = 192
WINDOW = (FRAMES + 1) * MEL.hop
INPUT_SHAPE = (FRAMES // 2, BANDS // 2, 4)

_BLOCK_FRAMES = 8
# Bands that a recorder cut off, and 16-bit rounding, lie further than this under the peak.
_DYNAMIC_RANGE = 1e-5
_LOUDEST = np.finfo(np.float32).max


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
    """Turn mel power [frames, BANDS] into the net's input, whatever the gain and colouring.

    Each 2 x 2 patch becomes four channels: a convolution over one channel wastes most of a
    vector register. The frames are a multiple of `_BLOCK_FRAMES`.
    """
    whole = np.ascontiguousarray(power, np.float32).reshape(-1, _BLOCK_FRAMES, BANDS).reshape(-1, BANDS)
    patches = np.empty((len(whole) // 2, *INPUT_SHAPE[1:]), np.float32)
    _over_floor(whole, patches)
    np.log(patches, patches)
    patches *= 0.25
    return patches


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _over_floor(power: Floats, patches: Floats) -> None:
    # `bands` is a variable, since the compiler would unroll a loop of known length and not vectorise it.
    frames, bands = power.shape
    floor_rank = frames // _BLOCK_FRAMES // 5
    quietest = np.full((floor_rank + 1, bands), _LOUDEST, np.float32)  # blocks, in order
    row, peaks = np.empty(bands, np.float32), np.zeros(bands, np.float32)
    for first in range(0, frames, _BLOCK_FRAMES):
        for band in range(bands):
            row[band] = 0
        for frame in range(first, first + _BLOCK_FRAMES):
            for band in range(bands):
                row[band] += power[np.uint64(frame), band]
                peaks[band] = max(peaks[band], power[np.uint64(frame), band])
        for rank in range(floor_rank + 1):
            for band in range(bands):
                held, new = quietest[rank, band], row[band]
                quietest[rank, band], row[band] = min(held, new), max(held, new)
    peak = np.float32(0)
    for band in range(bands):
        peak = max(peak, peaks[band])
    least = np.float32(_DYNAMIC_RANGE * peak + 1e-30)
    for frame in range(frames):
        for band in range(bands):
            floor = quietest[floor_rank, band] / np.float32(_BLOCK_FRAMES) + least
            row[band] = np.float32(1) + power[frame, band] / floor
        for band in range(BANDS):
            patches[frame // 2, band // 2, frame % 2 * 2 + band % 2] = row[band]
