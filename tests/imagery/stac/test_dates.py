from datetime import date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geogen.errors import InputError
from geogen.imagery.stac.dates import parse_dates

SUMMER = "from 2024-06-01 up to 2024-08-31"


@pytest.mark.parametrize(
    ("meaning", "spellings"),
    [
        ("from 2024-01-01 up to 2024-12-31", [2024, "2024", " '2024' "]),
        ("from 2023-01-01 up to 2024-12-31", ["2023/2024", "2023-2024", (2023, 2024)]),
        ("from 2024-02-01 up to 2024-02-29", ["2024-02", "2024/2", "02/2024", "February 2024", "feb 2024"]),
        ("on 2024-06-15", ["2024-06-15", "20240615", "2024/06/15", "15.06.2024", "6/15/2024", "2024-6-15"]),
        ("on 2024-06-15", ["15 June 2024", "June 15th, 2024", "15-Jun-2024", date(2024, 6, 15)]),
        ("on 2024-06-15", [datetime(2024, 6, 15), "2024-06-15T10:08:07Z", "2024-06-16T09:00:00+12:00"]),
        (
            SUMMER,
            [f"2024-06-01{mark}2024-08-31" for mark in ("/", "..", " to ", ",", " - ", " ", "_", "–", ":")],
        ),
        (SUMMER, ["2024-06/2024-08", "2024/06/01-2024/08/31", "20240601-20240831", "June 2024 to Aug 2024"]),
        (SUMMER, ["2024-06-01T00:00:00Z/2024-08-31T23:59:59Z", ("2024-06", date(2024, 8, 31))]),
        ("from 2024-06-01", ["2024-06/..", "2024-06/", "2024-06..", "2024-06 to now", ("2024-06", None)]),
        ("up to 2024-06-30", ["../2024-06", "/2024-06"]),
    ],
)
def test_dates_as_people_type_them(meaning, spellings):
    assert [str(parse_dates(text)) for text in spellings] == [meaning] * len(spellings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("01/02/2024", "2024-01-02 or 2024-02-01"),
        ("2024-08/2024-06", "end before they start"),
        *(
            (text, "not a date")
            for text in ("", "..", "../..", "2024-13", "2023-02-29", "2024-06-", "24-06-15")
        ),
        ("2024-06-01/15", "not a date"),
        ("2024/" * 10_000, "not a date"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_unclear_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_dates(text)


@given(st.dates(date(2015, 1, 1), date(2040, 1, 1)), st.integers(0, 900))
def test_a_range_holds_the_whole_of_its_last_day(first, days):
    start, end = parse_dates(f"{first}/{first + timedelta(days)}")
    assert (start.date(), end - start) == (first, timedelta(days + 1, microseconds=-1))
