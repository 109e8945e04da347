import io
import json

import numpy as np
import pytest
import soundfile
from PIL import Image

from edge.station import clips
from edge.station.clock import HOUR_MS, MINUTE_MS
from edge.station.simulated import SimulatedNode


def opus(samples):
    file = io.BytesIO()
    soundfile.write(file, samples, 24_000, "OPUS", format="OGG")
    return file.getvalue()


def clip_state(room, event):
    return next(iter(room.get("event", id=event.id)["clips"]), {}).get("state")


def test_a_clip_is_fetched_only_on_request_and_only_once(room):
    node = SimulatedNode("a")
    (event,) = room.take(node.alert("gunshot", room.now))
    assert (clip_state(room, event), room.asked()) == ("available", [])
    assert room.http.get("/api/clip.wav", params={"id": event.id}).status_code == 404
    room.post("clip", id=event.id)
    room.post("clip", id=event.id)
    assert clip_state(room, event) == "waiting"
    (body,) = room.asked()
    room.take(*node.answer(body, room.now))
    room.post("clip", id=event.id)
    assert (clip_state(room, event), room.asked()) == ("ready", [])
    wav = room.http.get("/api/clip.wav", params={"id": event.id}).content
    assert soundfile.info(io.BytesIO(wav)).duration == pytest.approx(6, abs=0.05)


def test_every_clip_of_an_incident_can_be_played(room):
    node = SimulatedNode("a")
    (event,) = room.take(node.alert("gunshot", room.now - 2 * MINUTE_MS), node.update(room.now))
    offered = [
        {"id": clip["incident"], "alert": clip["alert"]} for clip in room.get("event", id=event.id)["clips"]
    ]
    assert [clip["alert"] for clip in offered] == [alert.id for alert in node.alerts]
    for clip in offered:
        room.post("clip", **clip)
    room.answer_as(node)
    assert (
        len({room.http.get("/api/clip.wav", params=clip).raise_for_status().content for clip in offered}) == 2
    )


def test_prefetching_asks_once_for_the_highest_score_and_only_where_the_node_allows_it(room):
    node, private = SimulatedNode("a"), SimulatedNode("b", allows=())
    room.take(private.status(room.now), private.alert("gunshot", room.now), node.alert("gunshot", room.now))
    room.take(node.update(room.now + 1, confidence=0.99))
    assert [room.post("prefetch", ids=[1, 2, 3])["asked"] for _ in range(2)] == [1, 0]
    assert [json.loads(body)["alert"] for body in room.asked()] == [node.alerts[1].id]


def test_prefetching_spares_a_node_that_is_away_or_has_spent_its_budget(room):
    node = SimulatedNode("a")
    events = room.take(*(node.alert("gunshot", room.now - hours * HOUR_MS) for hours in range(10)))
    prefetch = {"ids": [event.id for event in events]}
    assert room.post("prefetch", **prefetch) == {"asked": 8}
    for body in room.asked():
        refusal = {"request": json.loads(body)["id"], "ok": False, "error": "the budget is spent"}
        room.take((node.topics.reply, json.dumps(refusal).encode()))
    assert room.post("prefetch", **prefetch) == {"asked": 0}


@pytest.mark.parametrize("payload", [b"<html>", b"OggS and then rubbish"])
def test_a_clip_that_is_not_audio_is_junk_and_can_be_asked_for_again(room, payload):
    node = SimulatedNode("a")
    (event,) = room.take(node.alert("gunshot", room.now))
    room.post("clip", id=event.id)
    reply = json.dumps({"request": json.loads(*room.asked())["id"], "ok": True}).encode()
    room.take((node.topics.clip(node.alerts[0].id), payload), (node.topics.reply, reply))
    assert (clip_state(room, event), room.get("records")["counts"]) == ("failed", {"junk": 1})
    room.post("clip", id=event.id)
    assert len(room.asked()) == 1


@pytest.mark.parametrize("fields", [{"clip": None}, {"id": "../#"}])
def test_no_clip_is_offered_unless_the_node_can_be_asked_for_one(room, fields):
    (event,) = room.take(SimulatedNode("a").alert("gunshot", room.now, **fields))
    assert clip_state(room, event) is None
    assert room.http.post("/api/clip", json={"id": event.id}).status_code == 404


def test_a_faint_tone_is_audible_and_drawn_at_its_time_and_pitch():
    time_s = np.arange(48_000) / 24_000
    faint = opus(0.01 * np.sin(2 * np.pi * 2000 * time_s) * (time_s > 1))
    assert np.abs(soundfile.read(io.BytesIO(clips.as_wav(faint)))[0]).max() == pytest.approx(0.9, abs=0.01)
    picture = np.asarray(Image.open(io.BytesIO(clips.spectrogram_png(faint))).convert("L"), int)
    height, width = picture.shape
    assert picture[:, 3 * width // 4].argmax() / height == pytest.approx(1 - 2000 / clips.TOP_HZ, abs=0.01)
    assert picture[:, width // 4].max() < picture.max() / 3


def test_a_short_silence_still_has_a_picture():
    assert Image.open(io.BytesIO(clips.spectrogram_png(opus(np.zeros(100))))).size == (720, 256)
