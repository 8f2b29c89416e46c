"""Single cells as people write them: missing values, numbers and categories."""

import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n"})
NO_NUMBER = MISSING | {"none"}  # among words, "none" is an answer
# The spellings of those that a parser can take for nothing.
NULLS = sorted({space + case(cell) for cell in NO_NUMBER for case in (str.lower, str.upper) for space in ("", " ")})
NULLS += ["NaN", "None"]
YES_NO = dict.fromkeys(("yes", "y", "true", "t", "1"), "yes") | dict.fromkeys(("no", "n", "false", "f", "0"), "no")

_CURRENCY = "$€£¥₹ "
_CURRENCY_SIGN = re.compile(f"[{_CURRENCY.strip()}]")
_LAKHS = r"[1-9]\d?(,\d\d)+,\d{3}|"  # 12,34,567
_EXPONENT = re.compile(r"(?<=\d)(d(?=[-+]\d\d)| ?[x×*] ?10\^)")  # Fortran's 1.5D+03, and 1.5×10^3
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?([1-9]\d{{0,2}}([{group} '’]\d{{3}})+|{_LAKHS if mark == '.' else ''}\d*)([{mark}]\d*)?(e[-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_ACCOUNTED = re.compile(r"\(([^-()]+)\)|([^-]+)-")  # negative, as accounts have it
_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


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
    if negative := _ACCOUNTED.fullmatch(cell.strip(_CURRENCY)):
        cell = "-" + (negative[1] or negative[2]).strip()
    percent = cell.endswith("%")
    cell = _EXPONENT.sub("e", cell).removesuffix("%").replace("−", "-").strip(_CURRENCY)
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


def currency_sign(cell: str) -> str:
    return match[0] if (match := _CURRENCY_SIGN.search(cell)) else ""


def whole_number(cell: str) -> str:
    """As categories, 1 and 1.0 are one."""
    return cell[:-2] if cell.endswith((".0", ",0")) and cell[:-2].lstrip("-").isdigit() else cell


def blanked(numbers: np.ndarray, missing: Iterable[str], decimal: str | None = None) -> np.ndarray:
    """The numbers, with NaN for those that are declared missing."""
    marks = [number for cell in missing if (number := number_in(cell, None if "." in cell else decimal)) is not None]
    if not marks:
        return numbers
    found = np.isin(numbers, np.array(marks, numbers.dtype if numbers.dtype.kind == "f" else float))
    return np.where(found, np.nan, numbers) if found.any() else numbers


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
    return bool(_EITHER_MARK.fullmatch(cell.strip(_CURRENCY + "()%")))
