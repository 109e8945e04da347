import numpy as np
import pytest
from scipy.special import expit, logit

from edge.training.sounds.calibrate import POSSIBLE_PER_HOUR, SURE_PER_HOUR, Trial, fit_label


def fitted(label, *rows, seconds=10):
    """Each row is a trial's true label, and the logit that it drew for `label`."""
    trials = [Trial(str(truth), str(n), seconds, {label: value}) for n, (truth, value) in enumerate(rows)]
    return fit_label(trials, label)


def test_calibration_recovers_the_true_odds():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 3, 5000)
    truth = np.where(rng.random(5000) < expit(0.5 * logits - 1), "gunshot", "dog")
    fit = fitted("gunshot", *zip(truth, logits, strict=True))
    assert (fit.scale, fit.bias) == pytest.approx((0.5, -1), abs=0.1)


def test_with_little_audio_a_threshold_clears_the_worst_background_by_a_margin():
    fit = fitted("gunshot", ("background", -5), ("background", 1), ("gunshot", 6))
    assert logit(fit.threshold) == pytest.approx(fit.scale + fit.bias + 1, abs=0.02)


def test_with_hours_of_audio_each_level_has_its_stated_rate_of_false_alerts():
    peaks = np.linspace(-4, 4, 400)
    fit = fitted("gunshot", *(("background", p) for p in peaks), *[("gunshot", 5)] * 400, seconds=90)
    for threshold, per_hour in ((fit.threshold, SURE_PER_HOUR), (fit.possible_threshold, POSSIBLE_PER_HOUR)):
        passing = (expit(peaks * fit.scale + fit.bias) >= threshold).sum()
        assert passing == pytest.approx(10 * per_hour["gunshot"], abs=1)


def test_a_measured_rate_may_set_a_sure_threshold_under_a_half_but_not_far_under():
    def threshold(saws_at):
        quiet = [("background", peak) for peak in np.linspace(-9, -1, 400)]
        return fitted("chainsaw", *quiet, *[("chainsaw", saws_at)] * 400, seconds=90).threshold

    assert 0.2 < threshold(saws_at=1) < 0.5
    assert threshold(saws_at=9) == 0.2


def test_one_recorders_many_clips_of_one_woodpecker_count_once():
    others = [Trial("background", str(n), 360, {"gunshot": 2 - n / 10}) for n in range(100)]
    knocks = [Trial("background", "knocks", 4, {"gunshot": 5})] * 30
    assert fit_label(others + knocks, "gunshot").threshold < expit(2)


def test_birds_in_the_background_do_not_raise_the_threshold_of_birds():
    assert fitted("bird_chirping", ("background", 9), ("dog", -4)).threshold == 0.5


def test_a_label_with_no_negative_trials_gets_a_cautious_threshold():
    assert fitted("axe", ("axe", 2)).threshold == 0.9


def test_a_sounds_confidence_does_not_grow_with_its_number_of_clips():
    rng = np.random.default_rng(0)
    others = [("dog", value) for value in rng.normal(-2, 2, 4000)]
    few, many = (
        fitted("frog", *others, *(("frog", v) for v in rng.normal(2, 2, count))) for count in (200, 4000)
    )
    assert few.bias == pytest.approx(many.bias, abs=0.3)
