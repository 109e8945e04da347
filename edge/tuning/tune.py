"""From goals, recordings and verdicts to thresholds, with the plots and the sheet of suspects."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edge.evaluation.thresholds import Timeline
from edge.system.errors import InputError
from edge.tuning.choice import choose
from edge.tuning.curve import make_curve
from edge.tuning.goal import AlertRate
from edge.tuning.plot import save_plot
from edge.tuning.recordings import find_recordings, score_recordings
from edge.tuning.report import report, report_possible
from edge.tuning.suspects import CLIPS, SHEET, read_answers, surest_suspects, write_sheet
from edge.tuning.targets import TunedLabel
from edge.tuning.verdicts import Verdicts

SUSPECTS_A_LABEL = 20


@dataclass(frozen=True)
class Tuning:
    changes: dict[tuple[str, ...], float]
    """The thresholds that differ from today's, by their keys in the YAML."""
    text: str


def tune(
    targets: Sequence[TunedLabel],
    recordings: Sequence[Path],
    verdicts: Verdicts,
    folder: Path,
    *,
    possible_goal: AlertRate | None = None,
    all_false: bool = False,
    force: bool = False,
) -> Tuning:
    """Choose each target's threshold. Everything written goes into `folder`."""
    heard, faults = score_recordings(find_recordings(recordings, folder / CLIPS), targets)
    if not verdicts.items and not any(each.live_s for each in heard[targets[0].label]):
        raise InputError("\n".join(["none of the recordings holds any sound", *faults[:10]]))

    folder.mkdir(parents=True, exist_ok=True)
    answers = read_answers(folder)  # only now, to keep what was typed while this was listening
    changes: dict[tuple[str, ...], float] = {}
    paragraphs, sheet = ["\n".join(faults)] if faults else [], []
    answered = {answer.clip for answer in answers}
    for target in targets:
        timeline = Timeline(heard[target.label], target.rule)
        curve = make_curve(target, timeline, answers, verdicts, all_false)
        choice = choose(target, curve, force)
        if choice.threshold != target.rule.threshold:
            changes["detect", target.key, "threshold"] = choice.threshold
        suspects = [each for each in surest_suspects(timeline, target) if each.clip not in answered]
        sheet += suspects[:SUSPECTS_A_LABEL]
        plot = folder / (re.sub(r"\W+", "_", target.label) + ".png")
        save_plot(plot, target, curve, choice)
        paragraphs += [report(target, curve, choice, suspects, folder), f"  Every threshold's cost: {plot}"]
        if timeline.hours and possible_goal and (lower := target.possible_level(possible_goal)):
            # Rangers mark few possible alerts, so their verdicts say nothing of this rate.
            curve = make_curve(lower, timeline, answers, Verdicts(), all_false)
            possible = min(choose(lower, curve, force).threshold, choice.threshold)
            if possible != lower.rule.threshold:
                changes["detect", target.key, "possible_threshold"] = possible
            paragraphs.append(report_possible(lower, curve, possible))
    if recordings:
        write_sheet(folder, sheet + answers)
    if sheet:
        paragraphs.append(f'Answer yes or no in the column "real" of {folder / SHEET}, and run this again.')
    return Tuning(changes, "\n\n".join(paragraphs))
