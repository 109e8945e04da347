"""From wishes, recordings and verdicts to thresholds, with the plots and the sheet of suspects."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edge.system.errors import InputError
from edge.tuning.choice import choose
from edge.tuning.curve import make_curve
from edge.tuning.hearing import find_recordings, hear_all
from edge.tuning.plot import save_plot
from edge.tuning.replay import Tape
from edge.tuning.report import report
from edge.tuning.suspects import CLIPS, SHEET, read_answers, surest_suspects, write_sheet
from edge.tuning.targets import Target
from edge.tuning.verdicts import Verdicts

SUSPECTS_A_LABEL = 20


@dataclass(frozen=True)
class Tuning:
    changes: dict[str, float]
    """The thresholds that differ from today's, by their key under `detect`."""
    text: str


def tune(
    targets: Sequence[Target],
    recordings: Sequence[Path],
    verdicts: Verdicts,
    folder: Path,
    *,
    all_false: bool = False,
    force: bool = False,
) -> Tuning:
    """Choose each target's threshold. Everything written goes into `folder`."""
    heard, faults = hear_all(find_recordings(recordings, folder / CLIPS), targets, folder / ".heard")
    if not verdicts.items and not any(each.live_s for each in heard[targets[0].label]):
        raise InputError("\n".join(["none of the recordings holds any sound", *faults[:10]]))

    answers = read_answers(folder)  # only now, to keep what was typed while this was listening
    changes, paragraphs, sheet = {}, ["\n".join(faults)] if faults else [], []
    answered = {answer.clip for answer in answers}
    for target in targets:
        tape = Tape(heard[target.label], target.rule)
        curve = make_curve(target, tape, answers, verdicts, all_false)
        choice = choose(target, curve, force)
        if choice.threshold != target.rule.threshold:
            changes[target.key] = choice.threshold
        suspects = [each for each in surest_suspects(tape, target) if each.clip not in answered]
        sheet += suspects[:SUSPECTS_A_LABEL]
        plot = folder / (re.sub(r"\W+", "_", target.label) + ".png")
        save_plot(plot, target, curve, choice)
        paragraphs += [report(target, curve, choice, suspects, folder), f"  Every threshold's cost: {plot}"]
    if recordings:
        write_sheet(folder, sheet + answers)
    if sheet:
        paragraphs.append(f'Answer yes or no in the column "real" of {folder / SHEET}, and run this again.')
    return Tuning(changes, "\n\n".join(paragraphs))
