from datetime import UTC, datetime

import pytest

from edge.analysis.plan import make_plan
from edge.config.template import commented_yaml
from edge.system.errors import InputError
from tests.config.test_file import parse

BORNEO = "node: {latitude: 4.7, longitude: 117.6}\n"


@pytest.fixture
def plan(models):
    return lambda text: make_plan(parse(text), models)


def test_by_default_both_threats_and_every_species_are_reported(plan):
    assert set(plan("").sound_rules) == {"chainsaw", "gunshot"}
    assert len(plan("").species_rules) == 48
    assert plan(commented_yaml()) == plan("")


def test_naming_a_sound_switches_it_on(plan):
    rules = plan("detect:\n  Helicopter:\n  gunshot: {enabled: no}").sound_rules
    assert set(rules) == {"chainsaw", "helicopter"}


def test_a_species_entry_outranks_the_entry_for_all_species(plan):
    rules = plan("detect: {species: {threshold: 0.7, hits: 2}, great tit: {threshold: 0.9}}").species_rules
    assert (rules["Parus major"].threshold, rules["Parus major"].hits) == (0.9, 2)
    assert rules["Pica pica"].threshold == 0.7


def test_the_watch_list_takes_scientific_and_common_names(plan):
    assert set(plan("species: {watch: [Great Tit, pica_pica]}").species_rules) == {"Parus major", "Pica pica"}


def test_outside_the_region_species_are_off_unless_asked_for(plan):
    assert plan(BORNEO).species_rules == {}
    assert "outside" in plan(BORNEO).notes[0]
    assert len(plan(BORNEO + "species: {outside_region: true}").species_rules) == 48
    assert list(plan(BORNEO + "species: {watch: Passer domesticus}").species_rules) == ["Passer domesticus"]
    assert len(plan("node: {latitude: 49, longitude: 13}").species_rules) == 48


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("detect:\n  chainsow:", 'line 2: .*did you mean "chainsaw"'),
        ("species:\n  watch:\n  - Pica pica\n  - Parus mayor", 'line 4: .*did you mean "Parus major"'),
        ("detect:\n  Parus major:\n  Great Tit:", "line 3: .*second entry"),
        ("detect:\n  species:\n    listen: sunrise to sunset", "line 3: sun times need node.latitude"),
    ],
)
def test_a_wrong_name_gets_its_line(plan, text, message):
    with pytest.raises(InputError, match=message):
        plan(text)


def test_each_class_has_its_own_listening_windows(plan):
    nightly = plan("node: {timezone: UTC}\ndetect: {gunshot: {listen: 18:00 to 06:00}}")
    assert nightly.closed_at(datetime(2027, 1, 1, 12, tzinfo=UTC)) == {"gunshot"}
    assert nightly.closed_at(datetime(2027, 1, 1, 23, tzinfo=UTC)) == set()
