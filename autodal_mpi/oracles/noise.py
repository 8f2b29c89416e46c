"""Wrong answers for simulations. Whether a row's answer is wrong never depends on when it is asked."""

from collections.abc import Sequence

import numpy as np

_STREAM = 0x7015E  # keeps the wrong answers independent of every other draw from the run's seed


def noisy_answer(seed: int, row: int, truth: str, classes: Sequence[str], rate: float) -> str:
    """With probability `rate`, a uniformly random other class than `truth`. `classes` are all the names, sorted."""
    if rate == 0 or len(classes) < 2:
        return truth
    random = np.random.default_rng([seed, _STREAM, row])
    if random.random() >= rate:
        return truth
    return classes[(classes.index(truth) + int(random.integers(1, len(classes)))) % len(classes)]


def noisy_row(seed: int, row: int, rows: int, rate: float) -> int:
    """With probability `rate`, a uniformly random other row than `row`."""
    if rate == 0 or rows < 2:
        return row
    random = np.random.default_rng([seed, _STREAM, row])
    return row if random.random() >= rate else (row + int(random.integers(1, rows))) % rows
