"""Telling ids and row numbers from measurements. They say nothing about new rows, and in sorted data they leak."""

import re

import numpy as np

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|row_?id|__index_level_\d+__)|.*[a-z]I[dD]")
_RECORDS = (
    "row line record entry item case sample subject patient customer client member employee student user account order "
    "invoice ticket receipt transaction policy claim serial sequence seq reference ref file phone card id obs run test"
)
_COUNTER_NAME = re.compile(
    rf"(.*[\W_])?(idx|row|n[or]\.?|key|serial)|#|(unnamed: |column )\d+|"
    rf"((.*[\W_])?({'|'.join(_RECORDS.split())})[\W_]?)?(index|num|number)",
    re.I,
)
# A sweep over one of these has whole numbers that never repeat, too.
_QUANTITIES = (
    "reynolds rayleigh prandtl mach peclet nusselt grashof froude weber knudsen schmidt stokes strouhal "
    "atomic mass wave age year day hour minute second time temperature "
    "pressure speed velocity rpm frequency wavelength angle length width height depth distance altitude size area "
    "volume weight dose price cost amount income salary score count load power energy voltage duration"
)
_QUANTITY_NAME = re.compile(rf"(.*[\W_])?({'|'.join(_QUANTITIES.split())})s?([\W_].*|number)?|re|[xyzt]", re.I)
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

    def has_enough(self) -> bool:
        return len(self._sample) == _SAMPLE_ROWS

    def counts_rows(self) -> bool:
        rows, repeats = len(self._sample), self._repeats()
        if rows < 2 or _QUANTITY_NAME.fullmatch(self._name) or repeats > _REPEATS * rows:
            return False
        high = np.nanmax(self._sample)
        span = high - np.nanmin(self._sample) + 1
        by_chance = rows**2 / (2 * span)  # the repeats that measurements this close together would have
        crowded = (rows >= 8 and span == rows - repeats) or by_chance > 10 + 5 * repeats
        return bool(_COUNTER_NAME.fullmatch(self._name) or (crowded and high < _TIMESTAMPS))

    def _repeats(self) -> int:
        return len(self._sample) - len(np.unique(self._sample))
