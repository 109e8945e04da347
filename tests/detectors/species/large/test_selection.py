import numpy as np
import pytest

from edge.audio.samples import RATE_HZ
from edge.detectors.species.frontend import SpeciesStep
from edge.detectors.species.large.budget import RunBudget
from edge.detectors.species.large.candidates import CandidateFinder
from edge.detectors.species.large.selection import LONGEST_CHOICE_S, ConsecutiveWindows, NovelSounds
from edge.detectors.species.salience import CELL

WINDOW = 3 * RATE_HZ


def calls(seconds, pitch_hz):
    """A whistle each second, at `pitch_hz(second)`, over faint noise."""
    time = np.arange(RATE_HZ) / RATE_HZ
    whistles = [np.sin(2 * np.pi * pitch_hz(second) * time) * (time < 0.25) for second in range(seconds)]
    noise = np.random.default_rng(0).normal(0, 0.003, seconds * RATE_HZ)
    return (0.1 * np.concatenate(whistles) + noise).astype(np.float32)


def choose(selector, samples):
    runs = []
    for at in range(0, len(samples) + 1, CELL):
        cell = samples[at : at + CELL]
        now = at + len(cell)
        for run in selector.push(SpeciesStep(now, len(cell) < CELL, [], [], cell, [])):
            assert all(
                0 <= span.start < span.end <= now <= span.end + LONGEST_CHOICE_S * RATE_HZ for span in run
            )
            runs.append(run)
    return runs


def budget_of(share, balance=None):
    budget = RunBudget(share, WINDOW)
    budget.restart(savings=balance is None)
    budget.balance = balance or budget.balance
    return budget


def chorus(second):
    return 500 * 1.37 ** (second // 3 % 10)


@pytest.mark.parametrize("seconds", [0.2, 3, 3.01, 10])
def test_consecutive_windows_cover_every_sample(seconds):
    heard = np.zeros(round(seconds * RATE_HZ), np.float32)
    for (span,) in choose(ConsecutiveWindows(WINDOW), heard.copy()):
        heard[span.start : span.end] = 1
    assert heard.all()


def test_a_brief_new_voice_is_chosen_over_a_long_known_one():
    runs = choose(
        NovelSounds(WINDOW, budget_of(0.1, 1), False), calls(150, lambda s: 900 if s == 101 else 4000)
    )
    assert any(span.start < 101.1 * RATE_HZ < span.end for (span,) in runs)
    assert len(runs) <= 6


def test_the_edge_of_a_gust_is_no_call():
    samples = calls(20, lambda second: 3000 * (second == 14))
    samples[5 * RATE_HZ : 10 * RATE_HZ] *= 30
    found = CandidateFinder().push(SpeciesStep(len(samples), True, [], [], samples, []))
    assert [each.start for each in found if each.clarity > 0.01 and each.end < 14 * RATE_HZ] == []
    assert max(each.clarity for each in found) > 0.2


@pytest.mark.parametrize("pairs", [False, True])
def test_a_chorus_gets_the_share_and_no_more_and_pairs_stretch_it(pairs):
    runs = choose(NovelSounds(WINDOW, budget_of(0.15, 1), pairs), calls(200, chorus))
    assert 7 <= len(runs) <= 11
    assert sum(map(len, runs)) >= len(runs) * (1.5 if pairs else 1)


@pytest.mark.parametrize("pitch_hz", [0, 4500], ids=["hiss", "crickets"])
def test_a_dull_night_saves_its_budget_for_the_dawn(pitch_hz):
    budget = budget_of(0.15)
    runs = choose(NovelSounds(WINDOW, budget, True), calls(600, lambda _: pitch_hz))
    assert 3 <= len(runs) <= 20  # of the 30 that it earned


def test_savings_buy_whole_windows_at_up_to_three_times_the_share():
    runs = choose(NovelSounds(WINDOW, budget_of(0.15, 1000), True), calls(100, chorus))
    assert 12 <= len(runs) <= 18
    assert {len(run) for run in runs} == {1}


def test_the_shortest_stream_gets_a_window_unless_it_is_digital_silence():
    for samples, count in (
        (calls(1, lambda _: 0)[:2000], 1),
        (np.zeros(2000, np.float32), 0),
        (np.zeros(0, "f"), 0),
    ):
        assert len(choose(NovelSounds(WINDOW, budget_of(0.01), True), samples)) == count
