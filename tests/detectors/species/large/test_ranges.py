from dataclasses import replace
from datetime import UTC, datetime

import pytest

from edge.analysis.models import Models
from edge.analysis.plan import make_plan
from edge.config.file import Config
from edge.system.errors import InputError

FRANCE, BORNEO, OHIO = ({"latitude": a, "longitude": b} for a, b in ((47, 2), (5, 117), (40, -83)))
CUCKOO, CARDINAL, BULLFROG = "Cuculus canorus", "Cardinalis cardinalis", "Lithobates catesbeianus"


@pytest.fixture(scope="module")
def plan_for(birdnet):
    models = Models.load(Config(species={"second_opinion": birdnet}))

    def plan(node, detect=(), **opinion):
        changed = replace(models, second_opinion=birdnet.model_copy(update=opinion))
        return make_plan(Config(node=node, detect=dict(detect)), changed)

    return plan


def test_only_species_of_the_place_are_reported(plan_for):
    france, ohio, borneo = (plan_for(place).species_rules.keys() for place in (FRANCE, OHIO, BORNEO))
    assert {CUCKOO, "Canis lupus"} <= france and not {CARDINAL, BULLFROG} & france
    assert {CARDINAL, BULLFROG} <= ohio and CUCKOO not in ohio
    assert "Argusianus argus" in borneo and "Turdus merula" not in borneo


def test_the_range_model_adds_to_the_bundles_regions_and_never_cuts_them(plan_for):
    assert "Passer domesticus" in plan_for(OHIO).species_rules
    assert "Acrocephalus dumetorum" in plan_for(FRANCE).species_rules


def test_a_migrant_is_closed_in_winter_unless_it_is_asked_for(plan_for):
    january, may = (datetime(2027, month, 15, tzinfo=UTC) for month in (1, 5))
    assert CUCKOO in plan_for(FRANCE).closed_at(january) - plan_for(FRANCE).closed_at(may)
    asked = plan_for(FRANCE, {CUCKOO: {"enabled": True}, CARDINAL: {"enabled": True}})
    assert {CUCKOO, CARDINAL} <= asked.species_rules.keys() - asked.closed_at(january)


def test_nothing_is_ruled_out_with_no_place_or_a_threshold_of_zero(plan_for):
    assert CARDINAL in plan_for({}).species_rules
    assert CARDINAL in plan_for(FRANCE, range_threshold=0).species_rules


def test_the_acoustic_model_is_no_range_model(plan_for, birdnet):
    with pytest.raises(InputError, match="is not a range model"):
        plan_for(FRANCE, range_model=birdnet.model)
