"""The label column: what counts as unknown, which spellings are one class, and what cannot be a label at all."""

import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.storage import limits
from autodal_mpi.storage.csv_writing import unescaped
from autodal_mpi.storage.text import listed, quoted

# 1.0, 1,0, +1 and 1.000e+00, but not 007 or 2E1, which are names.
_RESPELT_NUMBER = re.compile(r"[-+]?(\d{1,30}(\.\d{0,30}|,0{1,2})(e[-+]?\d\d?)?|\d{1,30}e[-+]\d\d?)|\+\d{1,3}", re.I)
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", re.I)
_PLACEHOLDERS = {"NA", "N/A", "n/a", "#N/A", "NULL", "null", "<NA>"}
_FEW_CLASSES = 20


def class_name(text: str) -> str | None:
    """The one spelling of a label, or None if it means unknown."""
    name = unescaped(unicodedata.normalize("NFC", text).replace("\0", "").strip())
    if name.lower() in ("", "?", "nan"):
        return None
    if _RESPELT_NUMBER.fullmatch(name):
        number = Decimal(name.replace(",", "."))
        if number == int(number):
            return str(int(number))
        if "e" in name.lower():
            return repr(float(number))
    return name


def alike(names: list[str]) -> list[list[str]]:
    """Groups of names that differ only in letter case, width or a final full stop."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), []).append(name)
    return [group for group in groups.values() if len(group) > 1]


class LabelColumn:
    """Numbers the labels in the order met, and checks them as a whole at the end."""

    def __init__(self, name: str, unknown: tuple[str, ...] | None, place: Callable[[int], str]) -> None:
        self._name, self._place = name, place
        self._unknown = None if unknown is None else {class_name(label) for label in unknown}
        self._codes: dict[str, int] = {}
        self._first_rows: dict[str, int] = {}
        self._counts = np.zeros(limits.CLASSES + 1, np.int64)  # the last entry counts unknown labels
        self._rows = 0

    def add(self, spellings: list[str], indices: np.ndarray) -> np.ndarray:
        lookup = np.full(len(spellings), -1, np.int16)
        for index, spelling in enumerate(spellings):
            name = class_name(spelling)
            if name is None or name in (self._unknown or ()):
                continue
            if name not in self._codes:
                self._first_rows[name] = self._rows + int(np.argmax(indices == index))
                if "\n" in name:
                    raise InputError(f"{self._cell(name)}: {quoted(name)} runs over lines. Is a quote left open?")
                if len(self._codes) == limits.CLASSES:
                    raise self._measurements(name, f"more than {limits.CLASSES:,} different values, which is the limit")
                self._codes[name] = len(self._codes)
            lookup[index] = self._codes[name]
        codes = lookup[indices]
        self._counts += np.roll(np.bincount(codes + 1, minlength=len(self._counts)), -1)
        self._rows += len(codes)
        return codes

    def finish(self) -> tuple[dict[str, int], np.ndarray]:
        """The rows of each class, by sorted name, and a table from the codes of `add` to positions in that order."""
        names = sorted(self._codes)
        self._refuse_measurements(names)
        if self._unknown is None and not self._counts[-1]:
            self._refuse_placeholders(names)
        lookup = np.full(len(names) + 1, -1, np.int16)
        lookup[[self._codes[name] for name in names]] = np.arange(len(names))
        return {name: int(self._counts[self._codes[name]]) for name in names}, lookup

    def _refuse_measurements(self, names: list[str]) -> None:
        known = self._rows - self._counts[-1]
        numbers = [name for name in names if _NUMBER.fullmatch(name)]
        if len(names) > _FEW_CLASSES and len(names) == self._rows:
            raise self._measurements(names[0], "another value in every row")
        if len(numbers) <= max(5, len(names) / 2):
            return
        fractions = [name for name in numbers if not name.lstrip("-").isdigit()]
        if len(fractions) > len(numbers) / 2 and (len(numbers) > _FEW_CLASSES or len(numbers) > known / 2):
            raise self._measurements(fractions[0], f"{len(numbers)} different numbers")
        values = [float(name.replace(",", ".")) for name in numbers]
        scattered = max(values) - min(values) > 1.25 * len(values)  # class numbers follow one another
        if scattered and len(numbers) > max(_FEW_CLASSES, self._rows / 4):
            raise self._measurements(numbers[0], f"{len(numbers)} different numbers")

    def _refuse_placeholders(self, names: list[str]) -> None:
        others = [name for name in names if name != "-1"]
        signed = others == ["1"] or any(name.startswith("-") for name in others)
        for name in names:
            if name in _PLACEHOLDERS or (name == "-1" and not signed):
                raise InputError(
                    f"{self._cell(name)}: does the label {name} mean unknown, or is it a class? The labels are "
                    f"{listed(names)}. Pass --unknown={name} if it means unknown, or --unknown='' if it is a class."
                )

    def _measurements(self, name: str, holds: str) -> InputError:
        return InputError(
            f"{self._cell(name)}: {quoted(name)} looks like a measurement or an id, not a class: the column has "
            f"{holds}. Name the column of classes with --label, or pass --label='' if there is none."
        )

    def _cell(self, name: str) -> str:
        return f"{self._place(self._first_rows[name])}, column {quoted(self._name)}"
