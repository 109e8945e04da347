"""A synthesised birdsong for the demo. It is made from a formula, and is no recording."""

import numpy as np

from edge.audio.samples import RATE_HZ, Samples

SPECIES = "Parus major"

# The great tit's see-saw: (start_s, duration_s, level, frequencies in Hz that the note glides through).
_MOTIF = (
    (0.00, 0.06, 0.8, (4550.0, 4700.0, 4650.0)),
    (0.12, 0.10, 1.0, (3500.0, 3500.0, 3450.0)),
)
_MOTIF_S = 0.27
_MOTIFS_A_PHRASE = 7
_PHRASES = 3
_PAUSE_S = 0.6


def song() -> Samples:
    """About seven seconds of `SPECIES`, dry, with its peak at 1."""
    phrase_s = _MOTIFS_A_PHRASE * _MOTIF_S + _PAUSE_S
    sound = np.zeros(round(_PHRASES * phrase_s * RATE_HZ), np.float32)
    for phrase, motif in np.ndindex(_PHRASES, _MOTIFS_A_PHRASE):
        for start_s, duration_s, level, glide_hz in _MOTIF:
            at = round((phrase * phrase_s + motif * _MOTIF_S + start_s) * RATE_HZ)
            note = level * _note(duration_s, glide_hz)
            sound[at : at + len(note)] += note
    sound /= np.abs(sound).max()
    return sound


def _note(duration_s: float, glide_hz: tuple[float, ...]) -> Samples:
    progress = np.linspace(0, 1, round(duration_s * RATE_HZ))
    frequency_hz = np.interp(progress, np.linspace(0, 1, len(glide_hz)), glide_hz)
    envelope = np.sqrt(np.abs(np.sin(np.pi * progress)))
    return np.asarray(envelope * np.sin(2 * np.pi * np.cumsum(frequency_hz) / RATE_HZ), np.float32)
