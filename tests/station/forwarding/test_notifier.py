import logging
import threading

import pytest

from edge.config.station import ForwardSettings
from edge.station.clock import DAY_MS, HOUR_MS, from_ms
from edge.station.forwarding.targets import targets_of
from edge.station.simulated import SimulatedNode
from edge.system.errors import InputError
from tests.broker import wait_for
from tests.station.harness import Radio, km_north

SOURCE = "0b6e2a52-8f0c-4f5e-9d53-6c1f0a7d2e11"


def test_a_threat_is_forwarded_once_however_many_alerts_and_nodes_tell_of_it(make_room, make_endpoint):
    hook = make_endpoint()
    room = make_room(
        forward={"webhook": hook.url}, url="http://localhost:8080", timezone="Asia/Kathmandu", listen="8080"
    )
    a, b, c = (SimulatedNode(name, **km_north(km)) for km, name in enumerate("abc"))
    start = a.alert("gunshot", room.now - 3000)
    room.take(*(node.status(room.now) for node in (a, b, c)), start, b.alert("gunshot", room.now - 2000))
    room.deliver()
    room.take(start, a.end(room.now), c.alert("gunshot", room.now), c.alert("Parus major", room.now))
    room.deliver()
    (post,) = hook.posts
    local = from_ms(room.now - 3000).astimezone(room.station.settings.timezone)
    assert post.body["title"] == "Gunshot at a"
    assert post.body["text"] == (
        f"Heard {local:%d %b %H:%M} +0545. Confidence 90%. Also heard by b."
        " The node is at 52.00000, 23.00000."
    )
    assert (post.body["type"], post.body["url"]) == ("threat", "http://localhost:8080/#/incidents/1")
    assert post.headers["Idempotency-Key"] == post.body["id"]


def test_a_test_alert_is_forwarded_only_as_a_test(make_room, make_endpoint):
    hook = make_endpoint()
    room = make_room(forward={"webhook": hook.url})
    room.take(SimulatedNode("a").alert("gunshot", room.now, test=True))
    room.deliver()
    assert [(each["type"], each["title"]) for each in hook.taken] == [("test", "TEST: alert from a")]


def test_a_failed_notice_waits_and_is_sent_after_a_restart_only_to_who_lacks_it(make_room, make_endpoint):
    broken, working = make_endpoint(lambda _: 503), make_endpoint()
    settings = {"forward": {"webhook": [broken.url, working.url]}}
    room = make_room(**settings)
    room.take(SimulatedNode("a").alert("chainsaw", room.now))
    room.deliver()
    assert room.get("overview")["forwarding"] == [
        {"target": "webhook 1", "waiting": 1, "error": "it answered 503 Service Unavailable"},
        {"target": "webhook 2", "waiting": 0, "error": None},
    ]
    broken.respond = lambda _: 204
    make_room(**settings).deliver()
    make_room(**settings).deliver()
    assert broken.taken == working.taken and len(working.posts) == 1


def test_a_notice_that_is_always_refused_holds_up_nothing_and_new_threats_go_first(make_room, make_endpoint):
    hook = make_endpoint(lambda post: 400 if post.body["nodes"] == ["refused"] else 200)
    room = make_room(forward={"webhook": hook.url})
    room.take(SimulatedNode("refused").alert("chainsaw", room.now))
    room.deliver()
    room.take(*(SimulatedNode(str(age)).alert("chainsaw", room.now - age * HOUR_MS) for age in (5, 1, 3)))
    room.deliver()
    assert [each["nodes"] for each in hook.taken] == [["1"], ["3"], ["5"]]


def test_after_a_week_of_refusals_a_notice_is_given_up_and_counted(make_room, make_endpoint):
    settings = {"forward": {"webhook": make_endpoint(lambda _: 400).url}}
    room = make_room(**settings)
    room.take(SimulatedNode("a").alert("chainsaw", room.now))
    with room.database.writing() as db:
        db.execute("UPDATE deliveries SET queued_ms = queued_ms - ?", (8 * DAY_MS,))
    room.deliver()
    assert room.get("records")["counts"] == {}, "the clock may have jumped"
    with room.database.writing() as db:
        db.execute("UPDATE deliveries SET tries = 100")
    make_room(**settings).deliver()
    assert room.get("records")["counts"] == {"undelivered": 1}


def test_apprise_carries_a_threat_with_a_one_line_title(make_room, make_endpoint):
    phone = make_endpoint()
    room = make_room(forward={"apprise": f"json://{phone.address}/notify"})
    room.take(SimulatedNode("a\nb").alert("chainsaw", 0, clock="unsynced"))
    room.deliver()
    (message,) = phone.taken
    assert (message["title"], message["type"]) == ("Chainsaw at a b", "failure")
    assert "the node's clock is not set" in message["message"]


def test_no_secret_reaches_the_log_or_the_page(make_room, make_endpoint, caplog):
    caplog.set_level(logging.DEBUG)
    server = make_endpoint(lambda _: 500)
    forward = {
        "webhook": f"http://user:s3cret@{server.address}/s3cret?key=s3cret",
        "apprise": f"json://user:s3cret@{server.address}/s3cret",
        "earthranger": {"url": server.url, "token": "s3cret", "event_source": SOURCE},
    }
    room = make_room(forward=forward)
    room.take(SimulatedNode("a").alert("chainsaw", room.now))
    room.deliver()
    with pytest.raises(InputError, match="entry 1") as refusal:
        targets_of(ForwardSettings(apprise="nosuchservice://s3cret"))
    overview = room.get("overview")
    assert caplog.text.count("trying again") == len(overview["forwarding"]) == 3
    assert "s3cret" not in f"{caplog.text}{overview}{refusal.value}"


def test_a_running_station_retries_one_target_while_another_hangs(broker, make_station, make_endpoint):
    release, answers = threading.Event(), iter([500, 200])
    hanging, flaky = make_endpoint(lambda _: release.wait(60) and 200), make_endpoint(lambda _: next(answers))
    station = make_station(broker, forward={"webhook": [hanging.url, flaky.url]}).start()
    with Radio(broker) as radio:
        radio.send(SimulatedNode("a").alert("chainsaw", station.get("overview")["now_ms"]))
    wait_for(lambda: flaky.taken, what="the retry")
    assert hanging.taken == []
    release.set()
    assert wait_for(lambda: hanging.taken, what="the slow target") == flaky.taken
