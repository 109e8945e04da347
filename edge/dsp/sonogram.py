"""A spectrogram as a picture, for people."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from edge.audio.samples import Samples

_FRAME_S = 0.032
_RANGE_DB = 50
_SHADES = ((12, 24, 22), (24, 84, 80), (72, 160, 110), (222, 208, 84), (255, 250, 230))


def sonogram(samples: Samples, rate_hz: int, top_hz: int = 8000, columns: int = 720) -> Image.Image:
    """Time runs to the right, and pitch upward from 0 to `top_hz`."""
    frame, rows = round(_FRAME_S * rate_hz), round(top_hz * _FRAME_S)
    starts = np.linspace(0, len(samples), columns).astype(int)
    frames = sliding_window_view(np.pad(samples, (frame // 2, frame)), frame)[starts] * np.hanning(frame)
    level_db = 20 * np.log10(np.abs(np.fft.rfft(frames))[:, :rows] + 1e-9)
    quiet_db = max(np.percentile(level_db, 30), level_db.max() - 1.5 * _RANGE_DB)
    shade = np.zeros((rows, columns))
    shade[: level_db.shape[1]] = (level_db.T - quiet_db) / max(level_db.max() - quiet_db, _RANGE_DB)
    picture = Image.fromarray((63 * shade[::-1].clip(0, 1)).astype(np.uint8))
    steps = np.linspace(0, len(_SHADES) - 1, 64)
    palette = [np.interp(steps, range(len(_SHADES)), channel) for channel in zip(*_SHADES, strict=True)]
    picture.putpalette(np.stack(palette, axis=1).astype(np.uint8).tobytes())
    return picture
