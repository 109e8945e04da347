import contextlib
import sqlite3
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.mqtt.outbox import Outbox
from edge.mqtt.store import Delivery, Entry
from edge.system.errors import InputError
from tests.samples import alert, entries

KINDS = ["chainsaw", "gunshot", "species", "sound"]


def waiting_ids(outbox):
    return [each.id for each in outbox.waiting(KINDS, 10_000)]


def test_only_acknowledged_alerts_are_cleared_across_a_restart(tmp_path):
    outbox = Outbox(tmp_path, 100)
    first, second, third = outbox.add(entries("gunshot", "species", "chainsaw"))
    outbox.acknowledge([first, third])
    outbox.close()
    outbox = Outbox(tmp_path, 100)
    assert outbox.waiting(KINDS, 10) == [second]
    assert (outbox.tally().backlog, outbox.tally().sent_through) == (1, 1)


@given(st.lists(st.sampled_from(KINDS), max_size=25))
def test_the_quota_gives_up_old_species_before_any_threat_and_counts_them(tmp_path_factory, kinds):
    with contextlib.closing(Outbox(tmp_path_factory.mktemp("outbox"), 10)) as outbox:
        added = [outbox.add(entries(kind))[0] for kind in kinds]
        worth = sorted(added, key=lambda each: ({"species": 0, "sound": 1}.get(each.kind, 2), each.seq))
        assert set(waiting_ids(outbox)) == {each.id for each in worth[-10:]}
        assert outbox.tally().given_up == max(0, len(kinds) - 10)


def test_delivered_alerts_make_way_at_no_loss(tmp_path):
    outbox = Outbox(tmp_path, 10)
    outbox.acknowledge(outbox.add(entries(*["gunshot"] * 10)))
    outbox.settle()
    outbox.add(entries(*["species"] * 10))
    assert (outbox.tally().backlog, outbox.tally().given_up) == (10, 0)


def test_a_resend_queues_delivered_alerts_but_never_local_ones(tmp_path):
    outbox = Outbox(tmp_path, 100)
    outbox.add([Entry(alert("gunshot"), Delivery.LOCAL)])
    sent = outbox.add(entries("gunshot", "species", "species"))
    outbox.acknowledge(sent)
    assert outbox.requeue("another", [(1, 9)]) == 0
    assert outbox.requeue(sent[0].stream, [(1, 3)]) == 2
    assert outbox.waiting(KINDS, 10) == sent[:2]


def test_times_of_this_boot_are_corrected_when_the_clock_is_set(tmp_path):
    outbox = Outbox(tmp_path, 100)
    outbox.add([Entry(alert(clock="unsynced"), boot=boot, boot_s=60) for boot in ("earlier", "this")])
    outbox.correct_times("this", lambda boot_s: datetime.fromtimestamp(1.8e9 + boot_s, UTC))
    earlier, this = outbox.waiting(KINDS, 10)
    assert (earlier.clock, earlier.time) == ("unsynced", alert().time)
    assert (this.clock, this.time.timestamp()) == ("synced", 1.8e9 + 60)


def test_a_ruined_file_is_set_aside_and_alerts_go_on(tmp_path):
    (tmp_path / "outbox.db").write_bytes(b"junk" * 5000)
    outbox = Outbox(tmp_path, 100)
    [stored] = outbox.add(entries("gunshot"))
    assert stored.seq == 1
    assert next(tmp_path.glob("outbox-damaged-*.db")).read_bytes() == b"junk" * 5000
    assert "damaged" in outbox.problems[0]


def test_the_readable_alerts_of_a_damaged_file_are_saved(tmp_path):
    with contextlib.closing(Outbox(tmp_path, 1000)) as outbox:
        before = {each.id for each in outbox.add(entries(*["gunshot"] * 300))}
    with (tmp_path / "outbox.db").open("r+b") as file:
        file.seek(4096 * 10)
        file.write(b"\xff" * 4096)
    outbox = Outbox(tmp_path, 1000)
    after = set(waiting_ids(outbox))
    assert after < before
    assert len(after) > 270


def test_on_a_full_card_clips_give_way_and_alerts_are_held_until_they_can_be_stored(tmp_path):
    asked = []
    outbox = Outbox(tmp_path, 1000, make_room=lambda: asked.append(True))
    database = outbox._store._db
    database.execute("PRAGMA max_page_count = 1")  # SQLite's own "disk is full"
    added = [outbox.add(entries("gunshot"))[0] for _ in range(50)]
    assert asked
    assert "disk is full" in outbox.problems[0]
    assert set(waiting_ids(outbox)) == {each.id for each in added}
    outbox.acknowledge(added[-1:])
    database.execute("PRAGMA max_page_count = 100000")
    outbox.close()
    assert outbox.problems == []
    assert waiting_ids(Outbox(tmp_path, 1000)) == [each.id for each in added[:-1]]


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "outbox.db")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="upgrade"):
        Outbox(tmp_path, 100)
    assert [path.name for path in tmp_path.iterdir()] == ["outbox.db"]
