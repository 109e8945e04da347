"""Recordings in place of a microphone."""

import logging
import time
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from pathlib import Path

from edge.audio.conditioner import BLOCK_S
from edge.audio.files import Recording
from edge.audio.samples import RATE_HZ
from edge.audio.source import CHUNK_S, Chunk, Moment, SourceState
from edge.system.clock import boot_s
from edge.system.errors import InputError

log = logging.getLogger(__name__)


class Player:
    """It waits for its reader, so nothing is ever shed. A bad file is named, and the rest go on.

    A dated file's audio has its recorder's time, and a gap before it passes at once.
    """

    live = False

    def __init__(self, paths: Sequence[Path], paced: bool) -> None:
        self.state = SourceState("files")
        self.finished = False
        self.unreadable = 0
        self.zone: tzinfo | None = None
        """Of the start times that name none."""
        self._paced = paced
        self._played_to = self._due = 0.0
        self._chunks = self._play(paths)

    def read(self) -> Chunk | None:
        chunk = next(self._chunks, None)
        self.finished = chunk is None
        if self._paced:
            time.sleep(max(0, self._due - boot_s()))
        return chunk

    def close(self) -> None:
        """A file has no device to let go of, and goes on from where it was."""

    def _play(self, paths: Sequence[Path]) -> Iterator[Chunk]:
        self._played_to = boot_s()
        for path in paths:
            try:
                with Recording(path, self.zone) as recording:
                    yield from self._play_one(recording)
            except InputError as error:
                self.unreadable += 1
                log.warning("%s", error)
            else:
                if recording.damage:
                    log.warning("%s: %s", path, recording.damage)

    def _play_one(self, recording: Recording) -> Iterator[Chunk]:
        self.state.rate_hz, self.state.channels = recording.rate_hz, recording.channels
        started, played_s = recording.started, 0.0
        held_back = recording.rate_hz != RATE_HZ
        # A file's audio has no lead (see `Lane`), so in real time its alerts would wait for a second chunk.
        blocks = recording.blocks_after_gaps(block_s=BLOCK_S if self._paced else CHUNK_S)
        for index, (gap_s, frames) in enumerate(blocks):
            played_s += gap_s + len(frames) / recording.rate_hz
            self._played_to += len(frames) / recording.rate_hz
            # A block that completes none of the listener's seconds comes with the next, to save a wake-up.
            early = index % 2 == held_back and not recording.markers
            self._due = self._played_to + BLOCK_S * early
            ended = Moment(started.timestamp() + played_s, True) if started else Moment(self._played_to)
            yield Chunk(frames, recording.rate_hz, ended, spliced=index == 0 or gap_s > 0)
