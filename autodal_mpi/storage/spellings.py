"""How one label or id is written: marks for a missing value, and what spreadsheets and data frames do to text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from datetime import date, timedelta
from decimal import Decimal

from autodal_mpi.storage.csv_writing import unescaped

# The labelling page uses these two patterns too. Among the first are spreadsheets' errors, in several languages.
MISSING = re.compile(
    r"|\?+|[Nn][Aa][Nn]|NaT|<NA>|\\N|\[\]|#{3,}|Err:\d{3}|#[¡¿]?[A-ZÀ-Ü/0]{3,}[!?]|#(N/[ADB]|NV|ERROR|GETTING_DATA)"
)
MAYBE_MISSING = re.compile(r"NA|na|[Nn]/[Aa]|[Nn]\.[Aa]\.|NULL|[Nn]ull|TBD|[Uu]nlabell?ed|[-–—]+|\.")

_NUMBER = re.compile(r"([-+]?(?:\d{1,30}[.,]?\d{0,30}|[.,]\d{1,30})(?:e[-+]?\d\d?)?) ?(%?)", re.I | re.A)
_LIST_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([-+]?\d[\d.]*)""")
_LIST = re.compile(rf"\[ *(?:{_LIST_ITEM.pattern})(?:[, ]+(?:{_LIST_ITEM.pattern}))* *\]")
_MONTHS = ["jan", "feb", "mar|mär|mrz", "apr", "may|mai", "jun", "jul", "aug", "sep", "oct|okt", "nov", "dec|dez"]
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_SHORT_DATE = re.compile(rf"(\d\d?|{_MONTH}) ?[-/.:]? ?(?<!\d)(\d\d?|\d{{4}}|{_MONTH})")
_SAVED_DATE = re.compile(
    rf"\d\d?(-|\. ){_MONTH}(-\d\d)?|{_MONTH}-\d\d|\d\d?/\d\d?/\d\d|\d\d?:\d\d:00( [ap]m)?|0\d:\d\d|"
    r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ t]00:00(:00)?)?"
)
_TRUTH_WORDS = (
    *(("true", "false"), ("yes", "no"), ("wahr", "falsch"), ("vrai", "faux"), ("verdadero", "falso")),
    *(("vero", "falso"), ("verdadeiro", "falso"), ("waar", "onwaar"), ("prawda", "fałsz"), ("истина", "ложь")),
    *(("1", "0"), ("y", "n"), ("t", "f")),
)
_DIGITS_SHOWN = 11
_SERIAL_DAYS = range(36_526, 73_051)  # the years 2000 to 2099, as a spreadsheet counts them


def tidy(cell: str) -> str:
    """Without what is never part of a name: spaces around it, a spreadsheet's guard, the form of accents."""
    return unescaped(unicodedata.normalize("NFC", cell).replace("\0", "").strip())


def is_missing(cell: str) -> bool:
    return bool(MISSING.fullmatch(name := tidy(cell)) or MAYBE_MISSING.fullmatch(name))


def folded_name(name: str) -> str:
    """Regardless of letter case and width, runs of spaces, invisible characters and a final full stop."""
    name = re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFKC", name)).casefold().replace("’", "'")
    return " ".join(name.split()).removesuffix(".") or name


def list_items(name: str) -> list[str] | None:
    """The items of a list written as Python, NumPy or JSON does."""
    return [tidy("".join(item)) for item in _LIST_ITEM.findall(name)] if _LIST.fullmatch(name) else None


def number_of(name: str) -> Decimal | None:
    match = _NUMBER.fullmatch(name)
    return Decimal(match[1].replace(",", ".")) / (100 if match[2] else 1) if match else None


def plain_number(number: Decimal) -> str:
    """As a spreadsheet writes it."""
    return str(int(number)) if number == int(number) else f"{number.normalize():f}"


def is_fragile(text: str) -> bool:
    """Whether a spreadsheet would save this as something else."""
    if text.isdigit():
        return (len(text) > 1 and text[0] == "0") or len(text) > _DIGITS_SHOWN
    if (number := number_of(text)) is not None:
        return text != plain_number(number) or len(text) > _DIGITS_SHOWN
    folded = text.casefold()
    return bool(_SHORT_DATE.fullmatch(folded) or _SAVED_DATE.fullmatch(folded) or folded in ("true", "false"))


def is_saved_date(name: str) -> bool:
    return bool(_SAVED_DATE.fullmatch(name.casefold()))


def could_be_saved_as(original: str, saved: str) -> bool:
    """Whether a spreadsheet or a data frame may have turned `original` into `saved`."""
    before, after = number_of(original), number_of(saved)
    if before is not None and after is not None:
        rounded = "e" in saved.lower() or len(original) > 15
        return before == after or (rounded and abs(before - after) <= abs(before) / 10**5)
    if after is not None and after == int(after) and int(after) in _SERIAL_DAYS:
        saved = str(date(1899, 12, 30) + timedelta(int(after)))
    if is_saved_date(saved) and (_SHORT_DATE.fullmatch(original.casefold()) or is_saved_date(original)):
        return _date_parts(original) <= _date_parts(saved)
    return original.casefold() == saved.casefold() and saved.casefold() in ("true", "false")


def is_rounding(cell: str, number: str, digits: int) -> bool:
    """Whether `cell` is `number`, or that cut to no fewer than so many digits, as a spreadsheet saves what it shows."""
    short, full = number_of(cell), number_of(number)
    if short is None or full is None or short == full:
        return short is not None and short == full
    _, kept, exponent = short.as_tuple()
    enough = len(kept) >= (min(digits, 3) if "e" in cell.lower() else digits)
    return enough and abs(short - full) <= Decimal(1).scaleb(int(exponent)) / 2


def same_truth(name: str, classes: Collection[str]) -> list[str]:
    """The class for TRUE or no, where the classes are another pair of words for that, such as 1 and 0."""
    word, own = folded_name(name).removesuffix(".0"), {folded_name(other): other for other in classes}
    pair = next((pair for pair in _TRUTH_WORDS if own and own.keys() <= set(pair)), None)
    said = next((other for other in _TRUTH_WORDS if word in other), None)
    if not pair or not said or said == pair or len(word) == len(pair[0]) == 1:
        return []
    if len(own) < 2 and pair[0] in ("y", "t"):  # a lone N or F is seldom a no
        return []
    meant = pair[said.index(word)]
    return [own.get(meant, meant)]


def truth_of(name: str) -> bool | None:
    word = folded_name(name)
    return next((word == pair[0] for pair in _TRUTH_WORDS if word in pair), None)


def _date_parts(text: str) -> Counter[int]:
    """Day, month and year in no order, as that depends on the computer's language."""
    return Counter(
        int(part) % 100 if part.isdigit() else next(n for n, month in enumerate(_MONTHS, 1) if re.match(month, part))
        for part in re.findall(rf"\d+|{_MONTH}", text.casefold())
    )
