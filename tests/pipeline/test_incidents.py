from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.audio.samples import RATE_HZ
from edge.pipeline.incidents import Incidents
from edge.pipeline.rounds import TimedEvidence
from edge.pipeline.rules import Rule, default_rule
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


def test_an_hour_of_sawing_with_short_pauses_is_one_incident_with_a_few_updates():
    detections = run(default_rule("chainsaw", 0.9), [t for t in range(3, 3600) if t % 100 < 60])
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


def test_a_saw_that_starts_again_after_minutes_is_told_at_once():
    detections = run(default_rule("chainsaw", 0.9), [*range(3, 30), *range(200, 230)])
    assert [(each.phase, each.resumed) for each in detections] == [
        ("start", False),
        ("update", True),
        ("end", False),
    ]
    assert detections[1].end == 200 * RATE_HZ


def test_a_saw_that_keeps_resuming_thins_out_and_its_last_start_is_still_told():
    incidents = Incidents(["x"], {"x": default_rule("chainsaw", 0.9)})
    detections = play(incidents, dict.fromkeys(range(3, 7200, 100), SURE), until_s=9000)
    assert len(detections) < 30
    assert phases(detections).count("end") == 1
    assert (detections[-2].resumed, detections[-2].end) == (True, 7103 * RATE_HZ)


SURE, FAINT = 5, 1


def window(end_s, logit, rounds_s):
    item = evidence(end_s - 3, end_s, logit)
    rounds = tuple(round(time_s * RATE_HZ) for time_s in rounds_s if end_s - 3 <= time_s < end_s)
    return TimedEvidence(item.start, item.end, item.onset, item.logits, rounds=rounds)


def play(incidents, logits_by_end_s, until_s=1000, rounds_s=()):
    detections = []
    for now_s in range(until_s):
        heard = [window(now_s, logits_by_end_s[now_s], rounds_s)] if now_s in logits_by_end_s else []
        detections += incidents.push(heard, now_s * RATE_HZ)
    return detections + incidents.flush()


def levels(kind, logits_by_end_s, **changes):
    rule = replace(default_rule(kind, 0.9, 0.5), **changes)
    detections = play(Incidents(["x"], {"x": rule}), logits_by_end_s)
    return [f"{'possible ' * each.possible}{each.phase}" for each in detections]


@pytest.mark.parametrize(
    ("kind", "logits", "expected"),
    [
        ("gunshot", {10: FAINT, 11: FAINT}, ["possible start", "possible end"]),
        ("gunshot", {10: FAINT, 11: SURE, 12: FAINT}, ["start", "end"]),
        ("gunshot", {10: FAINT, 40: SURE}, ["possible start", "start", "end"]),
        ("gunshot", {10: SURE, 40: FAINT}, ["start", "possible start", "end", "possible end"]),
        ("chainsaw", {10: SURE, 40: FAINT}, ["start", "end"]),
    ],
)
def test_a_faint_sound_is_possible_unless_it_belongs_to_a_sure_one(kind, logits, expected):
    assert levels(kind, logits) == expected


@pytest.mark.parametrize(
    "changes", [{"threshold": 1}, {"possible_threshold": 1}, {"possible_threshold": None}]
)
def test_the_possible_level_can_be_off(changes):
    assert levels("gunshot", {10: FAINT}, **changes) == []


@given(
    st.sampled_from(["gunshot", "chainsaw"]),
    st.dictionaries(st.integers(3, 150), st.sampled_from([SURE, FAINT]), max_size=40),
    st.integers(1, 2),
    st.integers(1, 40),
)
def test_sure_detections_are_as_if_there_were_no_possible_level(kind, logits, hits, quiet_s):
    rule = replace(default_rule(kind, 0.9), hits=hits, quiet_s=quiet_s, resume_s=10)
    rounds_s = np.arange(0, 150, 4.3)
    alone, both = (
        play(Incidents(["x"], {"x": replace(rule, possible_threshold=lower)}), logits, 170, rounds_s)
        for lower in (None, 0.5)
    )
    assert [each for each in both if not each.possible] == alone
    is_open = False
    for each in both:
        if each.possible:
            assert is_open == (each.phase != "start")
            is_open = each.phase != "end"
        elif each.phase == "start":
            is_open = False
    assert not is_open


@pytest.mark.parametrize("until_s", [13, 1000])
def test_each_round_of_a_volley_is_counted_and_told_once(until_s):
    incidents = Incidents(["x"], {"x": default_rule("gunshot", 0.9)})
    detections = play(incidents, dict.fromkeys([10, 11, 12], SURE), until_s, [9.5, 10.25, 11.5])
    assert [onset / RATE_HZ for each in detections for onset in each.onsets] == [9.5, 10.25, 11.5]
    assert phases(detections) == (["start", "end"] if until_s == 13 else ["start", "update", "end"])
    assert detections[0].start == 9.5 * RATE_HZ
    assert detections[-1].count == detections[-1].rounds == 3


def test_an_update_gives_the_best_confidence_so_far():
    start, update, _ = play(Incidents(["x"], {"x": default_rule("gunshot", 0.9)}), {10: 3, 11: 9, 30: 3})
    assert start.peak == update.confidence < 0.96 < update.peak


def test_a_faint_saw_soon_says_that_it_goes_on_and_then_spares_the_link():
    incidents = Incidents(["x"], {"x": default_rule("chainsaw", 0.9, 0.5)})
    _, *updates, _ = play(incidents, dict.fromkeys(range(3, 3600, 3), FAINT), until_s=3600)
    assert 120 < updates[0].start / RATE_HZ < 140
    assert len(updates) <= 6


def test_a_surer_shot_does_not_wait_behind_an_hour_of_knocks():
    logits = dict.fromkeys(range(30, 3600, 30), SURE) | {3610: 9}
    incidents = Incidents(["x"], {"x": default_rule("gunshot", 0.9)})
    *knocks, shot, _ = play(incidents, logits, 3614, [end_s - 1 for end_s in sorted(logits)])
    assert (shot.phase, shot.onsets[-1]) == ("update", 3609 * RATE_HZ)
    assert len(knocks) < 30
