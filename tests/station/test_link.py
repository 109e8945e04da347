"""Over a real Mosquitto."""

import json
import re
from pathlib import Path

from edge.mqtt.connection import Connection
from edge.mqtt.messages import compact
from edge.station import link
from edge.station.clock import DAY_MS, now_ms
from edge.station.simulated import SimulatedNode
from tests.broker import Broker, Inbox, wait_for
from tests.station.harness import Radio, Room, deployed_settings


def stored_ids(station):
    return sorted(alert["id"] for alert in station.get("alerts", limit=10_000))


def stored(station):
    return station.get("records")["alerts"]


def test_5000_alerts_outlast_a_killed_station_and_a_broker_restart_once_each(idle_broker, make_station):
    broker = idle_broker.start(deployed_settings(idle_broker))
    nodes = [SimulatedNode(f"n{number}") for number in range(20)]
    labels = ["Parus major", "chainsaw", "gunshot"]
    messages = [nodes[number % 20].alert(labels[number % 3], now_ms()) for number in range(5000)]
    station = make_station(broker).start()

    # These nodes send no status and answer no request, so nothing is recovered by asking again.
    with Radio(broker) as radio:
        radio.send(*messages[:1000])
        station.kill()
        radio.send(*messages[1000:3000])
    broker.stop()
    broker.start()
    with Radio(broker) as radio:
        radio.send(*messages[3000:])
    station.start()
    wait_for(lambda: stored(station) > 1000, what="the backlog to start")
    station.kill()
    station.start()

    wait_for(lambda: stored(station) >= 5000, what="the whole backlog")
    assert stored_ids(station) == sorted(alert.id for node in nodes for alert in node.alerts)


def test_what_a_broker_crash_loses_is_noticed_and_fetched_again(idle_broker, room):
    broker, node = idle_broker.start(deployed_settings(idle_broker)), SimulatedNode("a")
    with room.linked(broker), Radio(broker) as radio:
        radio.send(node.alert("gunshot", room.now))
        wait_for(lambda: stored(room) == 1)
    with Radio(broker) as radio:
        radio.send(*(node.alert("chainsaw", room.now) for _ in range(50)))
    broker.stop(kill=True)
    # Whether or not an autosave slipped in: the worst case.
    (broker.folder / "mosquitto.db").unlink(missing_ok=True)
    broker.start()
    with room.linked(broker), Radio(broker, [node]) as radio:
        radio.send(node.alert("gunshot", room.now))
        wait_for(lambda: stored(room) == 2)
        radio.send(node.status(room.now))
        wait_for(lambda: stored(room) == 52, what="the lost alerts")
    assert stored_ids(room) == sorted(alert.id for alert in node.alerts)


def test_with_a_full_disk_threats_and_the_fault_are_forwarded_once_and_nothing_is_lost(idle_broker, told):
    broker, room, node, notices = (
        idle_broker.start(deployed_settings(idle_broker)),
        told.room,
        SimulatedNode("a"),
        [],
    )

    def disk_holds(pages):
        with room.database.writing() as db:
            db.execute(f"PRAGMA max_page_count = {pages}")

    def delivered(count):
        room.deliver()
        notices.extend(told.hook.taken[len(notices) :])
        return len(notices) >= count

    with room.linked(broker), Radio(broker) as radio:
        disk_holds(1)
        # More than the broker would send ahead of their acknowledgements.
        radio.send(
            *(node.alert("Parus major", room.now) for _ in range(600)), node.alert("gunshot", room.now)
        )
        wait_for(lambda: delivered(2), what="the threat and the fault")
        assert "full" in room.get("overview")["faults"][0] and stored(room) < 600
        disk_holds(100_000)
        room.station.try_storage()
        wait_for(lambda: stored(room) == 601, what="the alerts to come again")
        delivered(3)
    assert sorted(notice["type"] for notice in notices) == ["recovered", "silent", "threat"]
    assert room.get("overview")["faults"] == []


def test_a_link_that_keeps_dropping_still_adds_up_its_listening(broker, room):
    for _ in range(2):
        before_s = room.station.listened_s
        with room.linked(broker):
            wait_for(lambda before_s=before_s: room.station.listened_s > before_s + 0.1)
    assert room.station.listened_s > 0.2


def test_a_dead_nodes_retained_status_shows_it_as_overdue(broker, room):
    with Radio(broker) as radio:
        radio.send(SimulatedNode("a").status(room.now - DAY_MS))
    with room.linked(broker):
        assert wait_for(room.conditions) == {"a": "overdue"}


def test_possible_threats_arrive_and_an_access_list_without_them_stops_nothing(
    idle_broker, room, monkeypatch
):
    broker, node = idle_broker.start(), SimulatedNode("a")
    with room.linked(broker), Radio(broker) as radio:
        radio.send(node.alert("gunshot", room.now, possible=True))
        wait_for(lambda: room.get("overview")["possible"])
    # Mosquitto grants any subscription and filters later. Other brokers refuse it.
    monkeypatch.setattr(Connection, "refused_filters", lambda _: ["forest/+/possible/+"])
    with room.linked(broker), Radio(broker) as radio:
        radio.send(node.alert("chainsaw", room.now))
        wait_for(room.threats)
        assert "access list" in room.get("overview")["faults"][0]


