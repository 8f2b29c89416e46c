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
        # A column that varies, and is filled in more open rows than there could be strays, is cleared for good.
        watched = np.flatnonzero((self._low >= self._high) | (self._filled <= _STRAY * self._open_rows))
        others = values.take(watched, 1)[~labelled]
        self._filled[np.setdiff1d(np.arange(values.shape[1]), watched)] += len(others)
        if others.size:
            self._filled[watched] += (~np.isnan(others)).sum(0)
            self._low[watched] = np.fmin(self._low[watched], np.fmin.reduce(others))
            self._high[watched] = np.fmax(self._high[watched], np.fmax.reduce(others))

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
