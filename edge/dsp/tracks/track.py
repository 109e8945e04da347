"""One sinusoid followed through time."""

from dataclasses import dataclass

from edge.audio.samples import RATE_HZ, Floats

__all__ = ["Floats"]

# Columns of Track.frames.
FREQUENCY, LEVEL, SNR, PURITY = range(4)
COLUMNS = 4


@dataclass(frozen=True, slots=True, eq=False)
class Track:
    """A frequency track. Times are sample indices; the frames are evenly spaced between them.

    `reported` is when the tracker gave the track out. It does not depend on the chunking, so
    stored tracks can be replayed exactly as they were streamed.
    """

    start: int
    end: int
    reported: int
    frames: Floats  # (frames, COLUMNS)

    @property
    def frequency_hz(self) -> Floats:
        return self.frames[:, FREQUENCY]

    @property
    def snr_db(self) -> Floats:
        """Height of each frame's peak over the noise floor, which no gain changes."""
        return self.frames[:, SNR]

    @property
    def duration_s(self) -> float:
        return (self.end - self.start) / RATE_HZ

    @property
    def strength_db(self) -> float:
        return float(sum(self.snr_db.tolist())) / len(self.frames)  # on so few, quicker than numpy

    @property
    def band_hz(self) -> tuple[float, float]:
        frequencies = self.frequency_hz.tolist()
        return min(frequencies), max(frequencies)
