"""The range of each column, gathered block by block, and what float32 needs in order to hold it."""

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.blocks import Placement
from autodal_mpi.storage.schema import Column
from autodal_mpi.storage.text import quoted

LARGEST = 1e30  # leaves float32 some room for sums
_EXACT = 2.0**24  # float32 holds every whole number up to here
_FAR = 1024  # a column this many times its own width from zero has lost ten of float32's 24 bits


class Ranges:
    def __init__(self, columns: int) -> None:
        self.rows = 0
        self.low, self.high = np.full(columns, np.inf), np.full(columns, -np.inf)
        self.missing = np.zeros(columns, np.int64)
        self._whole = np.ones(columns, bool)
        self._rounded = np.zeros(columns, bool)  # float32 changed a value, in a block that lay far from zero

    def add(self, values: np.ndarray, placement: Placement, names: list[str]) -> np.ndarray:
        """Take in a block, and return it in the smallest type that loses nothing the features need."""
        low, high = values.min(0).astype(float), values.max(0).astype(float)
        gaps = np.flatnonzero(np.isnan(low))
        if len(gaps):
            gappy = values.take(gaps, 1)
            self.missing[gaps] += np.isnan(gappy).sum(0)
            low[gaps], high[gaps] = np.fmin.reduce(gappy), np.fmax.reduce(gappy)
        if (np.fmax(-low, high) > LARGEST).any():
            row, column = np.argwhere(np.abs(values.astype(float)) > LARGEST)[0]
            where = f"{placement.places(placement.first_row + row)}, column {quoted(names[column])}"
            raise InputError(
                f"{where}: {values[row, column]} is infinite or past the limit of {LARGEST:g}. "
                "Put a number there, or leave the cell empty."
            )
        self.rows += len(values)
        self.low, self.high = np.fmin(self.low, low), np.fmax(self.high, high)
        for rows in (values[:8], values) if values.dtype.kind == "f" else ():  # a few rows rule out most columns
            candidates = rows if self._whole.all() else rows.compress(self._whole, 1)
            self._whole[self._whole] = ~(np.floor(candidates) < candidates).any(0)

        far = np.flatnonzero(_is_far(low, high))
        if len(far) and not np.can_cast(values.dtype, np.float32):
            distant = values.take(far, 1)
            rounded = far[(np.abs(distant.astype(np.float32) - distant.astype(float)) > 0).any(0)]
            self._rounded[rounded] = True
            if len(rounded):
                return values.astype(float, copy=False)
        return values.astype(np.float32 if len(gaps) else self.smallest_type(slice(None)), copy=False)

    def extend(self, other: "Ranges") -> None:
        self.rows, self.missing = self.rows + other.rows, self.missing + other.missing
        self.low, self.high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        self._whole, self._rounded = self._whole & other._whole, self._rounded | other._rounded

    def smallest_type(self, positions: list[int] | slice) -> np.dtype:
        """The type that holds these columns, as far as they have been seen."""
        low, high = self.low[positions].min(initial=0), self.high[positions].max(initial=0)
        for dtype in (np.uint8, np.int16) if self._whole[positions].all() else ():
            if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
                return np.dtype(dtype)
        return np.dtype(np.float32)

    def describe(self, position: int, column: Column) -> None:
        """Fill in a column of numbers. It keeps its origin, which cosine distance needs, unless float32 cannot."""
        low, high = self.low[position], self.high[position]
        if self._rounded[position] and low < high and _is_far(low, high):
            column.offset = float((low + high) / 2 if high - low < 2 else (low + high) // 2)


def _is_far(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """If this holds for a column, it holds for each of its blocks."""
    return np.maximum(low, -high) > np.minimum(_FAR * (high - low), _EXACT)
