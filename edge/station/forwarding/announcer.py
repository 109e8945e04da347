"""What is worth a notice, and who gets it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from sqlite3 import Connection
from typing import Literal

from edge.config.station import FAULTS, StationSettings
from edge.detectors.kinds import THREATS
from edge.station import fleet
from edge.station.clock import MINUTE_MS
from edge.station.events import Event
from edge.station.forwarding import folding, follow_ups, rules
from edge.station.forwarding.news import News
from edge.station.forwarding.notices import Notice, queue
from edge.station.forwarding.rules import NoticeRule
from edge.station.forwarding.wording import Wording

NODE_BURST = 5
"""More events than this from one node, in one batch, make one summary."""
FLEET_BURST = 20
"""So do more late events than this from all nodes together."""


class Announcer:
    """Queues notices inside the transaction that stores their cause, so a crash loses or doubles none."""

    def __init__(self, settings: StationSettings) -> None:
        self._targets = settings.forward.targets()
        self._silent_nodes = settings.forward.silent_nodes
        self._wording = Wording(settings)

    def events(self, db: Connection, events: Iterable[Event], now_ms: int) -> None:
        """For events that are new, newly sure, or heard again."""
        active = rules.active(db, now_ms)
        wanted = {*THREATS, *(kind for target in self._targets.values() for kind in target.kinds)}
        wanted |= {rule.label.casefold() for rule in active if rule.type == "notify" and rule.label}
        batches: dict[tuple[str, bool], list[News]] = defaultdict(list)
        for event in events:
            if not (event.test or wanted & {event.kind, event.label.casefold()}):
                continue
            news = News.of_incident(db, event.id)
            if not news or news.event["possible"] or news.event["verdict"]:
                continue
            if reason := _reason_to_withhold(news, active):
                db.execute("UPDATE events SET withheld = ? WHERE id = ?", (reason, event.id))
            elif news.is_threat or self._audience(news, active):
                folding.release(db, news)
                batches[news.topic, news.is_late].append(news)
        for (_, late), batch in batches.items():
            batch.sort(key=lambda news: news.event["last_ms"])
            for burst in [batch] if late and len(batch) > FLEET_BURST else _by_node(batch):
                self._tell(db, burst, active, now_ms)
        for held, last_hour, usual_a_day in folding.take_floods(db, now_ms):
            self._send(db, held, self._wording.flood(held, last_hour, usual_a_day), active, now_ms)

    def timers(self, db: Connection, now_ms: int) -> None:
        """Positions that have settled, rules that have ended, and repairs."""
        for first, places, number in follow_ups.take_due(db, now_ms):
            if news := News.of_incident(db, first.event or 0):
                notice = self._wording.located(first, places, number)
                queue(db, self._audience(news, ()), notice, now_ms, f"place {first.id}", threat_ms=1)
        for rule in rules.take_ended(db, now_ms):
            if rule.type != "notify":
                self._fault(db, self._wording.rule_ended(rule, _count_withheld(db, rule), now_ms), "", now_ms)
        for (text,) in db.execute(
            "UPDATE repairs SET announced = 1 WHERE NOT announced RETURNING text"
        ).fetchall():
            self.station(db, "", "silent", "The station's database was damaged", text, now_ms)

    def nodes(self, db: Connection, now_ms: int, listened_ms: int) -> None:
        folding.forget_old(db, now_ms)
        for node in fleet.take_changes(db, now_ms, listened_ms):
            if self._silent_nodes:
                self._fault(db, self._wording.node(node, now_ms), f"node {node.id}", now_ms)

    def station(
        self,
        db: Connection,
        subject: str,
        type_: Literal["silent", "recovered"],
        title: str,
        text: str,
        now_ms: int,
    ) -> None:
        self._fault(db, self._wording.station(type_, title, text, now_ms), subject, now_ms)

    def _tell(self, db: Connection, burst: list[News], active: Sequence[NoticeRule], now_ms: int) -> None:
        latest = burst[-1]
        if len(burst) == 1 and folding.is_flood(db, latest, now_ms):
            folding.note(db, latest, "held", now_ms)
            db.execute("UPDATE events SET withheld = 'folded' WHERE id = ?", (latest.event["id"],))
        else:
            folding.note(db, latest, "sent", now_ms)
            notice = self._wording.burst(burst) if len(burst) > 1 else self._wording.event(latest)
            self._send(db, burst, notice, active, now_ms)

    def _send(
        self, db: Connection, told: Sequence[News], notice: Notice, active: Sequence[NoticeRule], now_ms: int
    ) -> None:
        audience = {target for news in told for target in self._audience(news, active)}
        threat_ms = max(told[-1].event["last_ms"], 2) if notice.type in ("threat", "test") else 0
        queue(db, audience, notice, now_ms, threat_ms=threat_ms)
        db.executemany(
            "UPDATE events SET notices = notices + 1, withheld = ? WHERE id = ?",
            [("folded" if notice.events else None, news.event["id"]) for news in told],
        )
        if audience and notice.type == "threat" and notice.kind == "gunshot":
            follow_ups.expect(db, notice, now_ms)

    def _audience(self, news: News, active: Sequence[NoticeRule]) -> list[str]:
        """A threat or a test that no target's routing takes goes to them all."""
        event = news.event
        names = {event["kind"], event["label"].casefold()}
        usual = news.is_threat or any(
            rule.type == "notify" and rule.covers(node, event["label"])
            for rule in active
            for node in news.nodes
        )
        routed = [
            name
            for name, target in self._targets.items()
            if any(map(target.takes_node, news.nodes))
            and (event["test"] or (names.intersection(target.kinds) if target.kinds else usual))
        ]
        return routed or list(self._targets if news.is_threat or event["test"] else ())

    def _fault(self, db: Connection, notice: Notice, subject: str, now_ms: int) -> None:
        routed = [
            name
            for name, target in self._targets.items()
            if all(map(target.takes_node, notice.nodes)) and FAULTS in (target.kinds or [FAULTS])
        ]
        queue(db, routed or self._targets, notice, now_ms, subject)


def _by_node(batch: list[News]) -> list[list[News]]:
    """Each event alone, but a node's burst together."""
    of_node = defaultdict(list)
    for news in batch:
        of_node[news.first["node"]].append(news)
    return [
        burst
        for many in of_node.values()
        for burst in ([many] if len(many) > NODE_BURST else ([n] for n in many))
    ]


def _reason_to_withhold(news: News, active: Sequence[NoticeRule]) -> str | None:
    """A rule must cover every node that is sure of it. Whoever sent a test is waiting for it."""
    if news.is_history:
        return "history"
    types = [
        {
            rule.type
            for rule in active
            if rule.covers(hearer["node"], news.event["label"])
            # A mute is for a known sound, which does not explain what was heard before it.
            and (
                rule.type == "trial" or (rule.type == "mute" and hearer["last_ms"] > rule.from_ms - MINUTE_MS)
            )
        }
        for hearer in news.hearers
        if hearer["possible"] == news.first["possible"]
    ]
    if news.event["test"] or not all(types):
        return None
    return "trial" if "trial" in types[0] else "muted"


def _count_withheld(db: Connection, rule: NoticeRule) -> int:
    (count,) = db.execute(
        """
        SELECT count(DISTINCT event) FROM events CROSS JOIN incidents ON event = events.id
        WHERE category IN ('unchecked', 'checked') AND arrived_ms BETWEEN ? AND ? AND withheld = ?
            AND node = coalesce(?, node)
        """,
        (rule.from_ms, rule.until_ms, "trial" if rule.type == "trial" else "muted", rule.node),
    ).fetchone()
    return int(count)
