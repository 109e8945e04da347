"""The streaming sinusoid detector."""

from typing import Any

import numpy as np
from numba import njit

from edge.audio.samples import RATE_HZ, Floats, Samples
from edge.dsp.tracks.floor import empty_history, update_floor
from edge.dsp.tracks.linking import Links, empty_links, link
from edge.dsp.tracks.peaks import MAX_PEAKS, find_peaks, load_peak_models
from edge.dsp.tracks.spectrum import (
    BATCH,
    BINS,
    DECIMATION,
    FRAME,
    HOP,
    TAPS,
    decimate,
    empty_spectra,
    samples_needed,
    transform,
)
from edge.dsp.tracks.track import COLUMNS, FREQUENCY, Track

# Raise this with any change that alters the tracks: HMMs fit only the tracker that fed them.
TRACKER_VERSION = 1

# Work is done in fixed steps counted from sample 0, so the chunking cannot change a result.
STEP = BATCH * HOP * DECIMATION
_LOOK_AHEAD = (FRAME - HOP) * DECIMATION + TAPS
_CROSSOVER_HZ = 1300.0


class _Band:
    """Spectra, floor, peaks and links at one sample rate."""

    def __init__(self, decimation: int, search_hz: tuple[float, float], keep_hz: tuple[float, float]) -> None:
        self._hop = HOP * decimation
        self._delay = (FRAME - HOP) // 2 * decimation + (TAPS // 2 if decimation > 1 else 0)
        bin_hz, frames = RATE_HZ / decimation / FRAME, STEP // self._hop
        bins = (round(search_hz[0] / bin_hz), round(search_hz[1] / bin_hz))
        self._spectra, self._history = empty_spectra(frames), empty_history()
        self._links = empty_links(frames)
        # Plain tuples, since numba is slow to recognise a named one.
        settings = (bin_hz, bins, (keep_hz[0] / bin_hz, keep_hz[1] / bin_hz), load_peak_models())
        self._arguments = (*settings, self._spectra, self._history, tuple(self._links))

    def step(self, samples: Samples, valid: int, step: int, last: bool) -> list[Track]:
        """Analyse one step, of which the first `valid` samples are real."""
        finished = _follow(samples, valid, step, last, *self._arguments)
        if last:
            self._spectra.fill(0)
            self._history[:] = empty_history()
        if not finished:
            return []
        spans = self._links.spans[:finished].tolist()
        done = self._links.done[: spans[-1][2]].copy()
        tracks = []
        for frame, begin, end in spans:
            start = frame * self._hop + self._delay
            stop = start + (end - begin) * self._hop
            tracks.append(Track(start, stop, (step + 1) * STEP, done[begin:end]))
        return tracks


@njit(cache=True)
def _follow(
    samples: Samples,
    valid: int,
    step: int,
    last: bool,
    bin_hz: float,
    bins: tuple[int, int],
    kept_bins: tuple[float, float],
    mixtures: Floats,
    spectra: Floats,
    history: Floats,
    state: tuple[Any, ...],
) -> int:
    """Returns how many tracks were finished."""
    links, room = Links(*state), spectra.shape[2] - 1
    frames = min(max((valid - FRAME) // HOP + 1, 0), room)
    floor, counts = np.zeros(BINS, np.float32), np.empty(frames, np.int64)
    peaks = np.empty((frames, MAX_PEAKS, COLUMNS), np.float32)
    transform(samples, spectra)
    update_floor(spectra, frames, step, history, floor)
    find_peaks(spectra, frames, floor, bins, mixtures, peaks, counts)
    finished: int = link(peaks, counts, step * room, last, links, kept_bins)
    for point in range(links.spans[finished - 1, 2] if finished else 0):
        links.done[point, FREQUENCY] *= np.float32(bin_hz)
    return finished


class Tracker:
    """Finds frequency tracks from 250 Hz to 11 kHz.

    Frames of 5.3 ms follow fast song. They cannot resolve a dove, so a second band, decimated,
    has frames of 21 ms. The bands overlap, and a track belongs to the one that holds its mean.
    """

    def __init__(self) -> None:
        self._low = _Band(DECIMATION, (190.0, 1900.0), (250.0, _CROSSOVER_HZ))
        self._high = _Band(1, (750.0, 11_250.0), (_CROSSOVER_HZ, 11_000.0))
        self._buffer = np.zeros(STEP + _LOOK_AHEAD, np.float32)
        self._decimated = np.zeros(samples_needed(BATCH), np.float32)
        self._filled = 0
        self._steps = 0

    @property
    def reported(self) -> int:
        """Every track still to come will have a `reported` later than this."""
        return self._steps * STEP

    def push(self, samples: Samples) -> list[Track]:
        tracks = []
        while len(samples):
            taken = min(len(samples), len(self._buffer) - self._filled)
            self._buffer[self._filled : self._filled + taken] = samples[:taken]
            self._filled += taken
            samples = samples[taken:]
            if self._filled == len(self._buffer):
                tracks += self._step(last=False)
                self._buffer[:_LOOK_AHEAD] = self._buffer[STEP:]
                self._filled = _LOOK_AHEAD
        return tracks

    def flush(self) -> list[Track]:
        """Finish every track and go back to sample 0."""
        self._buffer[self._filled :] = 0
        tracks = self._step(last=True)
        self._filled = self._steps = 0
        return tracks

    def _step(self, last: bool) -> list[Track]:
        decimate(self._buffer, self._decimated)
        valid_low = (self._filled - TAPS) // DECIMATION
        tracks = self._high.step(self._buffer, self._filled, self._steps, last)
        tracks += self._low.step(self._decimated, valid_low, self._steps, last)
        self._steps += 1
        tracks.sort(key=lambda track: track.start)
        return tracks


def tracks_of(samples: Samples) -> list[Track]:
    """All the tracks of one recording."""
    tracker = Tracker()
    return tracker.push(samples) + tracker.flush()
