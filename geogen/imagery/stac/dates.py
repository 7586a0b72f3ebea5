"""Date ranges as people type them. Days are UTC, as in the names of Sentinel-2 products."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from geogen.errors import InputError

type Dates = str | int | date | Sequence[str | int | date | None]

_SEPARATOR = re.compile(r"\s+(?:to|until|through)\s+|\.{2,3}|--|[-/,:;_–—\s]", re.IGNORECASE)
_OPEN = ("", "..", "now", "today")
_DAYS = ("%Y %m %d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%Y %b %d")
_MONTHS = ("%Y %m", "%m %Y", "%B %Y", "%b %Y", "%Y %B", "%Y %b")
_LONGEST = 100
_EXAMPLES = "Write it like 2024, 2024-06, 2024-06-15 or 2024-06-01/2024-08-31."


class DateRange(NamedTuple):
    """Both ends are included; None is open."""

    start: datetime | None
    end: datetime | None

    def holds(self, moment: datetime) -> bool:
        return (self.start or moment) <= moment <= (self.end or moment)

    def __str__(self) -> str:
        first, last = (moment and moment.date() for moment in self)
        if first == last:
            return f"on {first}"
        return " ".join(f"{word} {day}" for word, day in (("from", first), ("up to", last)) if day)


def parse_dates(given: Dates) -> DateRange:
    """A year, month or day; or two of them, as a pair or in one text."""
    if isinstance(given, Sequence) and not isinstance(given, str):
        given = "/".join(".." if end is None else str(end) for end in given)
    text = str(given).strip().strip("\"'[]()")
    if len(text) <= _LONGEST:
        if text.lower() not in _OPEN and (period := _period(text)):
            return period
        for separator in _SEPARATOR.finditer(text):
            ends = text[: separator.start()].strip(), text[separator.end() :].strip()
            if "" in ends and not separator[0].startswith(("/", "..")):
                continue
            first, last = map(_period, ends)
            if first and last and (first.start or last.end):
                if first.start and last.end and first.start > last.end:
                    raise InputError(f"The dates '{text}' end before they start. Put the earlier one first.")
                return DateRange(first.start, last.end)
    raise InputError(f"'{text[:_LONGEST]}' is not a date or a range of dates. {_EXAMPLES}")


def _period(text: str) -> DateRange | None:
    """The whole of the year, month or day that `text` names."""
    if text.lower() in _OPEN:
        return DateRange(None, None)
    if re.fullmatch(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(Z|[+-]\d\d:\d\d)?", text):
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
            # Midnight is how spreadsheets and pandas write a whole day.
            whole_day = moment.time() == datetime.min.time()
            return _until(moment, moment + (timedelta(days=1) if whole_day else timedelta(seconds=1)))
    words = " ".join(re.split(r"[-/.,–\s]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)))
    words = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", words)
    if start := _read(words, _DAYS) or _year_last(words, text):
        return _until(start, start + timedelta(days=1))
    if start := _read(words, _MONTHS):
        return _until(start, (start + timedelta(days=31)).replace(day=1))
    if start := _read(words, ("%Y",)):
        return _until(start, start.replace(year=start.year + 1))
    return None


def _year_last(words: str, text: str) -> datetime | None:
    readings = {_read(words, (form,)) for form in ("%d %m %Y", "%m %d %Y")} - {None}
    if len(readings) > 1:
        options = " or ".join(sorted(f"{reading:%Y-%m-%d}" for reading in readings))
        raise InputError(f"The date '{text}' could be {options}. Write the one you mean in that form.")
    return readings.pop() if readings else None


def _read(words: str, forms: Sequence[str]) -> datetime | None:
    for form in forms:
        with suppress(ValueError):
            if 1900 < (moment := datetime.strptime(words, form)).year < 2200:
                return moment.replace(tzinfo=UTC)
    return None


def _until(start: datetime, after: datetime) -> DateRange:
    return DateRange(start, after - timedelta(microseconds=1))
