import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.mqtt.messages import compact
from tests.samples import alert


def test_the_bytes_of_version_1_still_decode():
    payload = bytes.fromhex(
        "f11c 0102030405060708 1112131415161718 0a0b0c0d 00000007 6b49d200 007b 2648 0003 000c"
    )
    decoded = compact.unpack(payload, "ridge")
    assert (decoded.kind, decoded.seq, decoded.confidence, decoded.count) == ("gunshot", 7, 0.98, 3)
    assert decoded.time.timestamp() == 1_800_000_000.123
    assert compact.pack(decoded) == payload


@given(st.lists(st.floats(-900_000, 900_000), min_size=1, max_size=32), st.none() | st.floats(0, 60_000))
def test_a_timed_shot_fits_51_bytes_with_its_first_three_rounds(onsets_ms, error_ms):
    payload = compact.pack(
        alert("gunshot", onsets_ms=onsets_ms, clock_error_ms=error_ms, peak=0.9876, possible=True)
    )
    decoded = compact.unpack(payload, "ridge")
    assert len(payload) <= 51
    assert decoded.onsets_ms == pytest.approx(onsets_ms[:3], abs=0.126)
    assert decoded.clock_error_ms == (error_ms and pytest.approx(error_ms, rel=1e-3, abs=1e-3))
    assert (decoded.peak, decoded.possible) == (0.9876, True)


def test_a_resumed_saw_is_still_38_bytes():
    payload = compact.pack(alert("chainsaw", phase="update", resumed=True))
    assert len(payload) == 38
    assert compact.unpack(payload, "ridge").resumed


@given(st.binary(max_size=16))
def test_a_junk_extension_is_a_value_error_or_valid(junk):
    payload = compact.EXTENDED_MARK + compact.pack(alert("gunshot"))[1:] + junk
    with contextlib.suppress(ValueError):
        assert len(compact.unpack(payload, "ridge").onsets_ms or ()) == (len(junk) - 4) / 3
