import pytest

from edge.system.errors import InputError
from edge.tuning.goal import parse_goal


@pytest.mark.parametrize(
    ("text", "names", "per_week"),
    [
        ("one false chainsaw alert a week", ("chainsaw",), 1),
        ("“At most 2 false Gunshot alarms per day.”", ("gunshot",), 14),
        ("a false alert every 2 weeks", (), 0.5),
        ("0,5 false chainsaw and gunshot alerts/hour", ("chainsaw", "gunshot"), 84),
        ("three false alerts for Tawny Owl in a fortnight", ("tawny owl",), 1.5),
        ("1 false alert in one week", (), 1),
        ("1 chainsaw/week", ("chainsaw",), 1),
        ("1/week", (), 1),
        ("one a day", (), 7),
    ],
)
def test_a_wish_is_read_as_people_put_it(text, names, per_week):
    goal = parse_goal(text)
    assert (goal.names, goal.per_hour * 168) == (names, pytest.approx(per_week))


@pytest.mark.parametrize(
    "text",
    ["fewer alerts", "one false alert", "-1 alert a day", "1,000 alerts a year", "no false alerts a week"],
)
def test_a_wish_that_is_unclear_or_impossible_is_refused_with_an_example(text):
    with pytest.raises(InputError, match="one false chainsaw alert a week"):
        parse_goal(text)
