"""Times as exports write them, to seconds that can be sorted."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from typing import Any

from dateutil import parser, tz

NO_DAY = datetime(2000, 1, 1)
"""The day of a time that is given with no date."""

_ZONES = (
    "America/New_York America/Chicago America/Denver America/Los_Angeles America/Anchorage America/Halifax "
    "Pacific/Honolulu Europe/London Europe/Lisbon Europe/Berlin Europe/Athens Europe/Moscow Africa/Johannesburg "
    "Asia/Kolkata Asia/Hong_Kong Asia/Tokyo Asia/Seoul Australia/Perth Australia/Sydney Pacific/Auckland"
)
_NUMERIC_DATE = re.compile(r"(?<![\d./:-])(\d\d?)([./-])(\d\d?)\2\d{2,4}(?!\d)")
_CLOCK = re.compile(r"\d\d?[:.]\d\d(?::\d\d(?:\.\d+)?)?\s*(?:[ap]\.?m\.?)?(?:\s*[A-Z]{1,5}|\s*[-+][\d:]+)?", re.I)


def is_clock(cell: Any) -> bool:
    """Whether a cell is a time of day with no date."""
    return _CLOCK.fullmatch(str(cell)) is not None


def is_date(cell: Any) -> bool:
    """Whether a cell is a recent date, and not just a number that could be one."""
    text = str(cell).strip()
    time = read_time(text, False) if len(text) >= 6 and not re.fullmatch(r"[\d,]{,9}(\.\d*)?", text) else None
    return time is not None and NO_DAY.year < time.year < 2100


def day_orders(cells: Iterable[Any], date_order: str | None) -> tuple[bool, ...]:
    """Whether a file's dates have the day first: one answer, or both where no date shows it."""
    if date_order:
        return (date_order == "dmy",)
    dates = [date for cell in cells if isinstance(cell, str) and (date := _NUMERIC_DATE.search(cell))]
    month_first = any(int(date[3]) > 12 for date in dates)
    day_first = any(int(date[1]) > 12 or (date[2] == "." and not month_first) for date in dates)
    return (day_first,) if day_first != month_first or not dates else (False, True)


@lru_cache(maxsize=1024)
def read_time(cell: str, day_first: bool) -> datetime | None:
    """A time, with its zone if it has one, and `None` for what is no time."""
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"\d+(?:[.,]\d+)?(?:E\+?\d+)?", cell, re.I) and not re.fullmatch(
            r"20\d{6}(\d{4}(\d\d)?)?", cell
        ):
            return _from_number(float(cell.replace(",", ".")))
        with suppress(ValueError):  # many times faster, but it would take any digit after a date for a separator
            if not cell.isdecimal():
                return datetime.fromisoformat(cell)
        return _from_text(cell[:100], day_first)
    return None


def seconds(time: datetime, zone: tzinfo) -> float:
    """`zone` is that of a time that has none."""
    return (time.replace(tzinfo=time.tzinfo or zone) - NO_DAY.replace(tzinfo=UTC)).total_seconds()


def _from_number(number: float) -> datetime:
    """A spreadsheet's count of days, or the time since 1970 in seconds, or in thousandths of them and so on."""
    if number == 0:
        raise ValueError("no time")
    if number < 1e6:
        return datetime(1899, 12, 30) + timedelta(days=number)
    scale = next((scale for scale in (1, 1e3, 1e6) if number / scale < 1e11), 1e9)
    return datetime.fromtimestamp(number / scale, UTC)


def _from_text(text: str, day_first: bool) -> datetime:
    place = re.search(r"\[?([A-Z][a-z]+(?:/[A-Z][A-Za-z_]+)+)\]?", text)
    text = text.replace(place[0], "") if place else text
    # dateutil takes GMT+2 to be behind Greenwich, and knows neither a zone's long name nor 10.03 as a time.
    text = re.sub(r"(?:GMT|UTC)(?=[-+]\d)|\(.*\)$|^\[|\]$|\bUhr\b", " ", text)
    text = re.sub(r"(?:\b[A-Z][a-z]+ ){1,3}Time$", lambda name: "".join(word[0] for word in name[0].split()), text)
    text = re.sub(r"(?<=\d)(,?\s+\d\d?)\.(\d\d)(?:\.(\d\d))?(?![\d.])", lambda m: ":".join(m.groups("00")), text)
    day_first = day_first and _NUMERIC_DATE.search(text) is not None
    time = parser.parse(" ".join(text.split()), default=NO_DAY, dayfirst=day_first, tzinfos=_zone)
    return time.replace(tzinfo=tz.gettz(place[1])) if place and not time.tzinfo else time


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    return _zone_names().get(name) if offset is None else timezone(timedelta(seconds=offset))


@cache
def _zone_names() -> dict[str | None, tzinfo]:
    """Abbreviations such as EST and CEST, from the time zone database."""
    times = [datetime(2024, month, 1, tzinfo=tz.gettz(zone)) for zone in _ZONES.split() for month in (1, 7)]
    names = {time.tzname(): timezone(offset) for time in times if (offset := time.utcoffset()) is not None}
    return dict(zip(("ET", "CT", "MT", "PT"), map(tz.gettz, _ZONES.split()), strict=False)) | names
