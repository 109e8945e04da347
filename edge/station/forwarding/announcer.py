"""What is worth a notice, and who gets it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from sqlite3 import Connection, Row
from typing import Literal

from edge.config.station import FAULTS, StationSettings
from edge.detectors.kinds import THREATS
from edge.station import fleet
from edge.station.clock import MINUTE_MS, to_ms
from edge.station.events import Event
from edge.station.forwarding import folding, follow_ups, rules
from edge.station.forwarding.news import News, names_of, plain_name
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
        self._kinds = {name: set(map(plain_name, target.kinds)) for name, target in self._targets.items()}
        self._silent_nodes = settings.forward.silent_nodes
        self._wording = Wording(settings)

    def events(self, db: Connection, events: Iterable[Event], now_ms: int) -> None:
        """For events that are new, newly sure, or heard again."""
        active = rules.active(db, now_ms)
        wanted = set(THREATS).union(*self._kinds.values())
        wanted |= {plain_name(rule.label) for rule in active if rule.type == "notify" and rule.label}
        batches: dict[tuple[str, bool], list[News]] = defaultdict(list)
        for event in events:
            if not (event.test or wanted & names_of(event.kind, event.label, event.common_name)):
                continue
            news = News.of_incident(db, event.id)
            if not news or news.event["possible"] or news.event["verdict"]:
                continue
            if reason := _reason_to_withhold(news, active, rules.past(db, now_ms) if news.is_late else ()):
                db.execute("UPDATE events SET withheld = ? WHERE id = ?", (reason, event.id))
            elif news.is_threat or self._audience(news, news.nodes, active):
                folding.release(db, news)
                batches[news.topic, news.is_late].append(news)
        for (_, late), batch in batches.items():
            batch.sort(key=lambda news: news.event["last_ms"])
            for burst in [batch] if late and len(batch) > FLEET_BURST else _by_node(batch):
                self._tell(db, burst, active, now_ms)
        for held, last_hour, usual_a_day in folding.take_floods(db, now_ms):
            self._send(db, held, self._wording.flood(held, last_hour, usual_a_day), active, now_ms)

    def alerts(self, db: Connection, incidents: Iterable[int], now_ms: int) -> None:
        """After `events`, for the threats that have had an alert. It may bring a hearer, or the peak."""
        for news in filter(None, (News.of_incident(db, incident) for incident in incidents)):
            follow_ups.note_change(db, [news.event["id"]], now_ms)
            folded = news.event["withheld"] == "folded" and not news.event["verdict"]
            if folded and folding.stands_out(db, news, now_ms) and folding.release(db, news):
                self._tell(db, [news], (), now_ms)

    def timers(self, db: Connection, now_ms: int) -> None:
        """Shots whose hearers and positions have settled, rules that have ended, and repairs."""
        for event, first in follow_ups.take_due(db, now_ms):
            if (news := News.of_incident(db, event)) and news.event["verdict"] != "false":
                self._follow_up(db, news, first, now_ms)
        for rule in rules.take_ended(db, now_ms):
            if rule.type != "notify":
                goes_on = any(
                    other.type != "notify" and rule.node in (None, other.node or rule.node)
                    for other in rules.active(db, now_ms)
                )
                notice = self._wording.rule_ended(rule, _count_withheld(db, rule), goes_on, now_ms)
                self._fault(db, notice, "", now_ms)
        for (text,) in db.execute(
            "UPDATE repairs SET announced = 1 WHERE NOT announced RETURNING text"
        ).fetchall():
            self.station(db, "", "silent", "The station's database was damaged", text, now_ms)

    def nodes(self, db: Connection, now_ms: int, listened_ms: int) -> None:
        folding.forget_old(db, now_ms)
        changed = fleet.take_changes(db, now_ms, listened_ms) * self._silent_nodes
        for conditions in (fleet.OUT_OF_TOUCH, fleet.WELL):
            if len(many := [node for node in changed if node.condition in conditions]) > fleet.MANY_NODES:
                self._fault(db, self._wording.nodes(many, now_ms), "nodes", now_ms)
                changed = [node for node in changed if node.condition not in conditions]
        for node in changed:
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
        if all(folding.is_flood(db, news, now_ms) for news in burst):
            for news in burst:
                folding.note(db, news, "held", now_ms)
                db.execute("UPDATE events SET withheld = 'folded' WHERE id = ?", (news.event["id"],))
        else:
            # A burst's summary counts as one.
            folding.note(db, max(burst, key=lambda news: news.confidence), "sent", now_ms)
            notice = self._wording.burst(burst) if len(burst) > 1 else self._wording.event(latest)
            self._send(db, burst, notice, active, now_ms)

    def _send(
        self, db: Connection, told: Sequence[News], notice: Notice, active: Sequence[NoticeRule], now_ms: int
    ) -> None:
        audience = {target for news in told for target in self._audience(news, news.nodes, active)}
        threat_ms = max(told[-1].event["last_ms"], 2) if notice.type in ("threat", "test") else 0
        queue(db, audience, notice, now_ms, threat_ms=threat_ms)
        db.executemany(
            "UPDATE events SET notices = notices + 1, withheld = ? WHERE id = ?",
            [("folded" if notice.events else None, news.event["id"]) for news in told],
        )
        if audience and notice.type == "threat" and notice.kind == "gunshot":
            follow_ups.expect(db, notice, now_ms)

    def _follow_up(self, db: Connection, news: News, first: Notice, now_ms: int) -> None:
        """A shot's first notice does not wait for its other hearers, whose targets get it now."""
        event, audience = news.event["id"], self._audience(news, news.nodes)
        if later := [node for node in news.nodes if node not in first.nodes]:
            told, first = self._audience(news, first.nodes), self._wording.with_hearers(first, later)
            queue(db, sorted({*audience} - {*told}), first, now_ms, threat_ms=to_ms(first.time))
            follow_ups.note_hearers(db, event, first)
        if located := follow_ups.take_places(db, event):
            notice = self._wording.located(first, *located)
            queue(db, audience, notice, now_ms, f"place {first.id}", threat_ms=1)

    def _audience(self, news: News, nodes: Sequence[str], active: Sequence[NoticeRule] = ()) -> list[str]:
        """Had these nodes heard it. A threat or a test that no target's routing takes goes to them all."""
        is_test = news.event["test"]
        usual = news.is_threat or any(
            rule.type == "notify" and rule.covers(node, news.names) for rule in active for node in nodes
        )
        routed = [
            name
            for name, target in self._targets.items()
            if any(map(target.takes_node, nodes))
            and (is_test or (news.names & self._kinds[name] if target.kinds else usual))
        ]
        return routed or list(self._targets if news.is_threat or is_test else ())

    def _fault(self, db: Connection, notice: Notice, subject: str, now_ms: int) -> None:
        routed = [
            name
            for name, target in self._targets.items()
            if (not notice.nodes or any(map(target.takes_node, notice.nodes)))
            and FAULTS in (target.kinds or [FAULTS])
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


def _reason_to_withhold(news: News, active: Sequence[NoticeRule], past: Sequence[NoticeRule]) -> str | None:
    """A rule must cover every node that is sure of it. Whoever sent a test is waiting for it."""
    if news.is_history:
        return "history"
    types = [
        {rule.type for rule in _silences(hearer, active, past) if rule.covers(hearer["node"], news.names)}
        for hearer in news.hearers
        if hearer["possible"] == news.first["possible"]
    ]
    if news.event["test"] or not all(types):
        return None
    return "trial" if "trial" in types[0] else "muted"


def _silences(hearer: Row, active: Sequence[NoticeRule], past: Sequence[NoticeRule]) -> list[NoticeRule]:
    """A mute is for a known sound, which does not explain what was heard before it.

    What was heard during a rule and comes after its end is covered only if the node's clock is known good.
    """
    offset_ms = hearer["clock_offset_ms"]
    is_timed = hearer["synced"] and offset_ms is not None and abs(offset_ms) < MINUTE_MS
    found = [rule for rule in active if rule.type == "trial" or hearer["last_ms"] > rule.from_ms - MINUTE_MS]
    found += [
        rule
        for rule in past
        if is_timed and rule.from_ms <= hearer["began_ms"] and hearer["last_ms"] < rule.until_ms
    ]
    return [rule for rule in found if rule.type != "notify"]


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
