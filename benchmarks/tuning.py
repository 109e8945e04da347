"""Do tuned thresholds hold on other recorders? Usage: python -m benchmarks.tuning DATA

Tunes as `forest-edge tune` does, with no suspect answered, on half of `ambience`, and counts the
alerts on the other half. Prints Markdown tables.
"""

import sys
from pathlib import Path

from edge.analysis.plan import load_plan
from edge.config.file import Config
from edge.datasets.read import read_dataset
from edge.evaluation.thresholds import Timeline
from edge.tuning.choice import choose
from edge.tuning.curve import make_curve
from edge.tuning.goal import parse_goal
from edge.tuning.recordings import score_recordings
from edge.tuning.targets import targets_of
from edge.tuning.verdicts import Verdicts

WISHES = ("1 a week", "1 an hour", "5 an hour", "10 an hour")


def main(data: Path) -> None:
    config = Config()
    plan = load_plan(config)
    wished = {wish: targets_of([parse_goal(wish)], config, plan) for wish in WISHES}
    clips = read_dataset(data / "ambience")
    heard, faults = score_recordings([clip.path for clip in clips], wished[WISHES[0]])
    print(*faults, sep="\n", file=sys.stderr)

    def timeline(target, recorders):
        paths = {clip.path for clip in clips if clip.group in recorders}
        return Timeline((each for each in heard[target.label] if each.path in paths), target.rule)

    train, test = (
        sorted({clip.group for clip in clips if clip.split == split}) for split in ("train", "test")
    )
    # The model has learnt from the `train` recorders, which a user's site never is: so also split `test`.
    for tuned_on, checked_on in [(train, test), (test[::2], test[1::2]), (test[1::2], test[::2])]:
        print(f"\nTuned on {', '.join(tuned_on)}; checked on {', '.join(checked_on)}\n")
        print("| Label | Wish | Threshold | Alerts where tuned | Alerts elsewhere | An hour, elsewhere |")
        print("| --- | --- | --- | --- | --- | --- |")
        for index in range(len(heard)):
            for wish, targets in wished.items():
                target = targets[index]
                here, elsewhere = timeline(target, tuned_on), timeline(target, checked_on)
                choice = choose(target, make_curve(target, here, [], Verdicts()))
                alerts_here, alerts = (len(each.incidents(choice.threshold)) for each in (here, elsewhere))
                print(
                    f"| {target.label} | {wish}{'' if choice.enough_audio else ' (too short)'} "
                    f"| {choice.threshold:g} | {alerts_here} in {here.hours:.2f} h "
                    f"| {alerts} in {elsewhere.hours:.2f} h | {alerts / elsewhere.hours:.1f} |"
                )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
