import numpy as np
import pytest

from edge.audio.samples import RATE_HZ
from edge.detectors.species.features import INPUT_SHAPE, MEL, mel_power
from edge.training.species.add import fit_row
from edge.training.species.calibration import Judged, Outcome, calibrate, fit_weights
from edge.training.species.mixer import TRANSPOSED, Mixer
from edge.training.species.spectra import locate
from edge.training.species.trials import Trial
from tests.detectors.species.hmm.birds import MOTIFS, toy_hmms
from tests.dsp.tracks.signals import chirp, scene, song


def spectra(label, notes):
    return locate([(label, "a", mel_power(scene(8, notes)))])


def test_the_fusion_recovers_the_true_odds_of_each_trials_best_window():
    rng, true = np.random.default_rng(0), np.array([-4.0, 2.0, 0.0])
    judged = []
    for _ in range(400):
        cues = rng.normal(size=(rng.integers(0, 5), 20, 3))
        cues[..., 0] = 1
        odds = np.exp((cues @ true).max(axis=0, initial=-np.inf))
        judged.append(Judged("bird", 0, 10, 1.0 * (rng.random(20) < odds / (1 + odds)), cues))
    assert fit_weights(judged, np.array([-1.0, 0.5, 0.5])) == pytest.approx(true, abs=0.25)


def test_with_few_birds_to_validate_on_the_usual_weights_stay():
    judged = [Judged("bird", 0, 10, np.array([1.0, 0]), np.ones((3, 2, 2)))] * 3
    assert fit_weights(judged, np.array([1.0, 2.0])).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("wrong", "others", "incidents", "acceptable"),
    [(5, 2, 1, True), (10, 2, 1, False), (5, 3, 1, False), (5, 2, 2, False)],
)
def test_a_threshold_must_meet_every_limit(wrong, others, incidents, acceptable):
    assert Outcome(0.7, 100, 60, wrong, [(others, 20)], incidents, 0.5).acceptable == acceptable


def test_a_new_row_wins_its_own_examples_even_from_a_rival():
    rng = np.random.default_rng(0)
    centres = 2 * rng.normal(size=(4, 32))
    centres[3] = centres[0] + rng.normal(size=32)
    *old, new, unseen = (centre + rng.normal(size=(300, 32)) for centre in centres[[0, 1, 2, 3, 3]])
    weights, bias = centres[:3] / 20, np.zeros(3)
    row, offset = fit_row(weights, bias, new, np.vstack(old))

    def share_won(embeddings):
        return np.mean(embeddings @ row + offset > (embeddings @ weights.T).max(axis=1))

    assert share_won(unseen) > 0.95
    assert share_won(old[0]) < 0.05


def test_training_windows_are_drawn_where_the_bird_sings():
    (spectrum,) = spectra("bird", [(6, chirp(3000, 4000, 0.3))])
    rng = np.random.default_rng(0)
    times_s = np.array([spectrum.likely_frame(rng) for _ in range(200)]) * MEL.hop / RATE_HZ
    assert np.mean(np.abs(times_s - 6.15) < 0.2) > 0.9
    assert spectrum.quiet_frame * MEL.hop / RATE_HZ < 4.6


def test_mixed_windows_are_finite_and_carry_every_class_and_pairs_of_birds():
    birds = spectra("low", [(2, chirp(900, 1000, 0.3))]) + spectra("high", [(2, chirp(6000, 7000, 0.3))])
    silence = locate([("silence", "a", mel_power(np.zeros(RATE_HZ, np.float32)))])
    mixer = Mixer(("low", "high", "silence", "wind", TRANSPOSED), birds, [silence], spectra("wind", []), 0)
    inputs, targets = mixer.batch(150)
    assert inputs.shape == (150, *INPUT_SHAPE)
    assert np.isfinite(inputs).all()
    assert targets.sum(axis=1) == pytest.approx(1)
    assert targets.any(axis=0).all()
    assert (targets[:, 0] * targets[:, 1]).any()


def test_only_a_species_that_the_background_imitates_gets_a_higher_threshold():
    background = Trial("background", (), song(MOTIFS["Dove"], seed=7))
    quiet = Trial("background", (), np.zeros(1800 * RATE_HZ, np.float32))
    birds = [Trial("bird", (label,), song(motif, seed=s)) for label, motif in MOTIFS.items() for s in (8, 9)]
    thresholds = calibrate(toy_hmms(), None, [*birds, background, quiet], met_strangers=True).thresholds
    assert thresholds["Dove"] > thresholds["Riser"] == thresholds["Faller"]
