"""Preconditioned conjugate gradients on a block of right-hand sides, one per vector lane."""

import numpy as np

from autodal_mpi.kernels.compiling import kernel
from autodal_mpi.kernels.simd import add, below, load, multiply, multiply_add, ratio, splat, store, subtract


@kernel
def conjugate_gradients(
    starts: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    kind: np.ndarray,
    diagonals: np.ndarray,
    work: np.ndarray,
    tolerance: float,
    most_iterations: int,
    width: tuple[int, ...],
) -> bool:
    """Solve (D - S) x = b in every lane, and return whether all have converged.

    S is the CSR matrix, and row i of D is diagonals[0, kind[i]], which may differ between lanes;
    diagonals[1] holds the reciprocals. work is 4 x rows x lanes: b goes in as work[1], and x comes out as
    work[0], which must start as zeros.
    """
    rows, lanes = len(kind), len(width)
    x, r, p, q = 0, rows * lanes, 2 * rows * lanes, 3 * rows * lanes
    inverse = diagonals.shape[1] * lanes
    zero = splat(0, width)
    size = zero
    for i in range(rows):
        residual = load(work, r + i * lanes, width)
        scaled = multiply(residual, load(diagonals, inverse + kind[i] * lanes, width))
        store(work, p + i * lanes, scaled)
        size = multiply_add(residual, scaled, size)
    goal = multiply(size, splat(tolerance * tolerance, width))
    for _ in range(most_iterations):
        if below(goal, size) == 0:
            return True
        curvature = zero
        for i in range(rows):
            # Two sums hide the latency of the multiply-add; rows hold an even number of entries.
            even = odd = zero
            for e in range(starts[i] >> 1, starts[i + 1] >> 1):
                a, b = np.uint64(2 * e), np.uint64(2 * e + 1)
                even = multiply_add(splat(weights[a], width), load(work, p + columns[a] * lanes, width), even)
                odd = multiply_add(splat(weights[b], width), load(work, p + columns[b] * lanes, width), odd)
            direction = load(work, p + i * lanes, width)
            product = subtract(multiply(load(diagonals, kind[i] * lanes, width), direction), add(even, odd))
            store(work, q + i * lanes, product)
            curvature = multiply_add(direction, product, curvature)
        # A lane that has converged goes on only until its residual is too small to square.
        step = ratio(size, curvature)
        back = subtract(zero, step)
        new_size = zero
        for i in range(rows):
            residual = multiply_add(back, load(work, q + i * lanes, width), load(work, r + i * lanes, width))
            store(work, r + i * lanes, residual)
            scaled = multiply(residual, load(diagonals, inverse + kind[i] * lanes, width))
            new_size = multiply_add(residual, scaled, new_size)
        carry = ratio(new_size, size)
        size = new_size
        for i in range(rows):
            direction = load(work, p + i * lanes, width)
            store(work, x + i * lanes, multiply_add(step, direction, load(work, x + i * lanes, width)))
            scaled = multiply(load(work, r + i * lanes, width), load(diagonals, inverse + kind[i] * lanes, width))
            store(work, p + i * lanes, multiply_add(carry, direction, scaled))
    return below(goal, size) == 0
