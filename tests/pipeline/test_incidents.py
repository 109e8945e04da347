import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge.audio.samples import RATE_HZ
from edge.pipeline.incidents import Incidents
from edge.pipeline.rules import Rule, default_rule
from edge.pipeline.scores import Scores
from tests.samples import evidence


def run(rule, hit_times_s, window_s=3):
    incidents = Incidents(["x"], {"x": rule})
    detections = []
    for end_s in hit_times_s:
        detections += incidents.push([evidence(end_s - window_s, end_s, 5)], round(end_s * RATE_HZ))
    return detections + incidents.flush()


def phases(detections):
    return [detection.phase for detection in detections]


def test_one_shot_is_enough_and_its_overlapping_windows_count_once():
    detections = run(default_rule("gunshot", 0.9), [10, 11, 12])
    assert phases(detections) == ["start", "end"]
    assert detections[-1].count == 1


def test_later_shots_update_the_incident():
    detections = run(default_rule("gunshot", 0.9), [10, 11, 20, 45])
    assert phases(detections) == ["start", "update", "update", "end"]
    assert [detection.count for detection in detections] == [1, 2, 3, 3]


def test_an_hour_of_sawing_with_pauses_is_one_incident_with_a_few_updates():
    detections = run(default_rule("chainsaw", 0.9), [t for t in range(3, 3600) if t % 400 < 250])
    assert phases(detections) == ["start", "update", "update", "update", "end"]
    assert detections[-1].end - detections[-1].start > 3400 * RATE_HZ


def test_endless_shots_do_not_flood_the_link():
    assert len(run(default_rule("gunshot", 0.9), range(3, 3600, 3))) < 30


def test_quiet_ends_an_incident_without_further_evidence():
    incidents = Incidents(["x"], {"x": Rule(0.5, quiet_s=10)})
    incidents.push([evidence(0, 1, 5)], RATE_HZ)
    assert incidents.push([], 11 * RATE_HZ) == []
    assert phases(incidents.push([], 12 * RATE_HZ)) == ["end"]


def test_a_rule_of_two_hits_needs_two_separate_ones_in_time():
    rule = Rule(0.5, hits=2, within_s=10)
    assert run(rule, [3, 4, 20, 40]) == []
    assert run(rule, [3, 8])[0].start == 0


def test_a_threshold_of_one_and_a_label_without_a_rule_never_fire():
    assert Incidents(["x", "y"], {"x": Rule(1)}).push([evidence(0, 1, 1e30, 1e30)], RATE_HZ) == []


def test_an_open_incident_outlives_its_rule_and_still_ends():
    incidents = Incidents(["x"], {"x": Rule(0.5, quiet_s=5)})
    incidents.push([evidence(0, 1, 5)], RATE_HZ)
    incidents.configure(["y"], {})
    assert phases(incidents.push([], 10 * RATE_HZ)) == ["end"]


@given(st.lists(st.integers(3, 2000), unique=True).map(sorted), st.integers(1, 3), st.integers(1, 100))
def test_every_incident_has_one_start_and_one_end(times_s, hits, quiet_s):
    by_incident = {}
    for detection in run(Rule(0.5, hits=hits, quiet_s=quiet_s, update_s=0), times_s):
        by_incident.setdefault(detection.began, []).append(detection.phase)
    assert bool(by_incident) or hits > 1 or not times_s
    for seen in by_incident.values():
        assert seen == ["start", *["update"] * (len(seen) - 2), "end"]


def test_a_score_is_the_best_logit_and_null_without_an_opinion():
    scores = Scores(["x", "y"])
    scores.push([evidence(0, 1, -2, -np.inf), evidence(1, 2, 3, -np.inf), evidence(2, 3, 1, np.nan)])
    assert scores.logits == {"x": 3, "y": None}
