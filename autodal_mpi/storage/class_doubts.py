"""Signs that a new name is no class: it is a measurement, several labels in one cell, or another class misspelt."""

import re
from collections.abc import Collection, Mapping
from itertools import zip_longest

from autodal_mpi.storage.spellings import folded_name, list_items, number_of

FEW_CLASSES = 20
DECIMAL = re.compile(r"-?\d+[.,]\d+")
_CASE_MATTERS = re.compile(r"\W*[^\W\d]\W*|(([^\W\d])\2)+")  # F and f; the genotypes Aa and aa
_SMALL_NUMBER = 100  # up to here, whole numbers may well count the classes
_LONG_WORD = 5  # shorter words differ by one letter on purpose
_QUANTITY = re.compile(r"[$€£]?([-+]?\d*[.,]?\d+(?:e[-+]?\d\d?)?) ?[^\d\s]{0,8}", re.I | re.A)


def quantity_of(name: str) -> float | None:
    """The number in a name such as 3.2 or 3.2 mm."""
    match = _QUANTITY.fullmatch(name)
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
    if scattered and far_from_zero and len(values) > max(FEW_CLASSES / 2, 0.7 * labels):
        return True
    return early and len(values) >= 5 and high - low > max(_SMALL_NUMBER, 3 * len(values))


def holds_several(name: str, folded_classes: Collection[str]) -> bool:
    """A comma alone is no sign of it: "Oslo, NO" is one name."""
    if items := list_items(name):
        return len(items) > 1
    if number_of(name) is not None and not re.fullmatch(r"\d+,\d+", name):
        return False
    for separator, enough in (("[;|]", 1), (",", 2), (r"[/+&]| and ", None)):
        parts = [folded_name(part.strip("'\" [](){}")) for part in re.split(separator, name)]
        if len(parts) > 1 and all(parts) and sum(part in folded_classes for part in parts) >= (enough or len(parts)):
            return True
    return False


def may_differ(name: str, other: str) -> bool:
    """Whether two spellings that look like one class are often two: F and f, or 250.00 and 250.0."""
    if DECIMAL.fullmatch(name) and DECIMAL.fullmatch(other):
        return name.endswith("0") and len(name) != len(other)
    return name.rstrip(".") != other.rstrip(".") and bool(_CASE_MATTERS.fullmatch(folded_name(name)))


def is_slip(name: str, other: str) -> bool:
    """Whether two folded names differ just by spaces and hyphens, or by one slip after a long word's first letter."""
    words, others = (re.split(r"(?<=\w)[ _-](?=[^\W\d])", each) for each in (name, other))
    if "".join(words) == "".join(others):
        return True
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
