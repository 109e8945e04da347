"""Files as recorders, converters and power cuts leave them."""

import io
import struct

import av
import numpy as np
import soundfile


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body + b"\0" * (len(body) % 2)


def wave(samples, rate_hz, before=b"", after=b"", declared=None):
    """16-bit mono, with other chunks round the audio. `declared` is the frames that the header claims."""
    data = pcm(samples).tobytes()
    head = b"WAVE" + chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, rate_hz, 2 * rate_hz, 2, 16)) + before
    size = len(data) if declared is None else 2 * declared
    riff = b"RIFF" + struct.pack("<I", len(head) + 8 + size + len(after))
    return riff + head + b"data" + struct.pack("<I", size) + data + after


def pcm(samples):
    return samples if samples.dtype == np.int16 else np.round(samples * 32767).astype("<i2")


def comment(text):
    return chunk(b"LIST", b"INFO" + chunk(b"ICMT", text.encode() + b"\0"))


def guano(timestamp):
    return chunk(b"guan", f"GUANO|Version: 1.0\nMake: Recorder\nTimestamp: {timestamp}\n".encode())


def bext(origination, samples_since_midnight=0):
    return chunk(b"bext", bytes(320) + origination + struct.pack("<Q", samples_since_midnight) + bytes(256))


def marker(seconds, rate_hz):
    """The block that a triggered AudioMoth writes in place of a quiet spell."""
    blocks = seconds * rate_hz // 256
    return np.array([1 if blocks >> bit & 1 else -1 for bit in range(32)] + [0] * 224, np.int16)


def encoded(samples, rate_hz, container, codec, channels=1, **options):
    file, layout = io.BytesIO(), "mono" if channels == 1 else "stereo"
    with av.open(file, "w", container, container_options=options) as output:
        stream = output.add_stream(codec, rate_hz, layout=layout)
        frame = av.AudioFrame.from_ndarray(pcm(samples).repeat(channels)[None], "s16", layout)
        frame.sample_rate, frame.pts = rate_hz, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def written(samples, rate_hz, style, **options):
    file = io.BytesIO()
    soundfile.write(file, samples, rate_hz, format=style, **options)
    return file.getvalue()


def headerless_mp3(samples, rate_hz):
    """Of varying bit rate, and without the first frame, which gives the length."""
    data = written(samples, rate_hz, "MP3", bitrate_mode="VARIABLE")
    return data[data.index(data[:2], 100) :]
