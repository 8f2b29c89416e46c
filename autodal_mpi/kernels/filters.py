"""Local filters of signals and images, pooled into cells."""

import numpy as np

from autodal_mpi.kernels.compiling import kernel
from autodal_mpi.kernels.simd import WIDE, larger, load, multiply_add, splat, store

PLACES_AT_ONCE = 4  # their running sums hide the latency of the multiply-add
DIRECTIONS = 8


@kernel
def pool_responses(
    rows: np.ndarray,
    places: np.ndarray,
    taps: np.ndarray,
    filters: np.ndarray,
    cell_starts: np.ndarray,
    cell_places: np.ndarray,
    cell_weights: np.ndarray,
    strongest: bool,
    pooled: np.ndarray,
) -> None:
    """Fill `pooled`, rows x groups x cells x lanes, with the weighted sum, or the `strongest`, of positive responses.

    A filter's response at a place is the sum over t of filters[group, t, lane] * row[place + taps[t]]. The cells
    are a CSR matrix over the places, whose number is a multiple of PLACES_AT_ONCE.
    """
    lanes, zero, at = len(WIDE), splat(0, WIDE), 0
    responses = np.empty(len(places) * lanes, np.float32)
    for row in rows:
        for group in range(len(filters)):
            for first in range(0, len(places), PLACES_AT_ONCE):
                a = b = c = d = zero
                p, q, r, s = places[first], places[first + 1], places[first + 2], places[first + 3]
                for t in range(len(taps)):
                    weights, tap = load(filters, (group * len(taps) + t) * lanes, WIDE), taps[t]
                    a = multiply_add(splat(row[p + tap], WIDE), weights, a)
                    b = multiply_add(splat(row[q + tap], WIDE), weights, b)
                    c = multiply_add(splat(row[r + tap], WIDE), weights, c)
                    d = multiply_add(splat(row[s + tap], WIDE), weights, d)
                for offset, response in enumerate((a, b, c, d)):
                    store(responses, (first + offset) * lanes, larger(response, zero))
            for cell in range(len(cell_starts) - 1):
                total = zero
                for member in range(cell_starts[cell], cell_starts[cell + 1]):
                    response = load(responses, cell_places[member] * lanes, WIDE)
                    weight = splat(cell_weights[member], WIDE)
                    if strongest:
                        total = larger(total, multiply_add(weight, response, zero))
                    else:
                        total = multiply_add(weight, response, total)
                store(pooled, at, total)
                at += lanes


@kernel
def gradient_directions(images: np.ndarray, strengths: np.ndarray) -> None:
    """Split each pixel's gradient between the two nearest of 8 directions: images x y x direction x x, from zeros."""
    count, height, width = images.shape
    for i in range(count):
        for y in range(height):
            for x in range(width):
                across = images[i, y, min(x + 1, width - 1)] - images[i, y, max(x - 1, 0)]
                down = images[i, min(y + 1, height - 1), x] - images[i, max(y - 1, 0), x]
                axis = (across < 0) if abs(across) > abs(down) else 2 + (down < 0)
                strengths[i, y, axis, x] = abs(abs(across) - abs(down))
                strengths[i, y, 4 + 2 * (across < 0) + (down < 0), x] = 2**0.5 * min(abs(across), abs(down))
