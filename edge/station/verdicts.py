"""Recording a ranger's judgement of an event. Intake adds nothing to a threat that has one."""

from dataclasses import dataclass
from sqlite3 import Connection

from edge.station import actions, species
from edge.station.events import VERSION, Verdict


@dataclass(frozen=True)
class Seen:
    """An event as it was when a ranger looked at it."""

    version: int
    verdict: Verdict | None


class ChangedError(Exception):
    """The event is no longer what the ranger had seen."""


def record(
    db: Connection,
    event: int,
    verdict: Verdict | None,
    now_ms: int,
    ranger: str = "",
    seen: Seen | None = None,
) -> bool:
    """False if it already had this verdict. Without `seen`, the verdict covers all that has arrived.

    `event` may be the id of any of its incidents. Raises LookupError if there is none.
    """
    row = db.execute(
        f"""
        SELECT events.*, {VERSION} AS version, began_ms FROM incidents JOIN events ON events.id = event
        WHERE incidents.id = ?
        """,
        (event,),
    ).fetchone()
    if row is None:
        raise LookupError("There is no such incident.")
    if row["verdict"] == verdict:
        return False
    if seen and seen.verdict != row["verdict"]:
        raise ChangedError(_meanwhile(db, row["id"], row["verdict"]))
    if seen and verdict and seen.version != row["version"]:
        raise ChangedError("More was heard since you looked. Listen to that too.")
    db.execute(
        """
        UPDATE events SET verdict = ?1, verdict_ms = iif(?1 IS NULL, NULL, coalesce(verdict_ms, ?2))
        WHERE id = ?3
        """,
        (verdict, now_ms, row["id"]),
    )
    db.execute(
        "UPDATE incident_clips SET covered = 1 WHERE incident IN (SELECT id FROM incidents WHERE event = ?)",
        (row["id"],),
    )
    actions.add(db, row["id"], actions.Action(now_ms, ranger, "verdict", verdict))
    if row["kind"] == "species" and not row["test"]:
        species.tally(db, row["label"], row["began_ms"], (row["verdict"] == "false") - (verdict == "false"))
    return True


def _meanwhile(db: Connection, event: int, verdict: Verdict | None) -> str:
    rangers = [action.ranger for action in actions.of_event(db, event) if action.type == "verdict"]
    deed = f"marked it {verdict}" if verdict else "removed its verdict"
    return f"{(rangers and rangers[-1]) or 'Someone'} {deed} meanwhile."
