"""Dates and times as people write them."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime

import numpy as np

from autodal_mpi.ingest.cells import NO_NUMBER, folded
from autodal_mpi.storage.cycles import DAY, DAY_OF_WEEK, DAY_OF_YEAR, TIME_OF_DAY, phases

MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_MONTH_NAME = r"[a-z]{3}(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b"  # not Marketing 2024
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?( ?(z|utc|gmt|[-+]\d\d(:?\d\d)?))?"
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b")
_BEFORE_YEAR = rf"([a-z]{{3,9}},? )?(\d\d?(st|nd|rd|th|\.)?[- ]?{MONTH},?[- ]?|{MONTH} \d\d?(st|nd|rd|th)?,? )"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}-(0\d|1[012])|\d\d?[-/]\d\d?[-/](\d\d){1,2}|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d|"
    rf"{_BEFORE_YEAR}(\d\d){{1,2}}|(?={_MONTH_NAME}){MONTH},?[- ](19|20)\d\d"
)
_DATE = re.compile(rf"({_DAY})((t|,? ){_TIME})?|{_TIME}")
_SHORT_YEAR = re.compile(rf"(\d\d?[-/.]\d\d?[-/.]|{_BEFORE_YEAR})(?P<year>\d\d)(?![\d:])")
_TIME_NAME = re.compile(r"time|date|epoch|created|updated|(^|[\W_])(ts|at|unix|utc)$", re.I)
_UNIX_DAYS = 3_650, 36_500  # 1980 to 2070: numbers in this range are taken for timestamps
_EPOCH = datetime(1970, 1, 1)
_NEAR_YEARS = 10  # years this close together belong to one stretch
_FUTURE_YEARS = 15  # the middle of a column's dates lies no further ahead


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell))


def date_order(cells: Iterable[str]) -> str | None:
    """Whether days or months come first, if a day past the 12th shows it. Dots always have the day first."""
    for cell in cells:
        if (match := _DAY_AND_MONTH.match(cell.strip())) and is_date(folded(cell)):
            if int(match[3]) > 12:
                return "mdy"
            if int(match[1]) > 12 or match[2] == ".":
                return "dmy"
    return None


def seconds_in(cell: str, order: str | None, first_year: int | None = None) -> tuple[float, float] | None:
    """Seconds since 1970, in UTC and on the cell's own clock. NaN if the cell is missing, and None if it is no date."""
    cell = folded(cell)
    if cell in NO_NUMBER:
        return math.nan, math.nan
    if not is_date(cell):
        return None
    if first_year and (match := _SHORT_YEAR.match(cell)):
        cell = f"{cell[: match.start('year')]}{_full_year(int(match['year']), first_year)}{cell[match.end() :]}"
    if match := _DAY_AND_MONTH.match(cell):
        day, month = (int(match[1]), int(match[3]))[:: -1 if order == "mdy" else 1]
        if month > 12 or (order is None and day != month):
            return None
        year = match[4] if len(match[4]) == 4 else _full_year(int(match[4]), 1969)  # as POSIX has it
        cell = f"{year}-{month:02}-{day:02}{cell[match.end() :]}"
    try:
        moment = datetime.fromisoformat(cell.upper())
    except ValueError:
        from dateutil import parser

        try:
            moment = parser.parse(cell.upper(), default=_EPOCH)
        except (ValueError, OverflowError):
            return None
    clock = moment.replace(tzinfo=UTC).timestamp()
    return moment.timestamp() if moment.tzinfo else clock, clock


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.search(name))


def unix_seconds(numbers: np.ndarray) -> np.ndarray:
    """Timestamps in seconds, milliseconds, microseconds or nanoseconds, all as seconds."""
    return numbers / 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], np.nan_to_num(numbers))


class Century:
    """Places a column's two-digit years so that they lie together, and in the past unless they run through today."""

    def __init__(self) -> None:
        self.first_year: int | None = None
        self.span: tuple[int, ...] = ()  # the first and last year seen

    def add(self, cells: Iterable[str]) -> None:
        """Move `first_year` to suit these cells too. Earlier cells keep their years."""
        short = {int(match["year"]) for cell in cells if (match := _SHORT_YEAR.match(folded(cell)))}
        if short:
            first_year = self.first_year or _first_guess(short)
            years = [*self.span, *(_full_year(year, first_year) for year in short)]
            self.span = low, high = min(years), max(years)
            centred = low - (99 - (high - low)) // 2
            self.first_year = max(centred, min(low, date.today().year - 99))


def _first_guess(short: set[int]) -> int:
    today = date.today().year
    years = sorted(_full_year(year, today - 99) for year in short)
    gaps = np.diff(years, prepend=years[-1] - 100)
    if gaps[0] >= min(_NEAR_YEARS, gaps.max()):
        return years[0]
    first, span = years[gaps.argmax()], 100 - int(gaps.max())
    return first - 100 if first + span / 2 > today + _FUTURE_YEARS else first


def _full_year(short: int, first_year: int) -> int:
    return first_year + (short - first_year) % 100


class Cycles:
    """Watches a column's moments for the cycles that they go round."""

    def __init__(self) -> None:
        self._low, self._high = np.full(5, np.inf), np.full(5, -np.inf)

    def add(self, clock: np.ndarray) -> None:
        clock = clock[np.isfinite(clock)]
        days = (clock // DAY).astype(np.int64).astype("M8[D]")
        months, turns = days.astype("M8[M]"), phases(clock)
        calendar = (days - months).astype(float), months.astype(np.int64) % 12
        seen = np.stack([clock / DAY, *calendar, turns[TIME_OF_DAY], turns[DAY_OF_WEEK]])
        self._low = np.minimum(self._low, seen.min(1, initial=np.inf))
        self._high = np.maximum(self._high, seen.max(1, initial=-np.inf))

    def extend(self, other: "Cycles") -> None:
        self._low, self._high = np.minimum(self._low, other._low), np.maximum(self._high, other._high)

    def are_timestamps(self) -> bool:
        return bool(_UNIX_DAYS[0] < self._low[0] <= self._high[0] < _UNIX_DAYS[1])

    def found(self) -> tuple[str, ...]:
        """Within less than a turn, the seconds themselves say as much as the cycle."""
        days, day_of_month, month, time_of_day, day_of_week = self._high - self._low
        has = {
            TIME_OF_DAY: time_of_day > (1 / 24 if days >= 1 else 1 / 2),
            DAY_OF_WEEK: days >= 7 and day_of_week > 0 and day_of_month > 0,  # a month's first day stands for the month
            DAY_OF_YEAR: days >= 300 and month > 0,
        }
        return tuple(name for name, present in has.items() if present)
