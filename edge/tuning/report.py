"""What tuning found, in sentences for someone who is not a programmer."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

from edge.tuning.choice import PROOF_INTERVALS, Choice, upper_rate_per_hour
from edge.tuning.curve import Curve
from edge.tuning.suspects import Suspect
from edge.tuning.targets import TunedLabel

_SUSPECTS_SHOWN = 5


def report(
    target: TunedLabel, curve: Curve, choice: Choice, suspects: Sequence[Suspect], folder: Path
) -> str:
    """One label's part of the output."""
    goal, before, after = target.goal, target.rule.threshold, choice.threshold
    then, now = curve.index(before), curve.index(after)
    alerts = curve.alerts()

    def change(old: object, new: object) -> str:
        return f"{new}" if before == after else f"{old} -> {new}"

    lines = [
        f"{target.label}: at most {_count(goal.count, 'false alert')} {goal.each}",
        f"Threshold: {change(f'{before:g}', f'{after:g}')}{' (unchanged)' * (before == after)}",
        f"Alerts not known to be real, in {duration(curve.hours)}: {change(alerts[then], alerts[now])}",
    ]
    for source, examples in curve.examples.items():
        found = curve.found(source)
        lines.append(f"Detected, of {len(examples)} {source}: {change(found[then], found[now])}")
    for remark in _remarks(target, curve, choice):
        lines += ["", *textwrap.wrap(remark, 96)]
    if suspects:
        lines += ["", "Listen to these first; a real one may be among them:"]
    for suspect in suspects[:_SUSPECTS_SHOWN]:
        silenced = "  (no longer an alert)" * (before <= suspect.confidence < after)
        lines.append(f"  {suspect.confidence:.3f}  {folder / suspect.clip}{silenced}")
    return textwrap.indent("\n".join(lines), "  ").lstrip()


def report_possible(target: TunedLabel, curve: Curve, after: float) -> str:
    goal, before, alerts = target.goal, target.rule.threshold, curve.alerts()
    return (
        f"  Possible threshold, for at most {goal.count:g} {goal.each}: {before:g} -> {after:g}, "
        f"with {alerts[curve.index(before)]} -> {alerts[curve.index(after)]} alerts of either level"
    )


def duration(hours: float) -> str:
    """A length of time in the unit that suits it."""
    for unit, unit_hours in (("day", 24), ("hour", 1), ("minute", 1 / 60)):
        if hours >= 2 * unit_hours:
            return _count(hours / unit_hours, unit)
    return _count(hours * 3600, "second")


def _remarks(target: TunedLabel, curve: Curve, choice: Choice) -> list[str]:
    goal, remarks = target.goal, []
    alerts = int(curve.alerts()[curve.index(choice.threshold)])
    if not choice.enough_audio:
        remarks.append(
            f"Too short to support this wish: that takes {duration(PROOF_INTERVALS / goal.per_hour)} of "
            f"listening, and this is {duration(curve.hours)}. So the threshold moves only to "
            "silence what was heard, or to keep what you said is real."
        )
    if curve.hours:
        most = upper_rate_per_hour(alerts, curve.hours) * goal.hours
        remarks.append(
            f"The true rate could be as high as {_count(most, 'false alert')} {goal.each}, "
            "and higher still in other weather or seasons."
        )
    if choice.maybe_real:
        remarks.append(
            f"Possibly real: {_count(choice.maybe_real, 'alert')} sounded so much like {target.label} that "
            "silencing them would cost real detections. The threshold was not raised for them. If they "
            "are false, the wish may not be met: listen, answer in the sheet, and tune again."
        )
    if choice.held_back:
        remarks.append(
            "The wish is not met: a threshold high enough would leave the node half deaf. Teach the model "
            "these false alerts with `forest-edge train`, or add --force to give up the detections."
        )
    if not curve.examples:
        remarks.append("There are no real examples to show what a threshold costs in detections.")
    elif target.rule.hits > 1:
        remarks.append(f"Your rule needs {target.rule.hits} hits, so it detects fewer than is shown here.")
    return remarks


def _count(number: float, noun: str) -> str:
    figure = f"{number:,.0f}" if number >= 10 else f"{number:.2g}"
    return f"{figure} {noun}{'s' * (figure != '1')}"
