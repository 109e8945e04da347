import pytest

from edge.detectors.species.hmm.settings import Scheme, parse_scheme
from edge.system.errors import InputError


def test_a_scheme_is_read_as_people_type_it():
    assert parse_scheme("best=3, Gamma = 6,norm=T") == Scheme(best=3, gamma=6, norm="t")


@pytest.mark.parametrize("text", ["", "t-norm", "best=0", "gamma=nan", "norm=q", "outlier_penalty=1"])
def test_a_wrong_scheme_is_told_the_choices(text):
    with pytest.raises(InputError, match="give any of best=N"):
        parse_scheme(text)
