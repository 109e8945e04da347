import contextlib
import itertools
import shutil
import sqlite3
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.mqtt.outbox import Outbox
from edge.mqtt.store import Delivery, Entry, Store
from tests.card import on_a_card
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
    assert outbox.requeue(sent[0].stream, [(0, 2)]) == 2
    assert outbox.waiting(KINDS, 10) == sent[:2]


def test_alerts_that_may_never_be_sent_leave_no_gap_in_the_numbers_and_keep_their_place_in_the_log(tmp_path):
    outbox = Outbox(tmp_path, 100)
    local, possible = (
        (lambda: Entry(alert(), Delivery.LOCAL)),
        (lambda: Entry(alert("gunshot", possible=True))),
    )
    added = outbox.add([local(), local(), *entries("gunshot"), possible(), *entries("species"), possible()])
    assert [each.seq for each in added] == [None, None, 1, None, 2, None]
    assert outbox.waiting(KINDS, 1, possible=True) == added[-1:]
    outbox.acknowledge([added[2], added[4], added[5]])
    tally = outbox.tally()
    assert (tally.backlog, tally.possible, tally.sent_through, tally.given_up) == (0, 1, 2, 0)
    with contextlib.closing(Store(tmp_path / "outbox.db", read_only=True)) as log:
        assert [entry.alert for entry in log.newest(KINDS, 5)] == added[1:]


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


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """An outbox's bytes, and the JSON of its waiting alerts by id."""
    folder = tmp_path_factory.mktemp("filled")
    with contextlib.closing(Outbox(folder, 1000)) as outbox:
        outbox.acknowledge(outbox.add(entries(*["gunshot"] * 30)))
        outbox.add([Entry(alert("gunshot"), Delivery.LOCAL)])
        waiting = [
            Entry(alert(kind, clock="unsynced"), boot="b", boot_s=n / 2) for n, kind in enumerate(KINDS)
        ]
        outbox.add(waiting := waiting + entries(*KINDS * 25))
    return (folder / "outbox.db").read_bytes(), {each.alert.id: each.alert.encode() for each in waiting}


def reopened(folder, content):
    (folder / "outbox.db").write_bytes(content)
    return contextlib.closing(Outbox(folder, 1000))


@given(st.data())
def test_damage_costs_only_the_rows_whose_own_bytes_it_hit(tmp_path_factory, filled, data):
    whole, waiting = filled
    start = data.draw(st.integers(0, len(whole) // 512 - 1)) * 512 + data.draw(
        st.sampled_from([0, 5, 18, 63])
    )
    junk = data.draw(st.sampled_from([b"\x07", bytes(512), b"\xff" * 4096, None]))
    end = start + len(junk) if junk else len(whole)
    places = {
        id_: (whole.index(body) - 17, whole.index(body) + len(body) + 9) for id_, body in waiting.items()
    }
    untouched = {id_ for id_, (first, last) in places.items() if last <= start or first >= end}
    with reopened(tmp_path_factory.mktemp("damaged"), whole[:start] + (junk or b"") + whole[end:]) as outbox:
        [new] = outbox.add(entries("gunshot"))
        assert new.seq
        assert untouched <= set(waiting_ids(outbox)) - {new.id} <= waiting.keys()


def test_destroyed_rows_are_counted_and_saved_ones_can_still_have_their_times_corrected(tmp_path, filled):
    whole, waiting = filled
    with reopened(tmp_path, whole[:-4096]) as outbox:
        outbox.correct_times("b", lambda boot_s: datetime.fromtimestamp(boot_s, UTC))
        saved = outbox.waiting(KINDS, 1000)
        destroyed = len(waiting) - len(saved)
        assert 0 < destroyed == outbox.tally().given_up < 20
        assert f"{len(saved)} waiting alerts were saved, and {destroyed} destroyed" in outbox.problems[0]
        assert sorted(each.time.timestamp() for each in saved)[:4] == [0, 0.5, 1, 1.5]


def test_an_empty_file_is_reported(tmp_path):
    with reopened(tmp_path, b"") as outbox:
        assert "the file is empty" in outbox.problems[0]


@pytest.mark.parametrize("version", [0, 3, 257, 2**31 + 1])
def test_a_flipped_version_number_is_put_right(tmp_path, filled, version):
    whole, waiting = filled
    with reopened(tmp_path, whole[:60] + version.to_bytes(4) + whole[64:]) as outbox:
        assert (set(waiting_ids(outbox)), outbox.problems) == (waiting.keys(), [])
    assert (tmp_path / "outbox.db").read_bytes()[60:64] == whole[60:64]


def test_one_bad_byte_in_the_log_does_not_take_the_later_commits_with_it(tmp_path):
    with contextlib.closing(Outbox(tmp_path, 1000)) as outbox:
        added = [outbox.add(entries("gunshot"))[0] for _ in range(20)]
        outbox.acknowledge(added[:1])
        outbox.settle()
        killed = shutil.copytree(tmp_path, tmp_path / "killed")
    with (killed / "outbox.db-wal").open("r+b") as log:
        log.seek(40)
        log.write(b"junk")
    assert waiting_ids(Outbox(killed, 1000)) == [each.id for each in added[1:]]


@on_a_card
def test_a_card_that_is_full_or_read_only_at_start_still_gives_up_its_queue(card):
    for fault, killed, damaged in itertools.product(
        [card.full, card.read_only], [False, True], [False, True]
    ):
        card.wipe()
        with contextlib.closing(Outbox(card.folder, 1000)) as outbox:
            queued = {each.id for each in outbox.add(entries(*["gunshot"] * 20))}
            left = {file: file.read_bytes() for file in card.folder.glob("outbox.db*") if killed}
        for file, content in left.items():
            if not file.name.endswith("-shm"):
                file.write_bytes(content)
        if damaged:
            with (card.folder / "outbox.db").open("r+b") as file:
                file.write(bytes(100))
        with fault():
            outbox = Outbox(card.folder, 1000)
            [new] = outbox.add(entries("chainsaw"))
            assert set(waiting_ids(outbox)) == {new.id, *queued}
            assert "cannot be written" in outbox.problems[0]
            outbox.acknowledge(outbox.waiting(["gunshot"], 100))
            assert (waiting_ids(outbox), outbox.tally().backlog) == ([new.id], 1)
        outbox.close()
        with contextlib.closing(Outbox(card.folder, 1000)) as outbox:
            assert waiting_ids(outbox) == [new.id]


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


def test_a_newer_format_is_named_and_left_alone_and_alerts_go_on(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "outbox.db")) as database:
        database.executescript("CREATE TABLE other (a); PRAGMA user_version = 2")
    before = (tmp_path / "outbox.db").read_bytes()
    with contextlib.closing(Outbox(tmp_path, 100)) as outbox:
        assert outbox.add(entries("gunshot")) == outbox.waiting(KINDS, 9)
        assert "upgrade" in outbox.problems[0]
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"outbox.db": before}


def test_an_outbox_of_the_first_release_opens_whole(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "outbox.db")) as database:
        database.executescript(Path(__file__).with_name("outbox-1.sql").read_text())
    outbox = Outbox(tmp_path, 100)
    outbox.add(entries("chainsaw"))
    assert outbox.problems == []
    assert [(each.seq, each.kind) for each in outbox.waiting(KINDS, 9)] == [
        (3, "gunshot"),
        (4, "species"),
        (5, "chainsaw"),
    ]
    assert outbox.requeue(outbox.tally().stream, [(1, 2)]) == 1
