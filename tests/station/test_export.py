import csv
import io
import zipfile

import pytest

from edge.datasets.read import read_dataset
from edge.station import export
from edge.station.clock import DAY_MS, from_ms
from edge.station.simulated import SimulatedNode
from edge.system.errors import InputError


def rows(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def spreadsheet(room, **query):
    return rows(room.http.get("/api/incidents.csv", params=query).content)


def judged(room, node, label, verdict, fetch=True, **fields):
    (event,) = room.take(node.alert(label, room.now, **fields))
    if fetch:
        room.post("clip", id=event.id)
        room.answer_as(node)
    room.post("verdict", id=event.id, verdict=verdict)


def test_the_spreadsheet_has_a_row_an_incident_with_its_place_local_time_and_verdict(room):
    node, began_ms = SimulatedNode("żubr", latitude=-3.5, longitude=-60), 1_750_000_000_000
    (event,) = room.take(node.status(room.now), node.alert("chainsaw", began_ms), node.end(began_ms + 90_000))
    room.post("verdict", id=event.id, verdict="real")
    (row,) = spreadsheet(room, tz="America/Manaus")
    expected = {"time": "2025-06-15T15:06:40.000Z", "local_time": "11:06:40", "duration_s": "90"}
    assert row["timezone"] == "America/Manaus"
    assert (expected | {"node": "żubr", "latitude": "-3.5", "verdict": "real"}).items() <= row.items()


def test_the_spreadsheet_is_in_order_of_time_and_can_be_cut_to_recent_days_or_to_threats(room):
    node = SimulatedNode("a")
    room.take(
        node.alert("chainsaw", room.now, test=True),
        node.alert("gunshot", room.now - 9 * DAY_MS),
        node.alert("Parus major", room.now - 2000),
        node.alert("gunshot", room.now - 1000, possible=True),
    )
    assert [(row["kind"], row["test"], row["level"]) for row in spreadsheet(room, days=7)] == [
        ("species", "", "sure"),
        ("gunshot", "", "possible"),
        ("chainsaw", "test", "sure"),
    ]
    assert [row["kind"] for row in spreadsheet(room, threats_only=True)] == ["gunshot"]


def test_a_formula_from_a_node_stays_text(room):
    room.take(SimulatedNode("@a").alert('=SUM(1, "2")\n', room.now, common_name="-1+1", incident="+1"))
    (row,) = spreadsheet(room)
    cells = [row[name] for name in ("node", "label", "common_name", "incident")]
    assert cells == ["'@a", '\'=SUM(1, "2")\n', "'-1+1", "'+1"]


def test_verdicts_become_a_dataset_with_false_alarms_as_background(room, tmp_path):
    node, folder = SimulatedNode("a"), tmp_path / "verdicts"
    judged(room, node, "gunshot", "real")
    judged(room, node, "gunshot", "false", confidence=0.87)
    judged(room, node, "chainsaw", "false", fetch=False)
    judged(room, node, "gunshot", "real", fetch=False, test=True)
    judged(room, node, "gunshot", None, fetch=False)
    with room.database.reading() as db:
        assert export.verdicts_to_folder(db, folder) == 2
        with pytest.raises(InputError, match="not empty"):
            export.verdicts_to_folder(db, folder)

    manifest = rows((folder / "manifest.csv").read_bytes())
    assert (
        ",".join(manifest[0])
        == "path,label,group,verdict,alert_label,confidence,node,time,event,incident,level"
    )
    assert [
        (row["path"].split("/")[0], row["label"], row["verdict"], row["alert_label"]) for row in manifest
    ] == [
        ("gunshot", "gunshot", "real", "gunshot"),
        ("background", "background", "false", "gunshot"),
        ("", "background", "false", "chainsaw"),
    ]
    real, false = read_dataset(folder)
    assert real.group == false.group == f"{from_ms(room.now):%Y-%m-%d} a"
    assert (false.extra["confidence"], len(false.load())) == ("0.87", 6 * 24_000)


def test_the_pages_zip_keeps_every_file_inside_its_folder_whatever_the_label(room):
    judged(room, SimulatedNode(".."), "../../a b", "real")
    names = zipfile.ZipFile(io.BytesIO(room.http.get("/api/verdicts.zip").content)).namelist()
    assert names == [f"verdicts/a_b/{from_ms(room.now):%Y-%m-%d}_unnamed_1.opus", "verdicts/manifest.csv"]
