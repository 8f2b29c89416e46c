"""Finding a row of totals at the top or the foot of a table, by its words or by its sums."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from autodal_mpi.ingest import arrow, cells

_TOTAL = re.compile(
    r"(grand |sub-? ?|overall )?(totals?|totale|totaal|totalt|summe|summa|gesamt\w*|итого|合计|合計)"
    r"( ?\(.*\)| (all|general|général|of|for)\b.*| \d+ \w+)?"
)
_STATISTIC = re.compile(r"sum|average|avg|mean|median|all|overall")  # these may also be categories
_FOOT_ROWS = 4  # totals may be followed by means or a footnote
_FEWEST_ROWS = 4


class Totals:
    """Watches one file."""

    def __init__(self, columns: int) -> None:
        self._sums, self._rows = np.zeros(columns), 0
        self._first: np.ndarray | None = None
        self._last = np.empty((0, columns))

    def add(self, values: np.ndarray) -> None:
        self._sums, self._rows = self._sums + sums_of(values), self._rows + len(values)
        self._first = values[0].copy() if self._first is None else self._first
        self._last = np.vstack([self._last, values[-64:]])[-64:]

    def skip(self, sums: np.ndarray, rows: int) -> None:
        """Count rows from the middle of the file."""
        self._sums, self._rows, self._last = self._sums + sums, self._rows + rows, self._last[:0]

    def summing_row(self, numbers: list[int]) -> int | None:
        """The row, counted from the file's first, that is the sum of the others in most of the columns `numbers`."""
        if self._first is None or self._rows <= _FEWEST_ROWS:
            return None
        last, sums = self._last[:, numbers], self._sums[numbers]
        for back in range(1, min(_FOOT_ROWS, len(last), self._rows - _FEWEST_ROWS) + 1):
            if _is_sum(last[-back], sums - np.nansum(last[-back:], 0), last[:-back]):
                return self._rows - back
        first = self._first[numbers]
        return 0 if _is_sum(first, sums - first, last[1:]) else None


def sums_of(values: np.ndarray) -> np.ndarray:
    sums: np.ndarray = values.sum(0, dtype=float)
    gaps = np.flatnonzero(np.isnan(sums))
    sums[gaps] = np.nansum(values.take(gaps, 1), 0, dtype=float)
    return sums


def _is_sum(row: np.ndarray, sums: np.ndarray, others: np.ndarray) -> bool:
    """Small whole numbers often add up by chance, so a sum must stand out from its terms, or fit in many digits."""
    error, size = np.abs(row - sums), np.abs(row)
    stands_out = size > 2 * np.fmax.reduce(np.abs(others), initial=0)
    exact = (row != np.round(row, 2)) & (error <= 1e-7 * size)
    fits = (np.count_nonzero(np.nan_to_num(others), axis=0) > min(2, len(others) - 1)) & (
        exact | (stands_out & (error <= 1e-4 * size))
    )
    return bool(fits.any() and 2 * fits.sum() >= np.count_nonzero(~np.isnan(row)))


def titled_row(texts: Mapping[str, pa.Array], label: str | None, top: bool) -> tuple[int, str, str] | None:
    """The position, column and cell of a word that marks totals, in the first row of a block or in its last rows."""
    for order, (name, column) in enumerate(texts.items()):
        rows = range(1) if top else range(max(len(column) - _FOOT_ROWS, 0), len(column))
        for row, cell in zip(rows, column[rows.start : rows.stop].to_pylist(), strict=True):
            word = cells.folded(cell).rstrip(":. ")
            plainly = bool(_TOTAL.fullmatch(word))
            if not (plainly or (_STATISTIC.fullmatch(word) and not top and order < 2 and name != label)):
                continue
            # A labelled row may be an example, such as the firm Total, unless the word itself is its label.
            example = label not in (None, name) and _has_common_label(texts[str(label)], row)
            if not example and (plainly or len(column) > 2 * _FOOT_ROWS) and column.to_pylist().count(cell) == 1:
                return row, name, cell
    return None


def _has_common_label(labels: pa.Array, row: int) -> bool:
    spellings, indices = arrow.distinct(labels)
    return bool(spellings[indices[row]].strip(" ?-") and np.count_nonzero(indices == indices[row]) > 1)
