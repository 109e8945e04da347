"""The policy, on hits made up to order."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.analysis.evidence_table import WINDOW_ROW
from edge.audio.samples import RATE_HZ
from edge.evaluation.thresholds import LabelScores, Timeline
from edge.pipeline.incidents import logit_of
from edge.pipeline.rules import default_rule
from edge.tuning.choice import choose, upper_rate_per_hour
from edge.tuning.curve import make_curve
from edge.tuning.goal import parse_goal
from edge.tuning.suspects import Suspect
from edge.tuning.targets import TunedLabel
from edge.tuning.verdicts import JudgedIncident, Verdicts

RULE = default_rule("chainsaw", 0.5)
# 90% of those over the default reach 0.8, and half reach 0.95.
EXAMPLES = (0.2,) * 10 + (0.6,) * 10 + (0.805,) * 40 + (0.9505,) * 50
SITE = Path("/site/a.wav")


def heard(confidence_by_second, hours, path=SITE, started_s=None):
    windows = [(s * RATE_HZ, (s + 1) * RATE_HZ, s * RATE_HZ, 0, 0) for s in confidence_by_second]
    logits = np.array([logit_of(c) for c in confidence_by_second.values()], np.float32)
    length = round(hours * 3600 * RATE_HZ)
    return LabelScores(np.array(windows, WINDOW_ROW), logits, length, hours * 3600, path, started_s)


def hourly(*confidences):
    return {3600 * n: confidence for n, confidence in enumerate(confidences)}


def chosen(
    hits, hours, wish="one a day", *, answers=(), verdicts=None, all_false=False, force=False, **fields
):
    target = TunedLabel("chainsaw", "chainsaw", parse_goal(wish), None, RULE, 0.5, EXAMPLES)
    target = replace(target, **fields)
    timeline = Timeline([heard(hits, hours)], target.rule)
    return choose(target, make_curve(target, timeline, answers, verdicts or Verdicts(), all_false), force)


def verdicts_of(hours, false, real=()):
    now = datetime(2027, 1, 1, tzinfo=UTC)
    return Verdicts([JudgedIncident("chainsaw", c in real, c, "ridge", now) for c in (*false, *real)], hours)


def test_the_lowest_threshold_that_meets_the_wish_is_chosen():
    assert chosen(hourly(0.755, 0.705, 0.655, 0.605), hours=72).threshold == 0.66
    assert chosen(hourly(0.455, 0.405, 0.355, 0.305), hours=72).threshold == 0.36


def test_a_quiet_site_lowers_the_threshold_only_so_far():
    assert chosen({}, hours=1000).threshold == 0.05


def test_audio_that_is_too_short_can_raise_a_threshold_but_not_lower_it():
    quiet, noisy = chosen({}, hours=71), chosen({0: 0.605}, hours=40)
    assert (quiet.threshold, quiet.enough_audio) == (0.5, False)
    assert (noisy.threshold, noisy.enough_audio) == (0.61, False)


@pytest.mark.parametrize("examples", [EXAMPLES, ()])
def test_a_real_threat_in_the_recordings_does_not_deafen_the_node(examples):
    saw = {second: 0.6 + 0.39 * (second == 50) for second in range(100)}
    choice = chosen(saw, hours=1, examples=examples, force=True)
    assert (choice.threshold, choice.maybe_real) == (0.5, 1)


def test_sure_alerts_that_nobody_has_heard_do_not_let_the_threshold_fall():
    assert chosen(hourly(*[0.99] * 9), hours=72).threshold == 0.5


def test_an_answer_decides_whether_a_suspect_counts():
    def answering(real, confidence):
        answer = Suspect("chainsaw", SITE, 100, confidence, real)
        return chosen({0: 0.55, 100: confidence}, hours=1, answers=[answer]).threshold

    assert answering(False, 0.905) == 0.91
    assert answering(True, 0.705) == 0.5


def test_a_suspect_that_was_silenced_and_turns_out_real_is_heard_again():
    raised = replace(RULE, threshold=chosen({100: 0.705}, hours=1).threshold)
    answers = [Suspect("chainsaw", SITE, 100, 0.705, real=True)]
    assert (raised.threshold, chosen({100: 0.705}, 1, answers=answers, rule=raised).threshold) == (0.71, 0.7)


def test_known_false_alerts_cost_at_most_half_the_detections_unless_forced():
    hits = hourly(0.9905, 0.705)
    careful, forced = chosen(hits, 2, all_false=True), chosen(hits, 2, all_false=True, force=True)
    assert (careful.threshold, careful.held_back) == (0.71, True)
    assert (forced.threshold, forced.held_back) == (0.991, False)


def test_a_threshold_so_low_that_one_incident_never_ends_is_not_taken_for_quiet():
    drone = dict.fromkeys(range(0, 72 * 3600, 200), 0.305)
    assert chosen(drone, hours=72).threshold == 0.31


def test_verdicts_raise_a_threshold_and_never_lower_it():
    assert chosen({}, 0, verdicts=verdicts_of(72, [0.9, 0.85, 0.7, 0.6], [0.99])).threshold == 0.71
    assert chosen({}, 0, verdicts=verdicts_of(7200, [0.9])).threshold == 0.5


def test_a_threshold_is_not_raised_over_most_of_the_sites_real_alerts():
    choice = chosen({}, 0, verdicts=verdicts_of(1, [0.75], real=[0.6, 0.65, 0.99]))
    assert (choice.threshold, choice.held_back) == (0.5, True)


@given(
    st.lists(st.floats(0.05, 0.9999), max_size=12),
    st.sampled_from([12, 100]),
    st.sampled_from([0.3, 0.5, 0.8]),
)
def test_unheard_audio_never_costs_more_than_a_tenth_of_the_detections(confidences, hours, current):
    choice = chosen(hourly(*confidences), hours, rule=replace(RULE, threshold=current))
    assert choice.threshold <= 0.8


def test_the_rate_on_new_audio_is_the_wished_one_on_average():
    rng = np.random.default_rng(0)
    rates = []
    for _ in range(40):  # 20 false alerts in three days, evenly spread from 0.1 to 0.7
        threshold = chosen(hourly(*rng.uniform(0.1, 0.7, 20)), hours=72).threshold
        rates.append(20 / 3 * (0.7 - threshold) / 0.6)
    assert np.mean(rates) == pytest.approx(1, abs=0.25)


def test_no_alert_in_three_intervals_proves_one_an_interval():
    assert upper_rate_per_hour(0, hours=3) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("second_file", "started_s", "incidents"),
    [("/site/b.wav", 1060, 1), ("/site/b.wav", 9000, 2), ("/site/b.wav", None, 2), ("/other/b.wav", 1060, 2)],
)
def test_an_incident_runs_on_into_the_file_that_a_recorder_made_next(second_file, started_s, incidents):
    files = [heard({50: 0.9}, 1 / 60, SITE, 1000), heard({5: 0.95}, 1 / 60, Path(second_file), started_s)]
    timeline = Timeline(files, RULE)
    assert len(timeline.incidents(0.5)) == incidents
    assert timeline.place(max(timeline.incidents(0.5), key=lambda i: i.confidence).peak) == (
        Path(second_file),
        5,
    )
