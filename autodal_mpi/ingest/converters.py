"""One column of a table: deciding what it holds, and turning its cells into numbers."""

import math
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa

from autodal_mpi.errors import InputError
from autodal_mpi.ingest import arrow, cells
from autodal_mpi.storage.schema import CATEGORY, DATE, KEPT, NUMBER, OTHER, UNUSED, Column
from autodal_mpi.storage.text import quoted

MOST_CATEGORIES = 64
_FREE_TEXT = 10_000  # different values
_SAMPLE = 2_000


def kind_of(counts: dict[str, int]) -> str | None:
    """What a column with these folded cells holds. Stray words do not make numbers text: they are errors."""
    present = {cell: count for cell, count in counts.items() if cell not in cells.NO_NUMBER}
    if not present:
        return None
    for kind, fits in ((NUMBER, cells.is_number), (DATE, cells.is_date)):
        fitting = [count for cell, count in present.items() if fits(cell)]
        if 2 * sum(fitting) >= sum(present.values()) or len(fitting) > max(4, len(present) / 2):
            return kind
    return NUMBER if sum(map(cells.has_unit, present)) > max(20, 0.9 * len(present)) else CATEGORY


class Converter:
    def __init__(self, column: Column, kind: str | None, chosen: bool, place: Callable[[int], str]) -> None:
        """`kind` is None until a cell shows it. A column that the user has `chosen` is never set aside."""
        self.column, self.kind, self.chosen, self._place = column, kind, chosen, place
        self.plain = True  # a parser could have read the last cells as numbers
        self._codes: dict[str, int] = {}
        self._first_rows: dict[str, int] = {}
        self._counts: Counter[str] = Counter()

    def convert(self, data: pa.Array, first_row: int, decimal: str | None) -> pa.Array:
        """Numbers, seconds, or a code for each category. A missing cell is null or NaN."""
        if self.kind in (None, NUMBER) and (numbers := _plain_numbers(data, decimal)) is not None:
            if self.kind or not np.isnan(arrow.matrix([numbers])).all():
                self.kind = NUMBER
            return numbers
        if self.kind == KEPT:
            return pa.nulls(len(data), pa.float32())
        data = arrow.as_strings(data)
        if self.kind == DATE:
            with suppress(pa.ArrowInvalid):
                return arrow.from_numbers(arrow.matrix([data.cast(pa.timestamp("us")).cast(pa.int64())])[:, 0] / 1e6)
        spellings, indices = arrow.distinct(data)
        counts = np.bincount(indices).tolist()
        if self.kind is None:
            sample: Counter[str] = Counter()
            for spelling, count in zip(spellings[:_SAMPLE], counts, strict=False):
                sample[cells.folded(spelling)] += count
            self.kind = kind_of(sample)
        if self.kind == NUMBER:
            values = [cells.number_in(spelling, decimal) for spelling in spellings]
            self.plain = all(map(cells.is_plain, spellings[:_SAMPLE]))
        elif self.kind == DATE:
            self.column.dates = self.column.dates or cells.date_order(spellings)
            values = [cells.seconds_in(spelling, self.column.dates) for spelling in spellings]
        else:
            rows = first_row + np.unique(indices, return_index=True)[1]
            values = list(map(self._code, spellings, counts, rows.tolist()))
        if None in values:
            index = values.index(None)
            raise self._stray(spellings[index], first_row + int(np.argmax(indices == index)), self.kind, decimal)
        return arrow.from_numbers(np.array(values, np.float32 if self.kind == CATEGORY else float)[indices])

    def finish(self) -> None:
        column = self.column
        if self.kind == CATEGORY:
            self._choose_categories()
        elif self.kind == KEPT:
            column.kind, column.note = KEPT, f"more than {_FREE_TEXT:,} different values"
        elif self.kind == DATE:
            column.kind = DATE

    def positions(self) -> np.ndarray:
        """For each code that `convert` gave, the position among the column's categories."""
        known = {category: position for position, category in enumerate(self.column.categories)}
        if self.column.categories == ("no", "yes"):
            known |= {spelling: known[answer] for spelling, answer in cells.YES_NO.items()}
        return np.array([*(known.get(cell, OTHER) for cell in self._codes), np.nan], np.float32)

    def unseen(self) -> list[str]:
        return [cell for cell, position in zip(self._codes, self.positions(), strict=False) if position == OTHER]

    def _code(self, spelling: str, count: int, row: int) -> float:
        cell = cells.folded(spelling)
        if cell in cells.MISSING or self.kind == KEPT:
            return math.nan
        cell = cells.whole_number(cell)
        self._counts[cell] += count
        self._first_rows.setdefault(cell, row)
        if len(self._counts) > _FREE_TEXT and not self.chosen:
            self.kind = KEPT
        return self._codes.setdefault(cell, len(self._codes))

    def _choose_categories(self) -> None:
        column, counts = self.column, self._counts
        if not self.chosen and (kind := kind_of(counts)) in (NUMBER, DATE):  # words came first, then numbers
            word = next(cell for cell in counts if kind_of({cell: 1}) == CATEGORY)
            raise self._stray(word, self._first_rows[word], kind, None)
        if counts and set(counts) <= set(cells.YES_NO):
            answers: Counter[str] = Counter()
            for cell, count in counts.items():
                answers[cells.YES_NO[cell]] += count
            counts = answers if len(answers) == 2 else counts
        common = sorted(counts, key=lambda cell: (-counts[cell], cell))[:MOST_CATEGORIES]
        if not self.chosen and (len(counts) > max(20, counts.total() / 2) or len(counts) == counts.total() >= 8):
            column.kind, column.note = KEPT, "text that differs in most rows"
        elif len(counts) == 1 and not column.missing:
            column.kind, column.note = UNUSED, "the same in every row"
        elif counts:
            column.kind, column.categories = CATEGORY, tuple(sorted(common))
            column.fill = float(column.categories.index(common[0]))
            if len(counts) > len(common):
                column.note = f"{len(counts) - len(common):,} rarer ones count as none of these"

    def _stray(self, cell: str, row: int, kind: str | None, decimal: str | None) -> InputError:
        name = quoted(self.column.name)
        problem = (
            f"is not a {kind}, and the column holds {kind}s. Correct the cell or leave it empty. "
            f"If the column holds categories, pass --text {name}; to carry it along unused, --keep {name}."
        )
        if kind == NUMBER and cells.is_number(cell):
            problem = f"does not have the file's decimal mark, {decimal!r}" if decimal else "has an unclear comma"
            problem += ". Use one mark throughout, and name it with --decimal . or --decimal ,"
        elif kind == DATE and any(cells.seconds_in(cell, order) is not None for order in ("dmy", "mdy")):
            problem = "could have the day or the month first. Use one order, and pass --dates dmy or --dates mdy."
        return InputError(f"{self._place(row)}, column {name}: {quoted(cell.strip())} {problem}")


def _plain_numbers(data: pa.Array, decimal: str | None) -> pa.Array | None:
    """The column as floats, if Arrow can make them."""
    if decimal == "," and not arrow.is_numeric(data):
        return None
    if data.type not in (pa.float64(), pa.float32()):
        try:
            data = data.cast(pa.float64(), safe=False)
        except pa.ArrowInvalid:
            return None
    return data
