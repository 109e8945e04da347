from types import SimpleNamespace

import numpy as np
import pytest

from edge.analysis.evidence_table import WINDOW_ROW
from edge.evaluation.scorer import ScoredClip
from edge.training.species.calibration import ValidationSet, choose_thresholds, fit_weights
from edge.training.species.roles import AMBIENCE, FIELD, FOCAL, OTHER


def heard(role, logits, truth=0, hours=1):
    """Clips of one window, whose only predictor is the logit."""
    logits = np.array(logits, float)
    table = SimpleNamespace(windows=np.array([(0, 100, 0, 100, (0, 0))], WINDOW_ROW))
    clips = [ScoredClip(None, hours * 3600 / len(logits), table)] * len(logits)
    return ValidationSet(role, np.broadcast_to(truth, logits.shape) > 0, logits[:, None, :, None], clips)


def test_the_fusion_recovers_the_true_odds_of_each_clips_best_window():
    rng, true = np.random.default_rng(0), np.array([-4.0, 2.0, 0.0])
    clips = [rng.normal(size=(rng.integers(0, 5), 20, 3)) * [0, 1, 1] + [1, 0, 0] for _ in range(400)]
    truth = ValidationSet(FOCAL, None, clips, []).logits(true) > rng.logistic(size=(400, 20))
    weights = fit_weights([ValidationSet(FOCAL, truth, clips, [])], np.array([-1.0, 0.5, 0.5]))
    assert weights == pytest.approx(true, abs=0.25)


def test_with_few_birds_to_validate_on_the_usual_weights_stay():
    assert fit_weights([heard(FOCAL, [[1, 5]] * 3, [1, 0])], np.array([2.0])).tolist() == [2]


@pytest.mark.parametrize(
    ("validation", "threshold"),
    [
        (heard(FOCAL, [[3, -9]] * 20 + [[3, 1]] * 2, [1, 0]), 0.5),
        (heard(FIELD, [[3, -9]] * 20 + [[3, 1]] * 6, [1, 0]), 0.74),
        (heard(OTHER, [[-9, -9]] * 17 + [[-9, 1]] * 3), 0.5),
        (heard(OTHER, [[-9, -9]] * 16 + [[-9, 1]] * 4), 0.74),
        (heard(AMBIENCE, [[-9, 1]] * 4, hours=3), 0.5),
        (heard(AMBIENCE, [[-9, 1]] * 5, hours=3), 0.74),
    ],
)
def test_the_threshold_is_the_lowest_that_meets_each_roles_limit(validation, threshold):
    assert choose_thresholds([validation], np.ones(1), 2)[0][0] == threshold


def test_a_few_wrong_names_in_the_field_are_weighed_with_the_focal_ones():
    field, focal = heard(FIELD, [[3, 1]] * 3, [1, 0]), heard(FOCAL, [[3, -9]] * 30, [1, 0])
    assert choose_thresholds([field], np.ones(1), 2)[0] == [0.74, 0.74]
    assert choose_thresholds([field, focal], np.ones(1), 2)[0] == [0.5, 0.5]


def test_only_a_species_that_the_background_imitates_gets_a_higher_threshold():
    assert choose_thresholds([heard(AMBIENCE, [[-9, 1]])], np.ones(1), 2)[0] == [0.5, 0.85]


def test_a_few_recordings_move_the_bias_of_a_cnns_fusion_but_hardly_its_weights():
    rng, usual = np.random.default_rng(0), np.array([-1.0, 1.0])
    clips = rng.normal(size=(40, 1, 20, 2)) * [0, 1] + [1, 0]
    truth = clips[:, 0] @ [-4.0, 3.0] > rng.logistic(size=(40, 20))
    bias, weight = fit_weights([ValidationSet(FOCAL, truth, clips, [])], usual, has_cnn=True)
    assert bias < -2
    assert weight == pytest.approx(1, abs=0.2)
