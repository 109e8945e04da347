import numpy as np
import pytest
from scipy.special import expit

from edge.training.sounds.calibrate import Trials, platt, threshold


def trials(*rows):
    truth, logits = zip(*rows, strict=True)
    return Trials(np.array(truth), np.array(logits, np.float32)[:, None], np.array(truth) == "background")


def test_calibration_recovers_the_true_odds():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 3, 5000)
    truth = np.where(rng.random(5000) < expit(0.5 * logits - 1), "gunshot", "dog")
    assert platt(trials(*zip(truth, logits, strict=True)), "gunshot", 0) == pytest.approx((0.5, -1), abs=0.1)


def test_a_threshold_clears_the_worst_background_by_a_margin():
    heard = trials(("background", -5), ("background", 1), ("gunshot", 6))
    assert expit(1.2) < threshold(heard, "gunshot", heard.logits[:, 0]) < expit(3)


def test_birds_in_the_background_do_not_raise_the_threshold_of_birds():
    heard = trials(("background", 9), ("dog", -4))
    assert threshold(heard, "bird_chirping", heard.logits[:, 0]) == 0.5


def test_a_label_with_no_negative_trials_gets_a_cautious_threshold():
    heard = trials(("axe", 2))
    assert threshold(heard, "axe", heard.logits[:, 0]) == 0.9
