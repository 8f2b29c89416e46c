"""A piecewise-linear function of each column."""

import numpy as np

from autodal_mpi.kernels.compiling import kernel
from autodal_mpi.kernels.simd import WIDE, larger, load, multiply_add, smaller, splat, store, subtract


@kernel
def apply_ramps(values: np.ndarray, ramps: np.ndarray) -> None:
    """Replace each x by the sum over r of slope * clip(x - start, low, high).

    `values` is rows x columns, with the columns a multiple of the vector's width. `ramps` is
    groups of columns x r x (start, low, high, slope) x width.
    """
    lanes, count = len(WIDE), ramps.shape[1]
    for row in range(len(values)):
        for group in range(len(ramps)):
            place = (row * len(ramps) + group) * lanes
            x, total = load(values, place, WIDE), splat(0, WIDE)
            for ramp in range(count):
                at = (group * count + ramp) * 4 * lanes
                rise = larger(subtract(x, load(ramps, at, WIDE)), load(ramps, at + lanes, WIDE))
                rise = smaller(rise, load(ramps, at + 2 * lanes, WIDE))
                total = multiply_add(rise, load(ramps, at + 3 * lanes, WIDE), total)
            store(values, place, total)
