"""When each round of a shot arrives, to about a millisecond.

The audio is whitened against its own background, so that a faint shot stands out wherever the background is
weak. A round is a sudden peak of the power that is neither an echo nor much fainter than its neighbours. Its
onset is where the power first rises, since the direct sound comes first but is often not the loudest.
"""

import numpy as np
import soxr

from edge.audio.samples import RATE_HZ, Doubles, Samples
from edge.dsp.fir import add_filtered

_RATE_HZ = 8000
_MS = _RATE_HZ // 1000
_FRAME = 160
_BAND_HZ = (120, 2000)
_EDGE_MS = 60
_PEAK_MS = 8
_BEFORE_MS = 80

# A round is this far over the background, and over the moments before it.
_RISE_DB = 7.5
# Beside a louder peak, a round is nearly as loud. A peak that stands well clear may be another gun's.
_UNDER_LOUDEST_DB = 6.0
_CLEAR_DB, _CLEAR_UNDER_LOUDEST_DB = 16.0, 15.0
# After a peak, for this many milliseconds, what is this much fainter is its echo.
_ECHOES = ((400, 2.5), (1200, 9.0))
_CLOSEST_MS = 250
# The direct sound may come this long before the loudest, and be this much fainter.
_DIRECT_MS, _DIRECT_UNDER_DB, _DIRECT_RISE_DB = 120, 20.0, 9.0
_SWELL_MS, _SWELL_STEP_MS, _SWELL_DB = 350, 25, 6.0
_TAIL_MS, _LEAST_TAIL = 150, 0.35
_LIKENESS_MS, _LEAST_LIKENESS = 150, 0.4