def test_a_missing_broker_is_shown_told_and_found_when_it_comes(
    idle_broker, make_room, make_endpoint, monkeypatch
):
    monkeypatch.setattr(link, "OUTAGE_NOTICE_S", 0)
    hook = make_endpoint()
    room = make_room(forward={"webhook": hook.url})
    with room.linked(idle_broker):
        assert "refused" in room.get("overview")["problem"]
        wait_for(lambda: room.deliver() or hook.taken)
        idle_broker.start()
        wait_for(lambda: room.deliver() or len(hook.taken) == 2)
        assert room.get("overview")["problem"] is None
    assert [notice["type"] for notice in hook.taken] == ["silent", "recovered"]


def test_a_refused_login_is_named(idle_broker, room):
    with room.linked(idle_broker.start("allow_anonymous false")):
        assert "mqtt.username" in room.get("overview")["problem"]


def test_a_request_that_the_access_list_denies_says_so(idle_broker, room):
    acl = idle_broker.folder / "acl"
    acl.write_text("topic read forest/#\n")
    (event,) = room.take(SimulatedNode("a").alert("gunshot", room.now))
    room.post("clip", id=event.id)
    with room.linked(idle_broker.start(f"allow_anonymous true\nacl_file {acl}")):
        assert "access list" in wait_for(lambda: room.get("event", id=event.id)["clips"][0].get("error"))


def test_a_request_that_went_down_with_the_broker_is_sent_again(broker, room):
    node = SimulatedNode("a")
    (event,) = room.take(node.alert("gunshot", room.now))
    room.post("clip", id=event.id)
    assert len(room.asked()) == 1
    with Radio(broker, [node]), room.linked(broker):
        wait_for(lambda: room.get("event", id=event.id)["clips"][0]["state"] == "ready")


def test_stations_in_a_share_group_divide_the_alerts_and_each_sees_every_node(broker, tmp_path):
    rooms = [Room(tmp_path / name, share_group="park") for name in ("one", "two")]
    node = SimulatedNode("a")
    with rooms[0].linked(broker), rooms[1].linked(broker), Radio(broker) as radio:
        radio.send(node.status(now_ms()), *(node.alert("gunshot", now_ms()) for _ in range(20)))
        wait_for(lambda: sum(map(stored, rooms)) >= 20)
    assert sorted(stored_ids(rooms[0]) + stored_ids(rooms[1])) == sorted(alert.id for alert in node.alerts)
    assert all(stored(room) and room.conditions() == {"a": "listening"} for room in rooms)


def test_home_assistant_finds_each_node_and_gets_each_fresh_threat_once(broker, make_room):
    room, node = make_room(home_assistant=True), SimulatedNode("żubr.1", state="deaf")
    room.take(node.status(room.now))
    with room.linked(broker), Radio(broker) as radio:
        home = Inbox(broker.port, "homeassistant/#")

        def on(topic):
            return [message for message in list(home.messages) if message.topic == topic]

        threat, condition = (home.wait("/config", name=name) for name in ("Threat", "Condition"))
        old = node.alert("chainsaw", room.now - DAY_MS)
        as_json = node.alert("gunshot", room.now)
        packed = as_json[0], compact.pack(node.alerts[-1])
        radio.send(old, packed, as_json, node.alert("chainsaw", room.now, possible=True))
        radio.send(node.alert("chainsaw", now_ms(), test=True))
        home.wait(threat["state_topic"], event_type="test")
    wait_for(lambda: len(on(condition["availability_topic"])) == 2)
    home.close()

    fired = [json.loads(message.payload)["event_type"] for message in on(threat["state_topic"])]
    assert sorted(fired) == ["gunshot", "test"] and set(fired) <= set(threat["event_types"])
    assert on(condition["state_topic"])[0].payload == b"deaf" and "deaf" in condition["options"]
    assert [message.payload for message in on(condition["availability_topic"])] == [b"online", b"offline"]
    configs = [message.topic for message in home.messages if message.topic.endswith("/config")]
    assert all(re.fullmatch(r"homeassistant/(event|sensor)/\w+/\w+/config", each, re.A) for each in configs)
    # Home Assistant gives an entity its last state again, and so its last event, when it becomes available.
    assert "availability_topic" not in threat and not any(each.retain for each in on(threat["state_topic"]))
    assert threat["device"]["name"] == "żubr.1"


def test_home_assistant_is_off_by_default(broker, inbox, room):
    node = SimulatedNode("a")
    room.take(node.status(room.now))
    with room.linked(broker), Radio(broker) as radio:
        radio.send(node.alert("gunshot", room.now))
        wait_for(lambda: stored(room) and inbox.messages)
    assert [message.topic for message in inbox.messages] == ["forest/a/alert/gunshot"]


def test_alerts_and_clips_cross_the_documented_bridge(broker, room, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/station-scale.md").read_text()
    lines = re.findall(r"^(?:cleansession|notifications|topic) .*", manual, re.M)
    bridge = ["allow_anonymous true", "connection up", f"address 127.0.0.1:{broker.port}", *lines]
    site, node = Broker(tmp_path / "site"), SimulatedNode("a")
    try:
        with room.linked(broker), Radio(site.start("\n".join(bridge)), [node]) as radio:
            radio.send(node.status(room.now))
            wait_for(room.conditions, what="the bridge")
            radio.send(node.alert("gunshot", room.now))
            (event,) = wait_for(room.threats)
            room.post("clip", id=event["id"])
            wait_for(lambda: room.get("event", id=event["id"])["clips"][0]["state"] == "ready")
    finally:
        site.stop(kill=True)


def test_a_real_node_sends_again_what_no_station_received(broker, inbox, room, start_real_node):
    start_real_node(node={"status_interval_s": 1})
    alert = inbox.wait("/alert/gunshot")
    with room.linked(broker):
        wait_for(lambda: alert["id"] in stored_ids(room), what="the resent alert")
