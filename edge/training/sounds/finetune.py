"""Teaches a trained bundle a site's threats, its false alarms and new classes, without its training data.

Only the heads learn. Half of each batch rehearses stored embeddings against the old head's answers,
which keeps the old classes and their calibration.
"""

from dataclasses import replace
from functools import partial

import keras
import numpy as np
from numpy.random import Generator
from scipy.special import expit

from edge.analysis.detectors import sounds_detector
from edge.audio.samples import Floats
from edge.datasets.taxonomy import BACKGROUND
from edge.detectors.sounds.calibration import Calibration
from edge.detectors.sounds.network import count_networks
from edge.models.bundle import EXAMPLES, Bundle
from edge.training.mixer import Batch
from edge.training.sounds.bundle import SoundsRecipe, save_sounds
from edge.training.sounds.calibrate import LabelFit, fit_label, run_trials
from edge.training.sounds.comparison import CHECKED_WINDOWS, compare
from edge.training.sounds.loss import detection_loss
from edge.training.sounds.mining import hard_negatives, hear
from edge.training.sounds.network import MOMENTS, build_head
from edge.training.sounds.quantise import draft_detector, int8_head
from edge.training.sounds.regression import refit_outputs
from edge.training.sounds.rehearsal import WINDOWS, TrainedNetwork, embed_scenes
from edge.training.sounds.scenes import SoundScenes
from edge.training.sounds.sources import pieces_of, read_pieces
from edge.training.trainer import BATCH, Trainer

_RATE = 0.001
_USES_OF_A_WINDOW = 6
_REHEARSAL_WEIGHT = 2.0


def fine_tune(recipe: SoundsRecipe, base: Bundle) -> tuple[Bundle, str]:
    """The new bundle, and what it gains and loses. One that loses known threats is an error."""
    fits = _fits_of(base)
    added = [label for label in recipe.corpus.labels() if label not in (*fits, BACKGROUND)]
    pieces = read_pieces(recipe.corpus)
    # Only a new label needs validation audio, and every shot and false alarm is worth learning.
    fit, validation = (pieces_of(part, pieces) for part in recipe.split(0)) if added else (pieces, [])
    old = [TrainedNetwork.of(base, index) for index in range(count_networks(base))]
    outputs = tuple(dict.fromkeys((*old[0].outputs, *added)))
    scenes = SoundScenes(fit, outputs, replace(recipe.conditions, borrow_backgrounds=False), recipe.seed)
    before = hear(sounds_detector(base), pieces)
    scenes.pool.extend(hard_negatives({piece: before[piece] for piece in fit if piece.label == BACKGROUND}))
    new = [_teach(each, scenes, recipe) for each in old]

    labels = (*fits, *added)
    heads = [int8_head(each.network, [outputs.index(k) for k in labels], each.embeddings) for each in new]
    with draft_detector(labels, [(e.trunk, head) for e, head in zip(new, heads, strict=True)]) as detector:
        report = compare(before, hear(detector, pieces), old, new, fits)
        trials = run_trials(detector, validation, recipe.conditions)
    fits |= {label: fit_label(trials, label) for label in added}
    return save_sounds(recipe, new, heads, fits, base), report


def _fits_of(base: Bundle) -> dict[str, LabelFit]:
    """An old label keeps its calibration and thresholds, which rest on more audio than a site has."""
    calibration, manifest, examples = Calibration.of(base), base.manifest, base.arrays(EXAMPLES)
    return {
        label: LabelFit(
            scale,
            bias,
            manifest.thresholds[label],
            manifest.possible_thresholds.get(label),
            examples.get(label, np.empty(0, np.float32)),
        )
        for label, scale, bias in zip(manifest.labels, calibration.scale, calibration.bias, strict=True)
    }


def _teach(old: TrainedNetwork, scenes: SoundScenes, recipe: SoundsRecipe) -> TrainedNetwork:
    site = embed_scenes(old.network, scenes, 1 + recipe.steps // _USES_OF_A_WINDOW)
    rehearsed, checked = np.split(old.embeddings, [max(len(old.embeddings) - CHECKED_WINDOWS, BATCH)])
    head = _widen(old, *site[:2])
    rng = np.random.default_rng(recipe.seed)

    def draw(size: int) -> Batch:
        rows, recalled = rng.integers(len(site[0]), size=size), _recall(rehearsed, size, rng)
        answers = expit(old.network.head.predict_on_batch(recalled))
        answers = np.pad(answers, ((0, 0), (0, len(scenes.labels) - len(old.outputs))))
        rehearsal = (recalled, answers, np.full_like(answers, _REHEARSAL_WEIGHT))
        embeddings, present, known = (
            np.concatenate((a[rows], b)) for a, b in zip(site, rehearsal, strict=True)
        )
        return Batch((embeddings,), present, known, rows)

    Trainer(head, partial(detection_loss, scenes.labels), recipe.steps, rate=_RATE).train(draw)
    embeddings = np.concatenate((site[0][: WINDOWS // 4], rehearsed[-2 * WINDOWS :], checked))
    return replace(old, network=replace(old.network, head=head), outputs=scenes.labels, embeddings=embeddings)


def _widen(old: TrainedNetwork, embeddings: Floats, present: Floats) -> keras.Model:
    """Each new output starts from a regression, which the gentle steps would be slow to reach."""
    kept, wider = len(old.outputs), build_head(present.shape[1])
    *hidden, old_kernel, old_bias = old.network.head.get_weights()
    kernel, bias = wider.get_weights()[-2:]
    kernel[..., :kept], bias[:kept] = old_kernel, old_bias
    wider.set_weights([*hidden, kernel, bias])
    truths = {k: np.pad(present[:, k], (0, len(old.embeddings))) for k in range(kept, len(bias))}
    refit_outputs(wider, np.concatenate((embeddings, old.embeddings)), truths)
    for layer in wider.layers:  # the batch statistics must not move towards the site's audio
        layer.trainable = not isinstance(layer, keras.layers.BatchNormalization)
    return wider


def _recall(embeddings: Floats, size: int, rng: Generator) -> Floats:
    """The end of one stored window runs into the start of another, so few windows make many."""
    pairs = embeddings[rng.integers(len(embeddings), size=(size, 2))]
    joined = pairs.reshape(size, 2 * MOMENTS, *pairs.shape[3:])
    starts = rng.integers(MOMENTS, size=(size, 1)) * (rng.random((size, 1)) < 0.6)
    return np.asarray(joined[np.arange(size)[:, None], starts + np.arange(MOMENTS)], np.float32)
