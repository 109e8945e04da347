import contextlib
import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.mqtt.messages import compact, digest
from edge.mqtt.messages.requests import AnyRequest, ClipRequest
from edge.mqtt.messages.topics import OversizedError, WrongNodeError, decode
from edge.mqtt.messages.update import Offer
from tests.samples import alert

MINIMAL = {
    "v": 1,
    "id": "anything",
    "node": "ridge",
    "kind": "species",
    "label": "Parus major",
    "incident": "x",
    "phase": "start",
    "time": "2027-03-04T05:06:07.890Z",
    "clock": "synced",
    "confidence": 0.97,
}


def test_the_fixed_fields_alone_make_an_alert_and_come_back_unchanged():
    _, [decoded] = decode("forest", "forest/ridge/alert/species", json.dumps(MINIMAL | {"new": 1}).encode())
    assert json.loads(decoded.encode()) == MINIMAL


@given(
    st.sampled_from(["chainsaw", "gunshot"]),
    st.sampled_from(["start", "update", "end"]),
    st.sampled_from(["synced", "unsynced"]),
    st.integers(0, 10_000),
    st.integers(1, 2**32 - 1),
)
def test_a_compact_threat_fits_51_bytes_and_loses_nothing(kind, phase, clock, steps, seq):
    fields = {"stream": "0a0b0c0d", "seq": seq, "count": 3, "duration_s": 12, "clip": True}
    original = alert(kind, phase=phase, clock=clock, confidence=steps / 10_000, **fields)
    payload = compact.pack(original)
    assert len(payload) <= 51
    assert decode("forest", f"forest/ridge/alert/{kind}", payload) == ("ridge", [original])


def test_a_digest_carries_whole_alerts_in_a_fraction_of_the_bytes():
    alerts = [alert(seq=seq) for seq in range(digest.MAX_ALERTS)]
    payload = digest.pack(alerts)
    assert decode("a/b", "a/b/ridge/digest", payload) == ("ridge", alerts)
    assert len(payload) < sum(len(each.encode()) for each in alerts) / 5


def test_a_message_for_another_node_or_of_too_great_a_size_is_refused():
    with pytest.raises(WrongNodeError):
        decode("forest", "forest/valley/alert/species", alert().encode())
    with pytest.raises(OversizedError):
        decode("forest", "forest/ridge/status", bytes(100_000))
    with pytest.raises(ValueError, match="too large"):
        decode("forest", "forest/ridge/digest", gzip.compress(bytes(10_000_000)))


@given(st.sampled_from(["alert/gunshot", "digest", "status", "reply"]), st.binary(min_size=37, max_size=37))
def test_junk_is_a_value_error_or_a_valid_alert(leaf, junk):
    with contextlib.suppress(ValueError):
        _, [decoded] = decode("forest", f"forest/ridge/{leaf}", compact.MARK + junk)
        assert 0 <= decoded.confidence <= 1


@pytest.mark.parametrize("message", [AnyRequest, Offer])
def test_pydantic_compiles_no_class_of_all_letters_which_takes_megabytes(message):
    assert "\\w" not in json.dumps(message.model_json_schema())


@pytest.mark.parametrize("name", ["", "../outbox", "a" * 65])
def test_a_clip_is_asked_for_only_by_a_short_plain_id(name):
    assert ClipRequest(id="r1", alert="a" * 64)
    with pytest.raises(ValueError, match="alert"):
        ClipRequest(id="r1", alert=name)
