"""Finding the columns that were filled in along with the labels, such as who labelled a row and how long it took.

They tell labelled rows from the others, and nothing else, so they push the two apart in every distance.
"""

import numpy as np

_SAMPLE_ROWS = 32
_EVIDENCE = 5  # rows
_STRAY = 0.1  # of the open rows: an annotator may have looked at a few, and given up


class Bookkeeping:
    def __init__(self, columns: int) -> None:
        self._rows = np.zeros(2, np.int64)  # open, and labelled
        self._filled = np.zeros((2, columns), np.int64)
        self._low, self._high = np.full(columns, np.inf), np.full(columns, -np.inf)  # enough to tell if open rows vary
        self._sample = np.empty((0, columns))  # the first labelled rows

    def add(self, values: np.ndarray, labelled: np.ndarray) -> None:
        gappy = np.flatnonzero(np.isnan(values.sum(0)))
        gaps = np.isnan(values.take(gappy, 1))
        for side, rows in enumerate((~labelled, labelled)):
            self._rows[side] += rows.sum()
            self._filled[side] += rows.sum()
            self._filled[side, gappy] -= gaps[rows].sum(0)
        self._sample = np.vstack([self._sample, values[np.flatnonzero(labelled)[:_SAMPLE_ROWS]]])[:_SAMPLE_ROWS]
        others = np.flatnonzero(~labelled)
        for rows in (others[:_SAMPLE_ROWS], others) if len(others) else ():  # a few rows rule out most columns
            steady = np.flatnonzero(~(self._low < self._high))
            cells = values[np.ix_(rows, steady)]
            self._low[steady] = np.fmin(self._low[steady], np.fmin.reduce(cells))
            self._high[steady] = np.fmax(self._high[steady], np.fmax.reduce(cells))

    def extend(self, later: "Bookkeeping") -> None:
        self._rows, self._filled = self._rows + later._rows, self._filled + later._filled
        self._low, self._high = np.fmin(self._low, later._low), np.fmax(self._high, later._high)
        self._sample = np.vstack([self._sample, later._sample])[:_SAMPLE_ROWS]

    def found(self) -> np.ndarray:
        """Whether each column is blank, or has one placeholder such as 0, wherever the label is unknown."""
        (open_rows, labelled_rows), (in_open, in_labelled) = self._rows, self._filled
        if not labelled_rows:
            return np.zeros(len(in_open), bool)
        expected = in_labelled / labelled_rows * open_rows
        blank = (expected >= _EVIDENCE) & (in_open <= np.minimum(_STRAY * expected, in_labelled / 2))
        constant = (self._low == self._high) & (in_open == open_rows) & (open_rows >= 4 * _EVIDENCE)
        differing = (~np.isnan(self._sample) & (self._sample != self._low)).mean(0)
        return np.asarray(blank | (constant & (differing >= 0.8)))
