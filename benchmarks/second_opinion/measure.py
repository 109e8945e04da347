"""The node with BirdNET 2.4, beside BirdNET alone on consecutive windows. No coordinates are set."""

from functools import partial

import numpy as np

from benchmarks.second_opinion import inputs
from edge.analysis.detectors import species_detector
from edge.analysis.scorer import Detector, Waveform
from edge.audio.samples import RATE_HZ
from edge.datasets.clips import TEST, TRAIN
from edge.detectors.species.large import fusion
from edge.detectors.species.listener import SpeciesListener
from edge.evaluation.scorer import score_clips
from edge.evaluation.species.det import equal_error_rate
from edge.evaluation.species.every_window import EveryWindow
from edge.evaluation.species.field import average_precision
from edge.pipeline.incidents import logit_of

WINDOW_S = 3
ALONE_THRESHOLD = 0.8
FLOOR_LOGIT = 0


class System:
    """With no `bundle`, BirdNET alone."""

    def __init__(self, name, bundle=None, savings=True, **settings):
        self.name, opinion = name, inputs.birdnet(**settings)
        if bundle:
            self._listener = listener = SpeciesListener(bundle, opinion)
            self._detector = species_detector(bundle, opinion, listener)
            self.limits = np.array([logit_of(listener.thresholds[label]) for label in listener.labels])
        else:
            self._listener = listener = EveryWindow(opinion)
            self._detector = Detector.of(partial(EveryWindow, opinion), name, listener)
            self.limits = logit_of(ALONE_THRESHOLD)
        self._stage, self._savings = bundle and listener.second_opinion, savings
        self.labels = np.array(listener.labels)

    def hear(self, recordings, floor_logit=FLOOR_LOGIT):
        """Each one's evidence, and the model's runs over the windows in the audio."""
        self._detector.give_back(self._listener)
        if not self._savings:
            self._listener.drop_savings()
        before = self._stage.runs if self._stage else 0
        scored = score_clips(self._detector, [Waveform(each) for each in recordings], floor_logit, jobs=1)
        windows = sum(map(len, recordings)) / RATE_HZ / WINDOW_S
        cost = f"{self._stage.runs - before} runs on {windows:.0f} windows' audio" if self._stage else ""
        return [each.evidence for each in scored], cost

    def scores(self, recordings):
        tables, cost = self.hear(recordings)
        return np.array([table.scores for table in tables]), cost

    def scores_joined(self, recordings):
        """The recordings as one stream. A span counts for the recording that holds its middle."""
        (table,), cost = self.hear([np.concatenate(recordings)], -np.inf)
        middles = (table.windows["start"] + table.windows["end"]) // 2
        scores = np.full((len(recordings), len(self.labels)), -np.inf, np.float32)
        np.maximum.at(scores, np.cumsum([*map(len, recordings)]).searchsorted(middles), table.logits)
        return scores, cost

    def truth(self, clips):
        return np.array([np.isin(self.labels, [*inputs.names_in(clip)]) for clip in clips])


def share(part, whole):
    return f"{part}/{whole} ({part / max(whole, 1):.0%})"


def report(system, clips, species, scores, cost):
    truth, named, ours = system.truth(clips), scores >= system.limits, np.isin(system.labels, species)
    present = ours & truth.any(axis=0)
    print(f"  {system.name}: {cost}")
    for title, columns in (("the bundle's species", ours), ("all classes", slice(None))):
        true, said = truth[:, columns], named[:, columns]
        print(
            f"    {title}: AP {average_precision(scores[:, columns], true):.3f}, "
            f"EER {equal_error_rate(scores[:, columns], true):.1%}, "
            f"named {share((said & true).sum(), true.sum())}, right {share((said & true).sum(), said.sum())}"
        )
    precision = average_precision(scores[:, present], truth[:, present])
    print(f"    the bundle's species that occur: AP {precision:.3f}")


def measure(data, bundle, split, parts):
    species = bundle.manifest.labels
    alone, default = System("BirdNET alone"), System("default budget", bundle)
    everything, broke = (
        System("max_share 1", bundle, max_share=1),
        System("no savings", bundle, savings=False),
    )
    for name in parts:
        clips = inputs.labelled(data / name, split)
        recordings = [clip.load() for clip in clips]
        if name != "other-birds":
            print(f"{name}, {len(clips)} clips, each a stream")
            for system in (alone, default, everything)[: 3 if name == "field-birds" else 2]:
                report(system, clips, species, *system.scores(recordings))
        if name == "field-birds":
            print(f"{name}, joined into one stream")
            for system in (alone, default):
                report(system, clips, species, *system.scores_joined(recordings))
        if name == "other-birds":
            print(f"{name}, {len(clips)} clips joined into one stream")
            known = None
            for system in (alone, default, broke, everything):
                (scores,), cost = system.scores([np.concatenate(recordings)])
                named = set(system.labels[scores >= system.limits])
                known = named if known is None else known
                right = share(len(named & {clip.label for clip in clips}), len(named))
                found = share(len(named & known), len(known))
                print(f"  {system.name}: {found} of BirdNET's, right {right}; {cost}")


if __name__ == "__main__":
    parser = inputs.parser(__doc__)
    parser.add_argument("--split", choices=[TRAIN, TEST], default=TEST)
    parser.add_argument("parts", nargs="*", default=["field-birds", "birds", "other-birds"])
    arguments = parser.parse_args()
    fusion.WEIGHTS_FILE = arguments.fusion
    measure(arguments.data, arguments.bundle, arguments.split, arguments.parts)
