"""The surest bouts of each label, as short sounds and pictures that a person can check."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image, ImageDraw

from edge.analysis.bouts import Bout
from edge.analysis.results import FileResult
from edge.analysis.survey.activity import Subject, local_time, subject_of
from edge.audio.files import load
from edge.audio.samples import RATE_HZ, Samples
from edge.dsp.sonogram import sonogram
from edge.system.errors import InputError

CLIP_S = 6
CLIPS_A_SITE = 3
_SIZE = (540, 220)
_MARGIN = (52, 22)


@dataclass(frozen=True)
class BestBout:
    site: str
    subject: Subject
    bout: Bout
    file: str
    start_s: float
    """Of its clip."""
    local_time: datetime | None


class BestBouts:
    def __init__(self) -> None:
        self._best: defaultdict[tuple[str, Subject], list[BestBout]] = defaultdict(list)

    def add(self, site: str, result: FileResult) -> None:
        for bout in result.bouts:
            subject = subject_of(result, bout.label, bout.possible)
            start_s = max(min(bout.peak_s - CLIP_S / 2, result.duration_s - CLIP_S), 0)
            best = self._best[site, subject]
            best.append(
                BestBout(site, subject, bout, result.file or "", start_s, local_time(result, start_s))
            )
            best.sort(key=lambda each: -each.bout.confidence)
            del best[CLIPS_A_SITE:]

    def named(self) -> Iterator[tuple[str, BestBout]]:
        """Each with a file name of its own."""
        used = set()
        for site, subject in sorted(self._best, key=lambda key: (key[1].label, key[1].possible, key[0])):
            words = ("possible " * subject.possible + subject.label, site)
            stem, rank = "-".join(re.sub(r"\W+", "_", word)[:28] for word in words), 1
            for each in self._best[site, subject]:
                while (name := f"{stem}-{rank}").casefold() in used:
                    rank += 1
                used.add(name.casefold())
                yield name, each


def write_clip(task: tuple[Path, BestBout]) -> str | None:
    """Writes a WAV and a PNG, named after the path. If the recording has gone, it says so."""
    stem, best = task
    try:
        samples = load(Path(best.file), best.start_s, best.start_s + CLIP_S)
    except InputError as error:
        return str(error)
    # Far sounds are faint, so a clip is made as loud as it can be.
    samples *= 0.9 / max(np.abs(samples).max(), 1e-4)
    sound = io.BytesIO()
    soundfile.write(sound, samples, RATE_HZ, "PCM_16", format="WAV")
    stem.with_suffix(".wav").write_bytes(sound.getvalue())
    _with_axes(samples, top_hz=8000 if best.bout.high_hz <= 8000 else 12_000).save(stem.with_suffix(".png"))
    return None


def _with_axes(samples: Samples, top_hz: int) -> Image.Image:
    (width, height), (left, below) = _SIZE, _MARGIN
    shades = sonogram(samples, RATE_HZ, top_hz, width).resize(_SIZE)
    picture = Image.new("P", (left + width, height + below))
    picture.putpalette(shades.getpalette() or [])
    picture.paste(shades, (left, 0))
    draw, lightest, seconds = ImageDraw.Draw(picture), 63, len(samples) / RATE_HZ
    for hz in range(2000, top_hz, 2000):
        draw.text(
            (left - 4, height * (1 - hz / top_hz)), f"{hz // 1000} kHz", lightest, anchor="rm", font_size=16
        )
    for second in range(int(seconds - 0.25) + 1):
        draw.text(
            (left + width * second / seconds, height + 2), f"{second} s", lightest, anchor="ma", font_size=16
        )
    return picture
