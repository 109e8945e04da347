from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from edge.pipeline.schedule import Site, Window

PRAGUE = Site(50.08, 14.43, ZoneInfo("Europe/Prague"))


def open_hours(text, site=PRAGUE, month=6):
    window = Window.parse(text)
    return [
        hour for hour in range(24) if window.contains(datetime(2027, month, 21, hour, tzinfo=site.zone), site)
    ]


@pytest.mark.parametrize("text", ["22:00 to 03:00", "22:00-3:00", " 22:00 – 03:00 "])
def test_a_window_may_span_midnight(text):
    assert open_hours(text) == [0, 1, 2, 22, 23]


def test_a_whole_day_is_always_open():
    assert open_hours("00:00 to 24:00") == list(range(24))


def test_windows_follow_the_sun_through_the_year():
    # Prague's sun rises at 04:52 in June, and at 07:58 in December.
    assert open_hours("sunrise-1h to sunrise+90min") == [4, 5, 6]
    assert open_hours("Sunrise - 1h to sunrise + 90 min", month=12) == [7, 8, 9]
    assert open_hours("sunset to sunrise") == [0, 1, 2, 3, 4, 22, 23]


def test_sun_times_hold_when_the_system_zone_is_far_from_the_site():
    assert open_hours("sunrise to sunset", Site(4.7, 117.6, UTC)) == [*range(11), 22, 23]


def test_polar_day_leaves_the_node_listening():
    assert len(open_hours("sunrise to sunrise+1h", Site(78.2, 15.6, UTC))) == 24


@pytest.mark.parametrize("text", ["dawn", "25:00 to 03:00", "6 to 9", "sunrise+3 to sunset"])
def test_an_unclear_window_is_refused(text):
    with pytest.raises(ValueError, match="write it like"):
        Window.parse(text)
