"""Finding the columns that were filled in along with the labels, such as who labelled a row and how long it took.

They tell labelled rows from the others, and nothing else, so they push the two apart in every distance.
"""

import numpy as np

_SAMPLE_CELLS = 1 << 20
_EVIDENCE = 5  # rows
_STRAY = 0.1  # of the open rows: an annotator may have looked at a few, and given up


class Bookkeeping:
    def __init__(self, columns: int) -> None:
        self._labelled = np.empty((0, columns))  # the first such rows
        self._labelled_rows = self._open_rows = 0
        self._filled = np.zeros(columns, np.int64)  # this and the range are of the rows without a label
        self._low, self._high = np.full(columns, np.inf), np.full(columns, -np.inf)

    def add(self, values: np.ndarray, labelled: np.ndarray) -> None:
        room = max(_SAMPLE_CELLS // values.shape[1], 16) - len(self._labelled)
        if room and labelled.any():
            self._labelled = np.vstack([self._labelled, values[np.flatnonzero(labelled)[:room]]])
        self._labelled_rows += int(labelled.sum())
        self._open_rows += int((~labelled).sum())
        self._filled += int((~labelled).sum())
        gappy = np.flatnonzero(np.isnan(values.sum(0)))
        self._filled[gappy] -= np.isnan(values.take(gappy, 1)[~labelled]).sum(0)
        steady = np.flatnonzero(~(self._low < self._high))  # once a column has varied, its range is of no interest
        if (others := values.take(steady, 1)[~labelled]).size:
            self._low[steady] = np.fmin(self._low[steady], np.fmin.reduce(others))
            self._high[steady] = np.fmax(self._high[steady], np.fmax.reduce(others))

    def found(self) -> np.ndarray:
        """Whether each column is blank, or has one placeholder such as 0, wherever the label is unknown."""
        if not len(self._labelled):
            return np.zeros(len(self._filled), bool)
        filled = ~np.isnan(self._labelled)
        share = filled.mean(0)
        expected = share * self._open_rows
        strays = np.minimum(_STRAY * expected, share * self._labelled_rows / 2)
        blank = (expected >= _EVIDENCE) & (self._filled <= strays)
        other_share = (filled & (self._labelled != self._low)).mean(0)
        constant = (self._low == self._high) & (self._filled == self._open_rows)
        return np.asarray(blank | (constant & (other_share >= 0.8) & (self._open_rows >= 4 * _EVIDENCE)))
