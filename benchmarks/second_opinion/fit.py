"""Fits the weights that calibrate BirdNET 2.4 and fuse it with the bundle, on `train`, and stores them.

A clip's labels do not say when a bird sings, so each species is fitted on its best span in each clip.
"""

from collections import defaultdict

import numpy as np

from benchmarks.second_opinion import inputs
from edge.datasets.clips import TRAIN
from edge.detectors.species.large.fusion import BirdNetFusion, case_of
from edge.detectors.species.large.labels import read_names
from edge.detectors.species.listener import SpeciesListener
from edge.pipeline.incidents import logit_of
from edge.training.logistic import fit_logistic

PREDICTORS = ("logit", "share", "rivals", "level", "support", "agreement", "recent")
"""The last is weighed only beside the bundle. Alone, it would cost names in a changing chorus."""
CONTENDERS = 5
SHUFFLES = 3
FOCAL_STEP = 3
PRECISION = 0.9
"""An underestimate, since focal labels leave out the birds behind."""
# Few clips are held out of the bundle, so its weight and BirdNET's are drawn towards these.
PRIOR, PRIOR_RIDGE = (0.8, 0.4), 100
FLAGS = [(name, "?") for name in ("whole", "true", "held_out", "contender")]
ROW = np.dtype(
    [("trial", "i8"), ("dataset", "U16"), *FLAGS, ("own", "f4"), ("values", "f4", len(PREDICTORS))]
)


def collect(listener, species, streams, held_out):
    """A row for each span and each of the bundle's `species` or BirdNET's best classes.

    `streams` are (dataset, [(clip, samples)]), and the clips of one are heard end to end. Focal labels
    omit the birds behind, so an excerpt has no row for another species that whole windows of its clip named.
    """
    names = [name for name, _ in read_names(inputs.birdnet().labels)]
    columns = {names.index(label): column for column, label in enumerate(species) if label in names}
    rows, first, behind = [], 0, defaultdict(set)
    for dataset, parts in streams:
        spans, ends = [], np.cumsum([len(samples) for _, samples in parts])
        listener.second_opinion.on_predictors = lambda *heard, spans=spans: spans.append(heard)
        if len(parts) > 1:
            listener.drop_savings()
        for _, samples in parts:
            listener.push(samples)
        listener.flush()
        for span, whole, values, own in spans:
            touched = range(ends.searchsorted(span.start, "right"), ends.searchsorted(span.end) + 1)
            at = ends.searchsorted((span.start + span.end) // 2)
            truth = set().union(*(inputs.names_in(parts[each][0]) for each in touched))
            best = np.argsort(values["logit"])[-CONTENDERS:].tolist()
            if whole and len(parts) == 1 and dataset != "field-birds":
                behind[parts[0][0]] |= {row for row in best if values["logit"][row] > 0}
            unsure = set() if whole else {row for row in behind[parts[at][0]] if names[row] not in truth}
            rows += [
                (
                    (first + at) * len(names) + row,
                    *(dataset, whole, names[row] in truth, held_out(parts[at][0]), row in best),
                    own[columns[row]] if row in columns else np.nan,
                    [values[name][row] for name in PREDICTORS],
                )
                for row in {*best, *columns} - unsure
            ]
        first += len(parts)
    return np.array(rows, ROW)


def best_of_each_trial(rows, scores):
    order = np.lexsort((-scores, rows["trial"]))
    return order[np.unique(rows["trial"][order], return_index=True)[1]]


def fit_on_best(rows, values, ridge, prior):
    weights, bias = np.array(prior, float), 0.0
    for _ in range(3):
        best = best_of_each_trial(rows, values @ weights)
        weights, bias = fit_logistic(values[best], rows["true"][best], ridge, prior=prior)
    return weights, bias


def fit(rows):
    """Also each row's fused log-odds, or NaN where the bundle had no fair say."""
    stored, fused, start = {}, np.full(len(rows), np.nan), np.eye(len(PREDICTORS))[0]
    for whole in (True, False):
        # BirdNET's own weights need no held-out clips, so they are fitted on all.
        anyone = rows[(rows["whole"] == whole) & rows["contender"]]
        weights, bias = fit_on_best(anyone, anyone["values"][:, :-1], 3, start[:-1])
        stored[case_of(whole, False)] = {"bias": bias, **dict(zip(PREDICTORS[:-1], weights, strict=True))}
        ours = (rows["whole"] == whole) & ~np.isnan(rows["own"]) & (rows["dataset"] != "other-birds")
        weights, bias = fit_on_best(rows[ours], rows["values"][ours], 3, start)
        fair = ours & rows["held_out"]
        both = np.column_stack((rows["values"][fair] @ weights + bias, rows["own"][fair]))
        (scale, own), shift = fit_on_best(rows[fair], both, PRIOR_RIDGE, PRIOR)
        fused[fair] = both @ (scale, own) + shift
        scaled = dict(zip(PREDICTORS, scale * weights, strict=True))
        stored[case_of(whole, True)] = {"bias": scale * bias + shift, **scaled, "own": own}
    return {case: {k: round(float(w), 3) for k, w in each.items()} for case, each in stored.items()}, fused


def choose_threshold(rows, fused):
    """The lowest at which enough names are right."""
    rows, fused = rows[~np.isnan(fused)], fused[~np.isnan(fused)]
    best = best_of_each_trial(rows, fused)
    for threshold in np.arange(0.5, 0.8, 0.05):
        if rows["true"][best][fused[best] >= logit_of(threshold)].mean() >= PRECISION:
            return round(float(threshold), 2)
    return 0.8


def gather(data, bundle):
    groups = set(bundle.manifest.settings["held_out_groups"])
    field, focal, others = (
        inputs.labelled(data / name, TRAIN) for name in ("field-birds", "birds", "other-birds")
    )
    focal = [clip for at, clip in enumerate(focal) if clip.group in groups or at % FOCAL_STEP == 0]
    streams = []
    for dataset, clips in (("field-birds", field), ("birds", focal), ("other-birds", others)):
        parts = [(clip, clip.load()) for clip in clips]
        # Alone, a clip is heard in whole windows. Joined, the budget is short, and excerpts share runs.
        streams += [(dataset, [part]) for part in parts]
        streams += [
            (dataset, inputs.shuffled(parts, seed)) for seed in range(1 if clips is focal else SHUFFLES)
        ]
    listener = SpeciesListener(bundle, inputs.birdnet())
    return collect(listener, bundle.manifest.labels, streams, lambda clip: clip.group in groups)


if __name__ == "__main__":
    parser = inputs.parser(__doc__)
    parser.add_argument("--without", default="", help="A dataset to leave out, such as field-birds.")
    arguments = parser.parse_args()
    rows = gather(arguments.data, arguments.bundle)
    rows = rows[rows["dataset"] != arguments.without]
    weights, fused = fit(rows)
    fusion = BirdNetFusion(weights, choose_threshold(rows, fused))
    arguments.fusion.write_text(f"{fusion.to_json()}\n")
    print(fusion.to_json())
