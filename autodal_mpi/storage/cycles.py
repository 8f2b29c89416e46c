"""The cycles of a date or time, as points on circles, so that 23:59 lies next to 00:01."""

from collections.abc import Sequence

import numpy as np

DAY = 86_400
TIME_OF_DAY, DAY_OF_WEEK, DAY_OF_YEAR = "time of day", "day of week", "day of year"
_YEAR = 365.2425  # days; the calendar never strays two days from this mean


def phases(clock: np.ndarray) -> dict[str, np.ndarray]:
    """How far round each cycle the moments are, from 0 to 1. `clock` is seconds since 1970 on the local clock."""
    days = np.floor(clock / DAY)
    return {TIME_OF_DAY: clock / DAY - days, DAY_OF_WEEK: (days + 3) % 7 / 7, DAY_OF_YEAR: days % _YEAR / _YEAR}


def on_circles(clock: np.ndarray, cycles: Sequence[str]) -> np.ndarray:
    """The sine and cosine of each cycle. A missing moment is at the centre."""
    turns = phases(clock)
    return np.nan_to_num(np.column_stack([f(2 * np.pi * turns[name]) for name in cycles for f in (np.sin, np.cos)]))