def find_rounds(samples: Samples) -> list[int]:
    """The sample at which each round begins, in order. None is found within 60 ms of either end."""
    samples = soxr.resample(samples, RATE_HZ, _RATE_HZ, "LQ")
    if len(samples) < 4 * _EDGE_MS * _MS:
        return []
    whitened = _whitened(samples)[: len(samples) // _MS * _MS]
    power = whitened**2
    by_ms = power.reshape(-1, _MS) @ np.full(_MS, 1 / _MS)
    by_ms += 1e-9 * by_ms.max() + 1e-30
    level_db = _decibels(_ahead(by_ms, _PEAK_MS))
    before_db = _decibels(_behind(by_ms, _BEFORE_MS))
    peaks = _without_clicks(_peaks(level_db, before_db), by_ms)
    onsets = [_onset(power, level_db, before_db, peak) for peak in peaks]
    if onsets:
        onsets[0] = _before_swell(power, by_ms, onsets[0])
    onsets[1:] = [_aligned(whitened, onsets[0], onset) for onset in onsets[1:]]
    return sorted(onset * (RATE_HZ // _RATE_HZ) for onset in onsets)


def _whitened(samples: Samples) -> Doubles:
    """The filter has minimum phase, so nothing of a loud shot comes out before its onset."""
    frames = samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME) * np.hanning(_FRAME)
    spectra = (abs(np.fft.rfft(frames)) ** 2).astype(np.float64)
    background = _background(spectra) + 1e-7 * spectra.mean() + 1e-30
    low, high = (np.fft.rfftfreq(_FRAME, 1 / _RATE_HZ).clip(10) / edge_hz for edge_hz in _BAND_HZ)
    # An empty band, such as the top of an 8 kHz recording, must not be raised.
    background = np.maximum(background, 0.1 * np.median(background[(low > 1) & (high < 1)]))
    cepstrum = np.fft.irfft(-0.5 * np.log(background * (1 + low**-4) * (1 + high**6)))
    cepstrum[1 : _FRAME // 2] *= 2
    cepstrum[_FRAME // 2 + 1 :] = 0
    response = np.fft.irfft(np.exp(np.fft.rfft(cepstrum)))[: _FRAME // 2]
    whitened, taps = np.zeros_like(samples), len(response)
    add_filtered(samples, response[::-1].astype(np.float32), whitened[taps - 1 :])
    whitened[:taps] = whitened[taps : 2 * taps]
    return whitened.astype(np.float64)


def _peaks(level_db: Doubles, before_db: Doubles) -> list[int]:
    """The millisecond of each round's loudest moment."""
    floor_db, loudest_db = _background(level_db), level_db.max()
    near_loudest_db = max(floor_db + _RISE_DB, loudest_db - _UNDER_LOUDEST_DB)
    clear_db = max(floor_db + _CLEAR_DB, loudest_db - _CLEAR_UNDER_LOUDEST_DB)
    free = np.where(level_db >= min(near_loudest_db, clear_db), level_db, -np.inf)
    peaks = []
    while free.max() > -np.inf:
        at = int(free.argmax())
        rise_db = level_db[at] - before_db[max(at - _DIRECT_MS, 0) : at + 1].min()
        if rise_db < (_RISE_DB if level_db[at] >= near_loudest_db else _CLEAR_DB):
            free[max(at - _PEAK_MS, 0) : at + _PEAK_MS] = -np.inf
            continue
        peaks.append(at)
        free[max(at - _CLOSEST_MS, 0) : at + _CLOSEST_MS] = -np.inf
        for within_ms, under_db in _ECHOES:
            after = free[at : at + within_ms]
            after[after < level_db[at] - under_db] = -np.inf
    return sorted(at for at in peaks if _EDGE_MS <= at < len(level_db) - _EDGE_MS)


def _without_clicks(peaks: list[int], by_ms: Doubles) -> list[int]:
    """A raindrop on the case is as loud as a far shot, but over at once. Rounds have like tails."""
    if len(peaks) < 2:
        return peaks
    excess = by_ms - np.median(by_ms)
    whole = np.array([excess[at : at + _TAIL_MS].sum() for at in peaks])
    tails = whole / np.array([by_ms[at : at + _PEAK_MS].sum() for at in peaks])
    kept = (tails >= _LEAST_TAIL * tails[whole.argmax()]) | (whole == whole.max())
    return [at for at, keep in zip(peaks, kept, strict=True) if keep]


def _before_swell(power: Doubles, by_ms: Doubles, onset: int) -> int:
    """Through trees, a far shot swells for a while. Go back to where the background was last heard."""
    last = onset // _MS - _SWELL_STEP_MS
    first = max(last - _SWELL_MS, 0)
    if last - first < _BEFORE_MS:
        return onset
    level_db = _decibels(_ahead(by_ms[first : last + _SWELL_STEP_MS], _SWELL_STEP_MS))[: last - first]
    background_db = np.median(level_db[:_BEFORE_MS])
    if level_db[-1] < background_db + _SWELL_DB:
        return onset
    start = (first + int(np.flatnonzero(level_db < background_db + _SWELL_DB / 2)[-1])) * _MS
    return start + _change_point(power[start : min(start + 2 * _SWELL_STEP_MS * _MS, onset)])


def _onset(power: Doubles, level_db: Doubles, before_db: Doubles, peak: int) -> int:
    first = max(peak - _DIRECT_MS, _EDGE_MS // 2)
    span = slice(first, peak + 1)
    risen = level_db[span] >= np.maximum(before_db[span] + _DIRECT_RISE_DB, level_db[peak] - _DIRECT_UNDER_DB)
    at = first + int(risen.argmax()) if risen.any() else peak
    start = (at - 15) * _MS
    return start + _change_point(power[start : (at + _PEAK_MS + 2) * _MS])


def _aligned(whitened: Doubles, first: int, onset: int) -> int:
    """A later round begins in the reverberation of the first, but came the same way and has its shape."""
    start = max(onset - _DIRECT_MS * _MS, first + _LIKENESS_MS * _MS)
    shape = whitened[first : first + _LIKENESS_MS * _MS]
    around = whitened[start : onset + (_DIRECT_MS + _LIKENESS_MS) * _MS]
    if len(around) < len(shape):
        return onset
    likeness = np.correlate(around, shape) / (np.linalg.norm(shape) * np.linalg.norm(around) + 1e-30)
    return start + int(likeness.argmax()) if likeness.max() >= _LEAST_LIKENESS else onset


def _change_point(power: Doubles) -> int:
    """The split into a quiet and a loud part that is likeliest (Akaike's criterion, as in seismology)."""
    energy = np.cumsum(power + 1e-3 * power.mean() + 1e-30)
    before = np.arange(_MS, len(power) - _MS)
    after = len(power) - before
    quiet, loud = energy[before - 1] / before, (energy[-1] - energy[before - 1]) / after
    cost = np.where(quiet < loud, before * np.log(quiet) + after * np.log(loud), np.inf)
    return int(before[cost.argmin()])


def _background(values: Doubles) -> Doubles:
    """What three tenths of the moments are below."""
    rank = 3 * len(values) // 10
    background: Doubles = np.partition(values, rank, axis=0)[rank]
    return background


def _ahead(values: Doubles, count: int) -> Doubles:
    """The mean of each value and those after it."""
    return _moving_mean(np.concatenate([values, np.full(count - 1, values[-1])]), count)


def _behind(values: Doubles, count: int) -> Doubles:
    """The mean of the values before each."""
    return _moving_mean(np.concatenate([np.full(count, np.median(values[:count])), values[:-1]]), count)


def _moving_mean(values: Doubles, count: int) -> Doubles:
    sums = np.concatenate([[0], values]).cumsum()
    means: Doubles = (sums[count:] - sums[:-count]) / count
    return means


def _decibels(power: Doubles) -> Doubles:
    return 10 * np.log10(power)
