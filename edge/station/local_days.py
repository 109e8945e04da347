"""Days as a ranger counts them, so that "7 days" means the same on every page and in the spreadsheet."""

from datetime import date, datetime, time, timedelta, tzinfo

from edge.station.clock import from_ms, to_ms


def midnight_ms(day: date, zone: tzinfo) -> int:
    return to_ms(datetime.combine(day, time(), zone))


def first_of_last(days: int, zone: tzinfo, now_ms: int) -> date:
    """Today is the last of them."""
    return from_ms(now_ms).astimezone(zone).date() - timedelta(days - 1)
