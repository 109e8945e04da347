import numpy as np
import pytest

from edge.detectors.species.large.fusion import context, predictors


def test_a_short_call_gets_its_share_beside_a_bird_that_sings_on():
    logits = np.full((6, 50), -12, np.float32)
    logits[:5, 0], logits[5, 1], logits[:, 2] = 4, -3, -10.5
    values = predictors(logits)
    assert values["logit"][1] == values["logit"][2]
    assert values["share"][1] > values["share"][2] + 2


def test_other_spans_count_by_how_near_they_are():
    own, sure = np.float32([-2]), np.float32([3])
    alone, near, far = (context(own, others) for others in ([], [(1, sure)], [(25, sure)]))
    assert alone["support"] == alone["agreement"] == far["agreement"] == 0 < near["agreement"]
    assert alone["recent"] == pytest.approx(-np.logaddexp(0, 2))
    assert alone["recent"] < far["recent"] < near["recent"]
