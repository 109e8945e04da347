import contextlib
import os
import threading
import time

import numpy as np
import pytest
import soundfile

from edge.audio.capture import choose
from edge.audio.microphone import Microphone
from tests.broker import wait_for


def inputs(*names):
    return [{"index": index, "name": name} for index, name in enumerate(names)]


def test_a_device_is_found_by_name_whatever_its_card_number():
    devices = inputs("HDMI: - (hw:0,0)", "USB PnP Sound Device: Audio (hw:2,0)")
    assert choose(devices, "USB PnP Sound Device: Audio (hw:1,0)", 0)["index"] == 1
    assert choose(devices, "usb", 0)["index"] == 1
    assert choose(inputs("sysdefault", "default"), "default", 0)["index"] == 1


def test_a_wrong_name_lists_the_inputs_and_never_falls_back():
    with pytest.raises(LookupError, match="there are: HDMI"):
        choose(inputs("HDMI"), "USB", 0)


def read_until(microphone, condition):
    return wait_for(lambda: condition(chunk := microphone.read()) and (chunk or True))


@pytest.fixture
def pulse_microphone(pulse, monkeypatch):
    for name, value in pulse.env.items():
        monkeypatch.setenv(name, value)
    with contextlib.closing(Microphone("pulse")) as microphone:
        yield microphone


def test_a_late_or_replugged_microphone_is_found_again(pulse, pulse_microphone, tmp_path):
    microphone = pulse_microphone
    soundfile.write(tmp_path / "tone.wav", 0.5 * np.sin(np.arange(96_000) * 2 * np.pi / 48), 48_000)
    for _ in range(2):
        read_until(microphone, lambda _: microphone.state.problem)
        pulse.plug_in()
        assert read_until(microphone, bool).spliced
        with pulse.play(tmp_path / "tone.wav"):
            chunk = read_until(microphone, lambda chunk: chunk and chunk.frames.std() > 0.3)
        assert np.abs(np.fft.rfft(chunk.frames[:, 0])).argmax() == 1000
        assert (microphone.state.state, microphone.state.problem) == ("ok", None)
        pulse.unplug()


@pytest.fixture
def fifo(tmp_path, monkeypatch):
    """An ALSA input that delivers what is written here, and stalls without an error otherwise."""
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "asound.conf").write_text(
        'pcm.fakemic { type file; slave.pcm { type null }; file "/dev/null"; '
        f'infile "{tmp_path}/fifo"; format raw }}\npcm.unopenable {{ type nosuchplugin }}\n'
    )
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(tmp_path / "asound.conf"))
    with os.fdopen(os.open(tmp_path / "fifo", os.O_RDWR), "wb", buffering=0) as pipe:
        yield pipe


def feed(fifo, seconds):
    def write():
        # In whole periods with pauses, as ALSA's file plugin does not wait for a short read.
        with contextlib.suppress(ValueError):  # the test is over
            for _ in range(seconds * 48):
                fifo.write(bytes(8000))
                time.sleep(0.001)

    feeder = threading.Thread(target=write, daemon=True)
    feeder.start()
    return feeder


def test_a_stalled_stream_is_noticed_and_capture_restarts(fifo):
    with contextlib.closing(Microphone("fakemic")) as microphone:
        feed(fifo, 2)
        read_until(microphone, bool)
        read_until(microphone, lambda _: microphone.state.state == "stalled")
        feed(fifo, 2)
        assert read_until(microphone, bool).spliced
        assert microphone.state.restarts == 1


def test_a_reader_that_falls_behind_skips_ahead_and_counts_the_loss(fifo):
    with contextlib.closing(Microphone("fakemic")) as microphone:
        feeder = feed(fifo, 30)
        read_until(microphone, bool)
        feeder.join(60)
        chunk = read_until(microphone, lambda chunk: chunk and chunk.spliced)
        assert chunk.dropped_s > 10
        assert chunk.lag_s < 2
