import json

import numpy as np
import pytest

from edge.detectors.species.hmm.models import HmmSet
from edge.system.errors import InputError
from tests.detectors.species.hmm.birds import toy_hmms


def stored():
    hmms = toy_hmms()
    return hmms.labels, hmms.to_arrays(), json.loads(json.dumps(hmms.to_settings()))


def test_stored_hmms_come_back_the_same():
    labels, arrays, settings = stored()
    loaded = HmmSet.from_stored(labels, arrays, settings)
    assert loaded.to_settings() == settings
    for before, after in zip(toy_hmms().species, loaded.species, strict=True):
        np.testing.assert_equal(vars(before.elements), vars(after.elements))
        np.testing.assert_equal(vars(before.remainder), vars(after.remainder))


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"format": 99}, "upgrade"),
        ({"tracker": 99}, "upgrade"),
        ({"tracker": 0}, "train it again"),
        ({"scheme": {"norm": "q"}}, "damaged"),
    ],
)
def test_settings_that_do_not_fit_are_refused(change, advice):
    labels, arrays, settings = stored()
    with pytest.raises(InputError, match=advice):
        HmmSet.from_stored(labels, arrays, settings | change)


@pytest.mark.parametrize("damage", [lambda a: a[1:], lambda a: a * np.nan, lambda a: -a])
def test_damaged_arrays_are_refused(damage):
    labels, arrays, settings = stored()
    arrays["elements_variances"] = damage(arrays["elements_variances"])
    with pytest.raises(InputError, match="damaged"):
        HmmSet.from_stored(labels, arrays, settings)
