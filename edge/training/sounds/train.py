"""Trains a sounds bundle from scratch: a network for each fold, and thresholds from what each left out."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import keras

from edge.datasets.taxonomy import BACKGROUND, CLASSES
from edge.detectors.kinds import THREATS
from edge.detectors.sounds.labels import AMBIENT
from edge.models.bundle import Bundle
from edge.system.errors import InputError
from edge.training.layers import fastest_policy
from edge.training.sounds.bundle import SoundsRecipe, save_sounds
from edge.training.sounds.calibrate import fit_label, run_trials
from edge.training.sounds.loss import training_loss
from edge.training.sounds.mining import hard_negatives, hear
from edge.training.sounds.network import SoundNetwork, build_network
from edge.training.sounds.quantise import RANGE_WINDOWS, draft_detector, int8_head, int8_trunk
from edge.training.sounds.regression import refit_outputs
from edge.training.sounds.rehearsal import WINDOWS, TrainedNetwork, embed_scenes
from edge.training.sounds.scenes import SoundScenes
from edge.training.sounds.sources import Recorded, pieces_of, read_pieces
from edge.training.trainer import BATCH, Trainer

log = logging.getLogger(__name__)

# Hard negatives are mined when these shares of the steps are done.
_MINING_AT = (0.2, 0.45, 0.7)
_AMBIENT_BATCHES = 300


def train(recipe: SoundsRecipe, forest_labels: bool, folds: int, checkpoints: Path) -> Bundle:
    """With `forest_labels`, labels outside FSC22's classes are learned as look-alikes, and not reported."""
    known = [label for label in recipe.split(0)[0].labels() if label != BACKGROUND]
    labels = [label for label in known if label in CLASSES or not forest_labels]
    if not labels:
        raise InputError(
            "the data holds no class to report; add one, leave out --forest-labels, "
            "or use --fine-tune to teach the shipped model a site's false alarms"
        )
    outputs = (*labels, *(label for label in known if label not in labels))
    pieces = read_pieces(recipe.corpus)
    networks, heads, trials = [], [], []
    for fold in range(folds):
        log.info("network %d of %d", fold + 1, folds)
        fit, validation = (pieces_of(part, pieces) for part in recipe.split(fold))
        trained = _train_network(recipe, fit, outputs, recipe.seed + fold, checkpoints / f"{fold}.npz")
        if not fold:  # only the first stage speaks for these
            _refit_ambient(trained.network, fit, outputs, recipe)
        networks.append(trained)
        heads.append(int8_head(trained.network, list(range(len(labels))), trained.embeddings))
        with draft_detector(labels, [(trained.trunk, heads[-1])]) as detector:
            trials.append(run_trials(detector, validation, recipe.conditions))
    every = [trial for fold in trials for trial in fold]
    fits = {label: fit_label(every if label in THREATS else trials[0], label) for label in labels}
    return save_sounds(recipe, networks, heads, fits)


def _train_network(
    recipe: SoundsRecipe, pieces: Sequence[Recorded], outputs: tuple[str, ...], seed: int, checkpoint: Path
) -> TrainedNetwork:
    keras.utils.set_random_seed(seed)
    learning = build_network(len(outputs), policy=fastest_policy())
    quiet = [piece for piece in pieces if piece.label in (BACKGROUND, *AMBIENT)]

    def so_far(windows: int) -> TrainedNetwork:
        network = build_network(len(outputs), learning.weights)
        embeddings = embed_scenes(network, scenes, min(windows // BATCH, recipe.steps))[0]
        return TrainedNetwork(network, outputs, embeddings, int8_trunk(network, scenes.batch(RANGE_WINDOWS)))

    scenes = SoundScenes(pieces, outputs, recipe.conditions, seed)
    trainer = Trainer(learning.whole, partial(training_loss, outputs), recipe.steps, checkpoint)
    threats = [label for label in THREATS if label in outputs and recipe.conditions.hard_share]
    for until in (*_MINING_AT, 1):
        if quiet and threats and 0 < trainer.step < round(until * recipe.steps):
            draft = so_far(RANGE_WINDOWS)
            head = int8_head(draft.network, [outputs.index(label) for label in threats], draft.embeddings)
            with draft_detector(threats, [(draft.trunk, head)]) as detector:
                scenes.pool.extend(hard_negatives(hear(detector, quiet)))
        trainer.train(scenes.batch, until, scenes.report)
    return so_far(WINDOWS)


def _refit_ambient(
    network: SoundNetwork, pieces: Sequence[Recorded], outputs: Sequence[str], recipe: SoundsRecipe
) -> None:
    """Make birds, rain and the like mean that they stand out from the forest's usual sound.

    Training never says that a real background lacks them, which would mislead the trunk. Left at
    that, their outputs would fire on any forest.
    """
    columns = [column for column, label in enumerate(outputs) if label in AMBIENT]
    if columns and any(piece.label == BACKGROUND for piece in pieces):
        plain = replace(recipe.conditions, shot_share=0, saw_share=0, hard_share=0, borrow_backgrounds=False)
        scenes = SoundScenes([piece for piece in pieces if not piece.field], outputs, plain, recipe.seed)
        embeddings, present, _ = embed_scenes(network, scenes, min(_AMBIENT_BATCHES, recipe.steps))
        refit_outputs(network.head, embeddings, {column: present[:, column] for column in columns})
