from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from edge.audio.files import Recording
from tests.audio.recordings import bext, comment, guano, wave

RATE_HZ = 8000


def opened(folder, name, zone=None, **chunks):
    (folder / name).write_bytes(wave(np.zeros(80), RATE_HZ, **chunks))
    return Recording(folder / name, zone)


@pytest.mark.parametrize(
    ("name", "stamp"),
    [
        ("20240501_060000.WAV", "2024-05-01T06:00:00"),
        ("20240501_060000T.WAV", "2024-05-01T06:00:00"),
        ("24E144055E080032_20240501_060000.WAV", "2024-05-01T06:00:00"),
        ("SMA01234_20240501_060000.wav", "2024-05-01T06:00:00"),
        ("SITE__0__20240501$060000.wav", "2024-05-01T06:00:00"),
        ("20240501060000.wav", "2024-05-01T06:00:00"),
        ("2024-05-01 06.00.00.wav", "2024-05-01T06:00:00"),
        ("2024-05-01-birdnet-06:00:00.wav", "2024-05-01T06:00:00"),
        ("20240501_060000-0001.wav", "2024-05-01T06:00:00"),
        ("20240501_060000-070000.wav", "2024-05-01T06:00:00"),
        ("20240501_060000_Zambezi.wav", "2024-05-01T06:00:00"),
        ("20240501T060000+1000_REC.wav", "2024-05-01T06:00:00+10:00"),
        ("S20240501T060000250000+0930_E20240501T070000250000+0930.wav", "2024-05-01T06:00:00.250000+09:30"),
        ("Swift_20240501_060000(-0500).wav", "2024-05-01T06:00:00-05:00"),
        ("2024-05-01T06-00-00.5Z.wav", "2024-05-01T06:00:00.500000+00:00"),
        ("6631DA60.WAV", "2024-05-01T06:00:00+00:00"),
        ("19700101_000000.WAV", None),
        ("20240231_060000.wav", None),
        ("XC2024050106000012.wav", None),
        ("60123456.wav", None),
        ("dawn.wav", None),
    ],
)
def test_the_usual_file_names_give_a_start(tmp_path, name, stamp):
    with opened(tmp_path, name) as recording:
        assert (recording.stamp and recording.stamp.isoformat()) == stamp


@pytest.mark.parametrize(
    ("chunks", "stamp"),
    [
        ({"after": guano("2024-05-01T06:00:00-05:00")}, "2024-05-01T06:00:00-05:00"),
        ({"before": guano("2024-05-01 06:00:00.25-5:00")}, "2024-05-01T06:00:00.250000-05:00"),
        ({"after": guano("2024-05-01T06:00:00")}, "2024-05-01T06:00:00"),
        ({"before": bext(b"2024-05-0106:00:00", 7)}, "2024-05-01T06:00:00"),
        ({"before": bext(b"2024:05:0106-00-00", RATE_HZ * 21_600 + 2000)}, "2024-05-01T06:00:00.250000"),
        (
            {"before": comment("Recorded at 06:00:00.125 01/05/2024 (UTC-3:30) by AudioMoth")},
            "2024-05-01T06:00:00.125000-03:30",
        ),
        (
            {"before": bext(b"2023-01-0100:00:00"), "after": guano("2024-05-01T06Z")},
            "2024-05-01T06:00:00+00:00",
        ),
        ({"after": guano("soon")}, "2020-02-02T02:02:02"),
        ({"before": bext(bytes(18))}, "2020-02-02T02:02:02"),
    ],
)
def test_sound_metadata_outranks_the_name(tmp_path, chunks, stamp):
    with opened(tmp_path, "20200202_020202.wav", **chunks) as recording:
        assert recording.stamp.isoformat() == stamp


def test_the_users_zone_serves_only_times_that_name_none(tmp_path):
    berlin = ZoneInfo("Europe/Berlin")
    for name, zone, hour in [("20240501_060000.wav", berlin, 4), ("20240501_060000Z.wav", berlin, 6)]:
        with opened(tmp_path, name, zone) as recording:
            assert recording.started == datetime(2024, 5, 1, hour, tzinfo=UTC)
    with opened(tmp_path, "20240501_060000.wav") as recording:
        assert recording.started is None
