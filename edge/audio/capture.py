"""The capture process: from PortAudio into the ring.

It is a process because a stalled stream can only be killed, and because PortAudio lists devices only
once. It imports no numpy, to stay small. It reports in lines. The format, an error, and that audio
flows are JSON. Each block is three numbers, since JSON would cost more than the block's copying.
"""

import contextlib
import ctypes
import json
import os
import re
import signal
import sys
import threading
import time
from typing import Any

from edge.audio.ring import SAMPLE_BYTES, Ring
from edge.system.memory import give_back_memory

_RATES_HZ = (48_000, 44_100, 32_000, 24_000, 96_000, 22_050, 16_000, 192_000, 8_000)
_PERIODS = 2
"""Asked for in a block. PortAudio may join them, and the card wakes this process for each that is left."""
# ALSA puts the card's number in its name, and the number changes from boot to boot.
_CARD_NUMBER = re.compile(r"\s*\((plug)?hw:\d+,\d+\)")


def choose(inputs: list[dict[str, Any]], wanted: str, default_index: int) -> dict[str, Any]:
    """The input with that name, or else the first whose name contains it."""
    if not inputs:
        raise LookupError("there is no audio input; is the microphone plugged in, and not in use?")
    if not wanted:
        return next((device for device in inputs if device["index"] == default_index), inputs[0])
    names = [_CARD_NUMBER.sub("", device["name"]) for device in inputs]
    key = _CARD_NUMBER.sub("", wanted).casefold()
    matches = [(name.casefold() != key, n) for n, name in enumerate(names) if key in name.casefold()]
    if not matches:
        raise LookupError(f'no free input is named "{wanted}"; there are: {", ".join(names)}')
    return inputs[min(matches)[1]]


def _open(wanted: str, block_s: float) -> tuple[Any, str]:
    import sounddevice

    inputs = [device for device in sounddevice.query_devices() if device["max_input_channels"]]
    device = choose(inputs, wanted, sounddevice.default.device[0])
    most = device["max_input_channels"]
    failure = None
    # Asking a stereo device for mono would give its left channel, which may be the dead one.
    for channels in dict.fromkeys([min(most, 2), 1, most]):
        for rate_hz in (*_RATES_HZ, device["default_samplerate"]):
            try:
                stream = sounddevice.RawInputStream(
                    rate_hz,
                    round(rate_hz * block_s / _PERIODS),
                    device["index"],
                    channels,
                    "float32",
                    2 * block_s,
                )
                stream.start()
            except sounddevice.PortAudioError as error:
                failure = failure or error
            else:
                return stream, _CARD_NUMBER.sub("", device["name"])
    raise LookupError(f"{device['name']} cannot be opened: {failure}")


def _unload_unused_plugins() -> None:
    """To list the devices, ALSA loaded every plugin that is installed. With FFmpeg's, that is 11 MB."""
    with contextlib.suppress(OSError):
        ctypes.CDLL("libasound.so.2").snd_config_update_free_global()
    give_back_memory()


def _die_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


def _say(reports: int, message: object) -> None:
    os.write(reports, f"{json.dumps(message)}\n".encode())


def _capture(reports: int, ring_descriptor: int, block_s: float, wanted: str) -> None:
    stream, name = _open(wanted, block_s)
    rate_hz = round(stream.samplerate)
    frames = round(rate_hz * block_s)
    block_bytes = frames * stream.channels * SAMPLE_BYTES
    ring = Ring(ring_descriptor, block_bytes)
    _say(reports, {"name": name, "rate_hz": rate_hz, "channels": stream.channels, "block_bytes": block_bytes})
    _unload_unused_plugins()
    # This is kept, so that every block ends with one of the card's periods and does not wait for the next.
    head = bytes(stream.read(stream.blocksize)[0])
    _say(reports, "flowing")
    index = 0
    while True:
        block, overflowed = stream.read(frames - stream.blocksize * bool(head))
        if head:
            block, head = head + bytes(block), b""
        # The block ended before the audio that is already waiting behind it began.
        waiting_s = stream.read_available / rate_hz
        ended_s = time.clock_gettime(time.CLOCK_BOOTTIME) - waiting_s
        ring.write(index, block)
        os.write(reports, b"%d %d %.6f\n" % (index, overflowed, ended_s))
        index += 1


def _main() -> None:
    # Sound drivers print to standard output, so the reports move out of their way.
    reports = os.dup(1)
    os.dup2(2, 1)

    for ignored in (signal.SIGINT, signal.SIGHUP):
        signal.signal(ignored, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    try:
        _capture(reports, int(sys.argv[1]), float(sys.argv[2]), sys.argv[3])
    except Exception as error:
        _say(reports, {"error": f"{error}{'; install libportaudio2' * ('library not found' in str(error))}"})
    os._exit(1)  # A normal exit would close the stream, which can hang.


if __name__ == "__main__":
    _main()
