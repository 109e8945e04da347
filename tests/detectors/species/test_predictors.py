import numpy as np
import pytest

from edge.detectors.species.features import WINDOW
from edge.detectors.species.frontend import CnnOutput, SpeciesStep
from edge.detectors.species.models import SpeciesModels
from edge.detectors.species.predictors import RecentContext
from edge.detectors.species.windows import ChosenWindow


@pytest.fixture(scope="module")
def last_logits(species_bundle):
    """Of the last of some windows, each given as (start, probabilities of two species, rejected)."""
    fusion = SpeciesModels.from_bundle(species_bundle).fusion

    def judge(*heard):
        windows = [
            (ChosenWindow(at, at + WINDOW, at, 1, None), CnnOutput(np.float32(chances), rejected, 1))
            for at, chances, rejected in heard
        ]
        step = SpeciesStep(heard[-1][0] + WINDOW, True, windows, [], np.empty(0, np.float32), [])
        return fusion.logits(RecentContext(2).push(step)[-1])

    return judge


def test_in_a_few_seconds_a_louder_bird_does_not_count_against_another(last_logits):
    assert last_logits((0, [0.6, 0.99], 0))[0] == pytest.approx(last_logits((0, [0.6, 0], 0))[0])


def test_a_species_that_keeps_coming_second_counts_for_less(last_logits):
    first, second = (last_logits(*[(n * WINDOW, [0.4, rival], 0) for n in range(9)]) for rival in (0.1, 0.9))
    assert second[0] < first[0] - 1


def test_overlapping_windows_count_for_less_than_as_many_apart(last_logits):
    close, apart = (last_logits(*[(n * WINDOW // k, [0.6, 0], 0.1) for n in range(6)]) for k in (4, 1))
    assert close[0] < apart[0] - 0.5


def test_a_sound_to_reject_in_the_window_lowers_the_confidence(last_logits):
    assert last_logits((0, [0.6, 0], 0.9))[0] < last_logits((0, [0.6, 0], 0))[0] - 0.5
