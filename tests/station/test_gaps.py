import json
import tempfile
from contextlib import closing
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from edge.mqtt.messages.requests import Reply
from edge.station import gaps
from edge.station.clock import HOUR_MS
from edge.station.database import Database
from edge.station.simulated import SimulatedNode


def node_with(room, alerts, lost):
    node = SimulatedNode("a")
    messages = [node.alert("Parus major", room.now) for _ in range(alerts)]
    room.take(*(message for seq, message in enumerate(messages, 1) if seq not in lost))
    return node


def reply(node, body, **fields):
    return node.topics.reply, Reply(request=json.loads(body)["id"], **fields).encode()


@given(st.lists(st.integers(1, 30)), st.integers(0, 35), st.lists(st.integers(1, 30)))
def test_exactly_the_numbers_that_were_sent_and_never_came_are_asked_for(early, sent_through, late):
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Database(Path(folder))) as database,
        database.writing() as db,
    ):
        for seqs in (early, late):
            for seq in seqs:
                gaps.note_alert(db, "a", "s", seq)
            runs = gaps.note_status(db, "a", "s", sent_through)
    asked = sorted(seq for first, last in runs for seq in range(first, last + 1))
    assert asked == sorted(set(range(1, sent_through + 1)) - {*early, *late})


def test_a_threat_that_overtakes_the_backlog_is_no_loss(room):
    node = node_with(room, 10, lost=range(3, 10))
    room.take(node.status(room.now, sent_through=2))
    assert room.asked() == []
    assert room.get("node", id="a")["missing"] == {"asked": 0, "lost": 0}


def test_lost_alerts_are_asked_for_once_and_recovered_even_at_the_end_of_the_stream(room):
    node = node_with(room, 10, lost={1, 4, 5, 10})
    room.take(node.status(room.now), node.status(room.now))
    (body,) = room.asked()
    assert json.loads(body)["ranges"] == [[1, 1], [4, 5], [10, 10]]
    assert room.get("node", id="a")["missing"] == {"asked": 4, "lost": 0}
    room.take(*node.answer(body, room.now), node.status(room.now))
    assert (len(room.get("alerts")), room.asked()) == (10, [])


def test_more_runs_than_a_request_holds_are_all_asked_for(room):
    node = node_with(room, 500, lost=range(1, 500, 2))
    room.take(node.status(room.now))
    room.answer_as(node)
    assert len(room.get("alerts", limit=1000)) == 500


def test_after_three_fruitless_answers_the_loss_is_shown_until_a_ranger_asks_again(room):
    node, asks = node_with(room, 5, lost={2, 3}), 0
    for _ in range(6):
        room.take(node.status(room.now))
        for body in room.asked():
            asks += 1
            room.take(reply(node, body, ok=True, resent=1))
    assert (asks, room.get("overview")["lost"]) == (3, {"a": 2})
    room.post("ask-again", id="a")
    room.answer_as(node)
    assert (len(room.get("alerts")), room.get("overview")["lost"]) == (5, {})


def test_a_node_that_holds_none_of_them_is_not_asked_twice(room):
    node = node_with(room, 5, lost={2})
    room.take(node.status(room.now))
    room.take(reply(node, *room.asked(), ok=True, resent=0), node.status(room.now))
    assert (room.asked(), room.get("overview")["lost"]) == ([], {"a": 1})


def test_an_unanswered_request_is_repeated_a_few_times_and_then_given_up(room):
    node, sent = node_with(room, 5, lost={2}), []
    for _ in range(10):
        room.now += HOUR_MS
        room.take(node.status(room.now))
        sent += room.asked()
    assert (len(sent), len(set(sent)), room.get("overview")["lost"]) == (6, 1, {"a": 1})


def test_the_gaps_of_a_destroyed_outbox_are_lost(room):
    node_with(room, 5, lost={2, 3})
    room.take(SimulatedNode("a").status(room.now))
    assert (room.asked(), room.get("overview")["lost"]) == ([], {"a": 2})


def test_a_member_of_a_share_group_does_not_ask_for_what_the_others_got(make_room):
    room = make_room(share_group="park")
    room.take(node_with(room, 5, lost={2, 3}).status(room.now))
    assert room.asked() == []


def test_what_a_node_raised_before_it_had_a_broker_is_not_lost_and_a_loss_can_be_dismissed(room):
    node = node_with(room, 9, lost={1, 2, 3, 6})
    room.take(node.status(room.now))
    room.take(reply(node, *room.asked(), ok=True, resent=0))
    assert room.get("overview")["lost"] == {"a": 1}
    with room.database.writing() as db:
        gaps.dismiss(db, "a")
    room.take(node.status(room.now))
    assert (room.asked(), room.get("overview")["lost"]) == ([], {})


def test_a_new_outbox_s_first_threat_is_not_taken_for_history_after_the_clock_was_put_back(told):
    room = told.room
    room.take(SimulatedNode("a").status(room.now + 1000 * HOUR_MS, sent_through=50))
    room.take(SimulatedNode("a").alert("gunshot", room.now))
    assert [notice["kind"] for notice in told()] == ["gunshot"]
