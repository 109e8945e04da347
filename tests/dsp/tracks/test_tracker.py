import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.audio.samples import RATE_HZ
from edge.dsp.tracks.tracker import Tracker, tracks_of
from tests.dsp.tracks.signals import chirp, in_chunks, scene

SECONDS = np.arange(6 * RATE_HZ) / RATE_HZ
DUET = scene(2.3, [(0.4, chirp(3000, 6000, 0.2)), (0.9, chirp(450, 470, 0.5)), (2.1, chirp(8000, 7000, 0.2))])


def as_values(tracks):
    return [(track.start, track.end, track.reported, track.frames.tobytes()) for track in tracks]


@pytest.mark.parametrize(
    ("from_hz", "to_hz", "seconds", "tolerance_hz"),
    [
        (450, 450, 0.4, 3),
        (400, 700, 0.3, 6),
        (1100, 1700, 0.15, 15),
        (2000, 2000, 0.3, 15),
        (3000, 6000, 0.1, 20),
        (8000, 3000, 0.05, 50),
        (10_500, 9000, 0.1, 20),
    ],
)
def test_a_chirp_in_noise_is_recovered(from_hz, to_hz, seconds, tolerance_hz):
    (track,) = tracks_of(scene(2, [(0.95, chirp(from_hz, to_hz, seconds))], noise=0.02))
    assert track.start / RATE_HZ == pytest.approx(0.95, abs=0.012)
    assert track.duration_s == pytest.approx(seconds, abs=0.02)
    edges = np.linspace(track.start, track.end, len(track.frames) + 1) / RATE_HZ
    truth = np.interp((edges[1:] + edges[:-1]) / 2, [0.95, 0.95 + seconds], [from_hz, to_hz])
    assert np.median(np.abs(track.frequency_hz - truth)) < tolerance_hz


def test_birds_that_sing_at_once_get_a_track_each():
    notes = [(1, chirp(2000, 3000, 0.2)), (1.05, chirp(7000, 5000, 0.2)), (0.9, chirp(500, 500, 0.4))]
    means = sorted(track.frequency_hz.mean() for track in tracks_of(scene(2, notes)))
    assert means == pytest.approx([500, 2500, 6000], rel=0.02)


@given(st.lists(st.integers(0, len(DUET)), max_size=12))
def test_any_chunking_gives_the_same_tracks(cuts):
    expected = as_values(tracks_of(DUET))
    assert len(expected) == 3
    assert as_values(in_chunks(Tracker(), DUET, cuts)) == expected


def test_flush_forgets_the_stream():
    tracker = Tracker()
    in_chunks(tracker, DUET[::-1] * 1e-3, [])
    assert as_values(in_chunks(tracker, DUET, [])) == as_values(tracks_of(DUET))


def test_gain_changes_no_track():
    for loud, quiet in zip(tracks_of(DUET), tracks_of(DUET * np.float32(10**-1.5)), strict=True):
        assert (loud.start, loud.end) == (quiet.start, quiet.end)
        np.testing.assert_allclose(loud.frequency_hz, quiet.frequency_hz, atol=0.1)
        np.testing.assert_allclose(loud.snr_db, quiet.snr_db, atol=0.01)


def test_a_note_in_half_a_second_of_audio_is_found():
    (track,) = tracks_of(scene(0.5, [(0.02, chirp(4000, 5000, 0.2))]))
    assert track.band_hz == pytest.approx((4000, 5000), rel=0.02)


def test_a_note_after_digital_silence_is_the_only_track():
    samples = np.concatenate([np.zeros(2 * RATE_HZ, np.float32), scene(2, [(1, chirp(4000, 5000, 0.2))])])
    longest, *others = sorted(tracks_of(samples), key=lambda track: -track.duration_s)
    assert longest.duration_s == pytest.approx(0.2, abs=0.01)
    assert not others


@pytest.mark.parametrize(
    "samples",
    [
        pytest.param(np.zeros(0), id="nothing"),
        pytest.param(np.zeros_like(SECONDS), id="zeros"),
        pytest.param(np.full_like(SECONDS, 0.3), id="constant"),
        pytest.param(scene(20, []), id="white noise"),
        pytest.param(np.sign(scene(6, [])), id="clipped noise"),
        pytest.param(SECONDS % 1 == 0.5, id="clicks"),
        pytest.param(sum(np.sin(2 * np.pi * 50 * n * SECONDS) / n for n in range(1, 20)) / 5, id="hum"),
        pytest.param(scene(6, []) + 0.2 * np.sin(2 * np.pi * 5200 * SECONDS), id="cicada"),
        pytest.param(
            scene(6, []) + 0.2 * np.sin(2 * np.pi * 4500 * SECONDS) * (SECONDS * 25 % 1 < 0.6), id="cricket"
        ),
    ],
)
def test_what_is_no_note_gives_no_track(samples):
    assert tracks_of(samples.astype(np.float32)) == []
