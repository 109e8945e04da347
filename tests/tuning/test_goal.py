import pytest

from edge.system.errors import InputError
from edge.tuning.goal import parse_goal


@pytest.mark.parametrize(
    ("text", "name", "per_week"),
    [
        ("one false alert a week", "", 1),
        ("one false chainsaw alert a week", "chainsaw", 1),
        ("two false gunshot alerts a month", "gunshot", 2 * 168 / 730),
        ("a false gunshot alert every 3 months", "gunshot", 168 / 2190),
        ("2 false Little Owl alerts a day", "little owl", 14),
        ("At most 0.5 false Gunshot alarms per hour", "gunshot", 84),
        ("3 Emberiza cia in a fortnight", "emberiza cia", 1.5),
        ("one an hour", "", 168),
    ],
)
def test_a_wish_is_read_as_people_put_it(text, name, per_week):
    goal = parse_goal(text)
    assert (goal.name, goal.per_hour * 168) == (name, pytest.approx(per_week))


@pytest.mark.parametrize(
    "text",
    ["fewer alerts", "one false alert", "-1 alert a day", "1,000 alerts a year", "no false alerts a week"],
)
def test_a_wish_that_is_unclear_or_impossible_is_refused_with_an_example(text):
    with pytest.raises(InputError, match="one false chainsaw alert a week"):
        parse_goal(text)
