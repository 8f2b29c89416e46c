"""Signs that a new name is no class: it is a measurement, several labels in one cell, or another class misspelt."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import zip_longest

from autodal_mpi.storage.spellings import folded_name, list_items, number_of, truth_of

FEW_CLASSES = 20
DECIMAL = re.compile(r"-?\d+[.,]\d+")
_CASE_MATTERS = re.compile(r"\W*[^\W\d]\W*|(([^\W\d])\2)+")  # F and f; the genotypes Aa and aa
_SMALL_NUMBER = 100  # up to here, whole numbers may well count the classes
_LONG_WORD = 5  # shorter words differ by one letter on purpose
_QUANTITY = re.compile(r"[$€£]?([-+]?\d*[.,]?\d+(?:e[-+]?\d\d?)?) ?[^\d\s]{0,8}", re.I | re.A)
# E=4.12, cat (0.93) and 0.731 0.269, but not J45.9 or Python 3.11
_PRINTED = re.compile(r"(?:[=:(] ?|(?<![\w.])(?=-?\d*\.\d{3}))(-?\d*\.\d+)(?![\d.])", re.A)
_DURATION = re.compile(r"\d+:(\d\d):(\d\d)")
_WORD = re.compile(r"[^\W\d_]{3}")


def quantity_of(name: str) -> float | None:
    """The number in a name such as 3.2, 3.2 mm or E=3.2."""
    if clock := _DURATION.fullmatch(name):
        return int(clock[1]) + int(clock[2]) / 60
    match = _QUANTITY.fullmatch(name) or _PRINTED.search(name)
    return float(match[1].replace(",", ".")) if match else None


def may_be_measured(name: str) -> bool:
    quantity = quantity_of(name)
    return quantity is not None and not (quantity.is_integer() and abs(quantity) <= _SMALL_NUMBER)


def are_measurements(counts: Mapping[str, int], rows: int | None) -> bool:
    """Judge all the names by their numbers of labels: among the data's `rows`, or (None) a few answers so far."""
    values = {name: quantity for name in counts if (quantity := quantity_of(name)) is not None}
    if len(values) <= len(counts) / 2:
        return False
    labels = sum(counts[name] for name in values)
    early = rows is None and len(values) >= 0.9 * labels  # answers that hardly repeat
    fractions = [value for value in values.values() if not value.is_integer()]
    if len(fractions) > len(values) / 2:
        precise = any(round(value, 3) != value for value in fractions)
        uneven = len(values) >= 3 and any(value % 0.25 for value in fractions)
        return len(values) > min(FEW_CLASSES, max(5, labels / 2)) or (early and (precise or uneven))
    low, high = min(values.values()), max(values.values())
    scattered = high - low > 1.25 * len(values)  # class numbers follow one another
    if rows is not None:
        return scattered and len(values) > max(FEW_CLASSES, rows / 4)
    # They also start near zero, which a sample of them would show.
    far_from_zero = low > 1 and (1 - low / high) ** len(values) < 0.01
    if scattered and far_from_zero and len(values) > max(7, 0.7 * labels):
        return True
    return early and len(values) >= 5 and high - low > max(_SMALL_NUMBER, 3 * len(values))


def holds_several(name: str, folded_classes: Collection[str]) -> bool:
    """A comma alone is no sign of it: "Oslo, NO" is one name."""
    if items := list_items(name):
        return len(items) > 1
    if number_of(name) is not None and not re.fullmatch(r"\d+,\d+", name):
        return False
    for separator, enough in (("[;|]", 1), (",", 2), (r"[/+&]| and | or ", None)):
        parts = [folded_name(part.strip("'\" [](){}")) for part in re.split(separator, name)]
        if len(parts) > 1 and all(parts) and sum(part in folded_classes for part in parts) >= (enough or len(parts)):
            return True
    return False


def may_differ(name: str, other: str) -> bool:
    """Whether two spellings that look like one class are often two: F and f, or 250.00 and 250.0."""
    if DECIMAL.fullmatch(name) and DECIMAL.fullmatch(other):
        return name.endswith("0") and len(name) != len(other)
    return name.rstrip(".") != other.rstrip(".") and bool(_CASE_MATTERS.fullmatch(folded_name(name)))


def lookalikes(names: Collection[str]) -> dict[str, str]:
    """For each name that seems to be an earlier one written in another way, that one."""
    truths = all(truth_of(name) is not None for name in names) and any(len(name) > 1 for name in names)
    first: dict[object, str] = {}
    usual = {name: first.setdefault(truth_of(name) if truths else _bare(name), name) for name in names}
    return {name: other for name, other in usual.items() if other != name}


def _bare(name: str) -> str:
    """Without quotes or bold marks, a question mark, accents, or spaces and hyphens beside a letter."""
    if len(name) == 1:  # as characters, e and é are two classes
        return name
    with suppress(UnicodeError):
        name = name.encode("cp1252").decode()  # a spreadsheet shows café as cafÃ©
    name = re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", folded_name(name)))
    name = re.sub(r"(?<=\w)[ _-](?=[^\W\d])|(?<=[^\W\d])[ _](?=\d)", "", name)
    return re.sub(r"""^(["'`]|\*\*)(.+)\1$|(?<=\w{3}) ?\?+$""", r"\2", name)


def is_out_of_place(name: str, classes: Collection[str]) -> bool:
    """A number, an initial or a formula where the classes are words, such as the 0 that a lookup makes of a blank."""
    wordless = name.startswith("=") or len(name) == 1 or number_of(name) is not None
    return wordless and len(classes) > 1 and all(map(_WORD.search, classes))


def is_slip(name: str, other: str) -> bool:
    """Whether two folded names differ by one slip after a long word's first letter."""
    words, others = (re.split(r"(?<=\w)[ _-](?=[^\W\d])", each) for each in (name, other))
    differing = [pair for pair in zip(words, others, strict=False) if pair[0] != pair[1]]
    if len(words) != len(others) or len(differing) != 1:
        return False
    word, right = differing[0]
    same = next(at for at, pair in enumerate(zip_longest(word, right)) if pair[0] != pair[1])
    if len(right) < _LONG_WORD or not same or not (word + right).isalpha():
        return False
    word, right = word[same:], right[same:]
    swapped = word[:2] == right[1::-1] and word[2:] == right[2:]
    return swapped or word[1:] in (right, right[1:]) or word == right[1:]
