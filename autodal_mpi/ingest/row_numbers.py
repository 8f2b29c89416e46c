"""Telling ids and row numbers from measurements. They say nothing about new rows, and in sorted data they leak."""

import re

import numpy as np

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|row_?id|__index_level_\d+__)|.*[a-z]I[dD]")
_COUNTER_NAME = re.compile(r"(.*[\W_])?(index|idx|row|n[or]\.?|num|number|key|serial)|#|(unnamed: |column )\d+", re.I)
_SAMPLE_ROWS = 16_384
_REPEATS = 0.05  # a table may hold some rows twice
_TIMESTAMPS = 1e8  # whole numbers from here up may be seconds since 1970


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


class Suspect:
    """Watches the first rows of a column for whole numbers that hardly ever repeat."""

    def __init__(self, name: str) -> None:
        self._name, self._sample = name, np.empty(0)

    def add(self, values: np.ndarray) -> bool:
        """Whether the column is still under suspicion."""
        values = values[: _SAMPLE_ROWS - len(self._sample)]
        if (np.floor(values) < values).any():
            return False
        self._sample = np.append(self._sample, values)
        return not len(values) or self._repeats() <= _REPEATS * max(len(self._sample), 200)

    def counts_rows(self) -> bool:
        rows, repeats = len(self._sample), self._repeats()
        if rows < 2 or repeats > _REPEATS * rows:
            return False
        high = np.nanmax(self._sample)
        span = high - np.nanmin(self._sample) + 1
        by_chance = rows**2 / (2 * span)  # the repeats that measurements this close together would have
        crowded = (rows >= 8 and span == rows - repeats) or by_chance > 10 + 5 * repeats
        return bool(_COUNTER_NAME.fullmatch(self._name) or (crowded and high < _TIMESTAMPS))

    def never_repeats(self) -> bool:
        return len(self._sample) >= 20 and not self._repeats()

    def _repeats(self) -> int:
        return len(self._sample) - len(np.unique(self._sample))
