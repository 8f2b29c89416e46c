"""Single cells as people write them: missing values, numbers, dates and categories."""

import math
import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n"})
NO_NUMBER = MISSING | {"none"}  # among words, "none" is an answer
YES_NO = dict.fromkeys(("yes", "y", "true", "t", "1"), "yes") | dict.fromkeys(("no", "n", "false", "f", "0"), "no")

_CURRENCY = "$€£¥₹ "
_NUMBERS = {
    mark: re.compile(rf"[-+]?([1-9]\d{{0,2}}([{group} '’]\d{{3}})+|\d*)([{mark}]\d*)?(e[-+]?\d+)?")
    for mark, group in (".,", ",.")
}
_PLAIN = re.compile(r" *[-+]?[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)? *")
_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_UNIT = re.compile(r"[<>~≤≥]? ?[-+]?\d[\d.,]* ?[^\d\s]{0,8}")

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?( ?(z|utc|gmt|[-+]\d\d(:?\d\d)?))?"
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b")
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}-(0\d|1[012])|\d\d?[-/]\d\d?[-/](\d\d){1,2}|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d|"
    rf"([a-z]{{3,9}},? )?(\d\d?(st|nd|rd|th|\.)?[- ]?{_MONTH},?[- ]?|{_MONTH} \d\d?(st|nd|rd|th)?,? )(\d\d){{1,2}}"
)
_DATE = re.compile(rf"({_DAY})((t|,? ){_TIME})?|{_TIME}")
_EPOCH = datetime(1970, 1, 1)


def folded(cell: str) -> str:
    """Letter case, surrounding spaces and the form of accents make no difference."""
    cell = unicodedata.normalize("NFKC", cell).replace("\0", "").strip().casefold()
    return cell[1:-1].strip() if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell  # a quote after a space


def number_in(cell: str, decimal: str | None) -> float | None:
    """NaN if the cell is missing, and None if it is no number, or one that needs the decimal mark to be known."""
    if "_" not in cell and ("." if decimal == "," else ",") not in cell:
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            pass
    cell = folded(cell)
    if cell in NO_NUMBER:
        return math.nan
    percent = cell.endswith("%")
    cell = cell.removesuffix("%").replace("−", "-").strip(_CURRENCY)
    if cell[:1] == "-":
        cell = "-" + cell[1:].lstrip(_CURRENCY)
    if not _NUMBERS[decimal or "."].fullmatch(cell) or (
        decimal is None and _EITHER_MARK.fullmatch(cell) and "," in cell
    ):
        return None
    digits = re.sub(r"[. '’]" if decimal == "," else r"[, '’]", "", cell).replace(",", ".")
    try:
        return float(digits + "e-2" * percent)
    except ValueError:
        return None


def is_number(cell: str) -> bool:
    return any((number := number_in(cell, mark)) is not None and not math.isnan(number) for mark in ".,")


def is_plain(cell: str) -> bool:
    """Whether a CSV parser takes the cell for a number or for nothing."""
    return bool(_PLAIN.fullmatch(cell)) or cell.strip().lower() in NO_NUMBER


def whole_number(cell: str) -> str:
    """As categories, 1 and 1.0 are one."""
    return cell[:-2] if cell.endswith((".0", ",0")) and cell[:-2].lstrip("-").isdigit() else cell


def has_unit(cell: str) -> bool:
    return bool(_WITH_UNIT.fullmatch(cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that more of these cells can only be read with, if any shows it."""
    votes = 0
    for cell in cells:
        if "." in cell or "," in cell:
            votes += (number_in(cell, ".") is not None) - (number_in(cell, ",") is not None)
            if abs(votes) > 100:
                break
    return "." if votes > 0 else "," if votes < 0 else None


def needs_decimal_mark(cell: str) -> bool:
    return bool(_EITHER_MARK.fullmatch(cell.strip()))


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell))


def date_order(cells: Iterable[str]) -> str | None:
    """Whether days or months come first, if a day past the 12th shows it. Dots always have the day first."""
    for cell in cells:
        if match := _DAY_AND_MONTH.match(cell.strip()):
            if int(match[3]) > 12:
                return "mdy"
            if int(match[1]) > 12 or match[2] == ".":
                return "dmy"
    return None


def seconds_in(cell: str, order: str | None) -> float | None:
    """Seconds since 1970, in UTC unless the cell has a zone. NaN and None as for `number_in`."""
    cell = folded(cell)
    if cell in NO_NUMBER:
        return math.nan
    if not is_date(cell):
        return None
    if match := _DAY_AND_MONTH.match(cell):
        day, month = (int(match[1]), int(match[3]))[:: -1 if order == "mdy" else 1]
        if month > 12 or (order is None and day != month):
            return None
        century = "" if len(match[4]) == 4 else "19" if match[4] >= "69" else "20"  # as POSIX has it
        cell = f"{century}{match[4]}-{month:02}-{day:02}{cell[match.end() :]}"
    try:
        moment = datetime.fromisoformat(cell.upper())
    except ValueError:
        from dateutil import parser

        try:
            moment = parser.parse(cell.upper(), default=_EPOCH)
        except (ValueError, OverflowError):
            return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
