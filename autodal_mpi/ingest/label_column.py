"""The data's label column, read block by block and judged as a whole."""

from collections import Counter
from collections.abc import Callable
from decimal import Decimal

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.storage import limits
from autodal_mpi.storage.class_names import RESPELT_NUMBER, KnownClasses, LabelOrigin, read_labels
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.spellings import tidy
from autodal_mpi.storage.text import quoted

_MOST_SPELLINGS = 4 * limits.CLASSES


class LabelColumn:
    """With `rules` 1 it reads as release 0.2.0 did, so that the runs which it stored keep their classes."""

    def __init__(self, name: str, options: DataOptions, place: Callable[[int], str], rules: int = 2) -> None:
        self._name, self._options, self._place, self._rules = name, options, place, rules
        self._codes: dict[str, int] = {}
        self._first_rows: list[int] = []
        self._counts = np.zeros(_MOST_SPELLINGS, np.int64)
        self._rows = 0

    def add(self, spellings: list[str], indices: np.ndarray) -> np.ndarray:
        """A code for the spelling of each row's label."""
        lookup = np.zeros(len(spellings), np.int16)
        for index, spelling in enumerate(map(tidy, spellings)):
            if spelling not in self._codes:
                self._codes[spelling] = len(self._codes)
                self._first_rows.append(self._rows + int(np.argmax(indices == index)))
                if len(self._codes) > _MOST_SPELLINGS:
                    raise InputError(
                        f"{self._cell(spelling)}: {quoted(spelling)} looks like a measurement or an id, not a class: "
                        f"the column has more than {limits.CLASSES:,} different values, which is the limit. Name the "
                        "column of classes with --label, or pass --label='' if there is none. To learn numbers, add "
                        "--task number."
                    )
            lookup[index] = self._codes[spelling]
        codes = lookup[indices]
        self._counts += np.bincount(codes, minlength=len(self._counts))
        self._rows += len(codes)
        return codes

    def finish(self) -> tuple[dict[str, int], np.ndarray]:
        """The rows of each class, by sorted name, and a table from the codes of `add` to positions in that order."""
        cells = {cell: int(self._counts[code]) for cell, code in self._codes.items() if self._counts[code]}
        meanings = self._meanings(cells)
        counts: Counter[str] = Counter()
        for cell, count in cells.items():
            counts[meanings[cell]] += count
        positions = {name: position for position, name in enumerate(sorted(filter(None, counts)))}
        lookup = np.array([positions.get(meanings.get(cell, ""), -1) for cell in self._codes], np.int16)
        return {name: counts[name] for name in positions}, lookup

    def _meanings(self, cells: dict[str, int]) -> dict[str, str]:
        classes, unknown = self._options.classes, self._options.unknown
        if self._rules == 1:
            marks = set(map(_first_name, unknown or ()))
            return {cell: "" if (name := _first_name(cell)) in marks else name for cell in cells}
        known = KnownClasses(dict.fromkeys(map(tidy, classes), 0), declared=bool(classes), unknown=unknown)
        return read_labels(cells, known, LabelOrigin(rows=self._rows, typed=True), self._cell)

    def _cell(self, spelling: str) -> str:
        return f"{self._place(self._first_rows[self._codes[spelling]])}, column {quoted(self._name)}"


def _first_name(name: str) -> str:
    if RESPELT_NUMBER.fullmatch(name):
        number = Decimal(name.replace(",", "."))
        return str(int(number)) if number == int(number) else repr(float(number)) if "e" in name.lower() else name
    return "" if name.lower() in ("?", "nan") else name
