"""Alerts on a terminal or in the journal."""

from edge.mqtt.messages.alert import Alert
from edge.system.csv_cells import one_line


def as_text(alert: Alert) -> str:
    name = f"{alert.label} ({alert.common_name})" if alert.common_name else alert.label
    notes = [
        "possible" * bool(alert.possible),
        "resumed" * bool(alert.resumed),
        f"confidence {alert.confidence:.2f}",
        f"lasted {alert.duration_s or 0:.0f} s" * (alert.phase == "end"),
        "clock unsynced" * (alert.clock != "synced"),
    ]
    subject = alert.kind if name == alert.kind else f"{alert.kind}: {name}"
    return one_line(
        f"{alert.time:%Y-%m-%d %H:%M:%S}Z  {alert.phase:<6}  {subject}  [{', '.join(filter(None, notes))}]"
    )


def show(alert: Alert, style: str, possible: bool = False) -> None:
    if alert.possible and not possible:
        return
    # One write, so that a kill cannot leave a line without its end.
    print(f"{alert.encode().decode() if style == 'jsonl' else as_text(alert)}\n", end="", flush=True)
