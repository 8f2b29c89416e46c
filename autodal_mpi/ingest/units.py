"""Numbers that are written with a unit or a currency, such as 1200 sq ft and USD 120, or with other numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

from autodal_mpi.ingest.cells import is_number, number_in
from autodal_mpi.ingest.dates import MONTH

# Before a number, any other word makes a name, as in Room 12.
_CURRENCIES = (
    "usd eur gbp jpy cny rmb inr chf cad aud nzd sek nok dkk isk pln czk huf ron rub uah try brl mxn ars clp cop pen "
    "zar ngn kes ksh egp aed sar ils krw sgd hkd twd thb idr myr php vnd pkr bdt lkr rs rp rm kr fr sfr"
)
_DIGITS = r"[-+−(]?[$€£¥₹]?\.?\d(?:[\d.,'’ ]*\d)?(?:e[-+]?\d+)?\)?"
_BEFORE = re.compile(
    rf"(?P<sign>[-−(]?)(?P<unit>(?:{'|'.join(_CURRENCIES.split())})\.?|[a-z]{{1,2}}\$|[₩₽₺₪฿₦₫₱])"
    rf" ?(?P<number>{_DIGITS})",
    re.I,
)
_AFTER = re.compile(
    rf"(?P<sign>)(?P<number>{_DIGITS}) ?(?P<unit>(?:[^\W\d_]|[°/‰\"'₩₽₺₪฿₦₫₱])[^\d,\x00-\x1f]{{0,19}}"
    r"(?:[23](?:/[^\W\d]{1,5})?)?)",
    re.I,
)
_NO_UNIT = re.compile(rf"[ap]\.?m\.?|{MONTH}", re.I)
_COMPOUNDS = (
    r"\d{2,3} ?/ ?\d{2,3}( ?mmhg)?",  # 120/80
    r"(pt)?(\d[\d.]* ?(days?|[dhms]|hrs?|min|sec|ft|in|lbs?|oz|st|['\"°′″]) ?){1,3}[\d:.]*[nsew]?",  # 5'11", 1h 30m
    r"\d[\d.]*( ?[x×] ?\d[\d.]*){1,2} ?[a-z]{0,2}",  # 30x40
    r"[<>~≤≥]=? ?-?\d[\d.,]*",
    r"\D{1,15}[ =:]-?\d[\d,]*[.,]\d+\D{0,12}",  # pH 7.21
    r"-?\d[\d.,]* ?(±|\+/?-) ?\d[\d.,]*\D{0,8}",
    r"\d+ \d\d?/\d\d?\D{0,8}",  # 5 3/4
    r"\(?-?\d[\d.e-]*[-+]\d[\d.e-]*[ij]\)?",
    r"\{( ?(\"\w+\"|'\w+'): ?-?\d[\d.e+-]*,?)+ ?\}",  # a record of numbers
)
_COMPOUND = re.compile("|".join(_COMPOUNDS), re.I)
_RANGE = re.compile(r"[$€£]?([1-9][\d,]*|0)(\.\d+)?k? ?(?:[-–]|to) ?[$€£]?([1-9][\d,]*|0)(\.\d+)?\D{0,8}", re.I)
MULTIPLIERS = ("k", "m", "b", "bn", "mn", "mio", "thousand", "million", "billion", "lakh", "crore")
_ORDINAL = ("st", "nd", "rd", "th")
_FEW_VALUES = 20  # as categories, this many lose nothing
_FEW_UNITS = 5


def split_unit(cell: str) -> tuple[str, str | None]:
    """The number in a cell, and its unit in one spelling. Any other cell comes back whole."""
    text = unicodedata.normalize("NFKC", cell).strip()
    match = _BEFORE.fullmatch(text) or _AFTER.fullmatch(text)
    if not match or _NO_UNIT.fullmatch(match["unit"]) or is_number(cell):
        return cell, None
    written = " ".join(match["unit"].replace(".", " ").split())
    unit = written.lower().removesuffix("s" if len(written) > 2 else "")
    if written[0] == "M" and len(written) == 2:  # mega is not milli
        unit = written.upper()
    return match["sign"] + match["number"], "th" if unit in _ORDINAL else unit


def is_compound(cell: str) -> bool:
    """Whether a cell is a measurement that is no single number. A range rises, and not far, unlike a code's parts."""
    if ends := _RANGE.fullmatch(cell):
        low, high = (float(ends[at].replace(",", "") + (ends[at + 1] or "")) for at in (1, 3))
        return low <= high <= 10 * (low + 1)
    return bool(_COMPOUND.fullmatch(cell))


def number_with_unit(cell: str, decimal: str | None, unit: str | None) -> float | None:
    """As `number_in`, where the cell may also have this unit."""
    number, own = split_unit(cell) if unit else (cell, None)
    value = number_in(number, decimal) if own in (None, unit) else None
    return None if value and abs(value) > 0 and unit in MULTIPLIERS and not own else value  # 900 is less than 1.2k


def unit_of(cells: Collection[str]) -> str | None:
    """The commonest unit, if these different cells are measurements. A cell in another unit is then an error."""
    parts = [(number, unit) for number, unit in map(split_unit, cells) if is_number(number)]
    units = Counter(unit for _, unit in parts if unit)
    if not units:
        return None
    (unit, count), many = units.most_common(1)[0], len(cells) > _FEW_VALUES
    if 2 * count >= len(cells) and (many or (len(units) == 1 and len(parts) == len(cells))) and "b" not in units:
        return unit
    lettered = {"a", "b"} <= units.keys()  # seats and flats
    mixed = many and units.total() > len(cells) / 2 and len(parts) > 0.9 * len(cells) and len(units) <= _FEW_UNITS
    return unit if mixed and not lettered else None
