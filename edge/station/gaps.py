"""Noticing lost alerts from each node's sequence numbers.

A gap alone means little, since threats overtake a node's backlog. It is a loss once the node's status says
that those numbers have been sent. What comes before the first alert that a node still holds is no loss: it
was raised before the node had a broker, or before this station existed.
"""

from sqlite3 import Connection

from edge.mqtt.messages.requests import ResendRequest

MAX_TRIES = 3

Run = tuple[int, int]


def note_alert(db: Connection, node: str, stream: str, seq: int) -> None:
    # A new outbox counts from 1 again, so its low numbers are not from before the station knew the node.
    db.execute(
        "UPDATE nodes SET first_seq = 0 WHERE id = ?1 AND first_seq > 0"
        " AND (SELECT count(*) FROM streams WHERE node = ?1 AND stream != ?2)",
        (node, stream),
    )
    if _extend(db, node, stream, expected=seq - 1, highest=seq):
        return
    _cut_after(db, node, stream, seq - 1)
    _cut_after(db, node, stream, seq)
    db.execute("DELETE FROM gaps WHERE (node, stream, first) = (?, ?, ?)", (node, stream, seq))


def note_status(db: Connection, node: str, stream: str, sent_through: int) -> list[Run]:
    """The runs of `stream` to ask for again."""
    _extend(db, node, stream, expected=sent_through, highest=sent_through)
    _cut_after(db, node, stream, sent_through)
    # A node starts a new stream when its outbox is destroyed, so the gaps of older ones stay.
    db.execute(
        "UPDATE gaps SET sent = 1, tries = ?3 WHERE node = ?1 AND stream != ?2 AND tries < ?3",
        (node, stream, MAX_TRIES),
    )
    where = "WHERE node = ? AND stream = ? AND last <= ?"
    db.execute(f"UPDATE gaps SET sent = 1 {where} AND NOT sent", (node, stream, sent_through))
    runs = db.execute(
        f"SELECT first, last FROM gaps {where} AND tries < ? ORDER BY first DESC LIMIT 2000",
        (node, stream, sent_through, MAX_TRIES),
    )
    return [(first, last) for first, last in runs]


def note_answer(db: Connection, node: str, request: ResendRequest, hopeful: bool) -> None:
    db.executemany(
        "UPDATE gaps SET tries = tries + ? WHERE node = ? AND stream = ? AND first BETWEEN ? AND ?",
        [(1 if hopeful else MAX_TRIES, node, request.stream, *run) for run in request.ranges],
    )


def try_again(db: Connection, node: str) -> None:
    db.execute("UPDATE gaps SET tries = 0 WHERE node = ?", (node,))


def dismiss(db: Connection, node: str) -> None:
    """Stop showing what was given up as lost."""
    db.execute("DELETE FROM gaps WHERE node = ? AND tries >= ?", (node, MAX_TRIES))


def missing(db: Connection, node: str) -> dict[str, int]:
    """How many of a node's alerts are being asked for again, and how many are given up as lost."""
    row = db.execute(
        """
        SELECT total((last - first + 1) * (tries < ?2)),
            total((last - first + 1) * (tries >= ?2 AND first > 1))
        FROM gaps WHERE node = ?1 AND sent
        """,
        (node, MAX_TRIES),
    ).fetchone()
    return {"asked": int(row[0]), "lost": int(row[1])}


def lost_by_node(db: Connection) -> dict[str, int]:
    rows = db.execute(
        "SELECT node, total(last - first + 1) FROM gaps WHERE tries >= ? AND first > 1 GROUP BY node",
        (MAX_TRIES,),
    )
    return {node: int(lost) for node, lost in rows}


def _extend(db: Connection, node: str, stream: str, expected: int, highest: int) -> bool:
    """If `highest` is past the stream's end, move the end there, with a gap up to `expected`."""
    row = db.execute("SELECT highest FROM streams WHERE node = ? AND stream = ?", (node, stream)).fetchone()
    end = row[0] if row else 0
    if highest <= end:
        return False
    db.execute("REPLACE INTO streams VALUES (?, ?, ?)", (node, stream, highest))
    if expected > end:
        db.execute(
            "INSERT INTO gaps (node, stream, first, last) VALUES (?, ?, ?, ?)",
            (node, stream, end + 1, expected),
        )
    return True


def _cut_after(db: Connection, node: str, stream: str, seq: int) -> None:
    """Split the gap, if there is one, that holds both `seq` and the next number."""
    gap = db.execute(
        "SELECT * FROM gaps WHERE node = ? AND stream = ? AND first <= ? ORDER BY first DESC LIMIT 1",
        (node, stream, seq),
    ).fetchone()
    if gap and gap["last"] > seq:
        db.executemany(
            "REPLACE INTO gaps VALUES (?, ?, ?, ?, ?, ?)",
            [
                (node, stream, *run, gap["sent"], gap["tries"])
                for run in ((gap["first"], seq), (seq + 1, gap["last"]))
            ],
        )
