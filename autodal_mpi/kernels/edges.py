"""From neighbour lists to the normalised symmetric graph, and walks over it."""

import numpy as np
from numba.extending import register_jitable

from autodal_mpi.kernels.compiling import kernel


@register_jitable
def _entry(weight: float, scale: float, other_scale: float) -> float:
    """Of S. The order of the product keeps it finite, and the same from both ends."""
    value = weight * max(scale, other_scale) * min(scale, other_scale)
    return value * (value > 1e-20)  # smaller ones would make slow denormal products


@kernel
def symmetric_graph(nearest: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """CSR arrays of S = D^-1/2 W D^-1/2, and the degrees.

    Row i points to nearest[i, :k] with weights[i], k being the width of weights; a weight of 0 is no edge.
    W is the sum of that matrix and its transpose. Rows are padded to an even length with a zero on the diagonal.
    """
    rows, k = weights.shape
    merged = np.empty((rows, k))  # negative where the other end lists this edge too
    starts = np.zeros(rows + 1, np.int64)
    degrees = np.zeros(rows)
    for i in range(rows):
        for slot in range(k):
            j, weight = np.uint64(nearest[i, slot]), weights[i, slot]
            back = 0.0
            if weight > 0:
                place = 0
                for other in range(k):
                    place += (other + 1) * (nearest[j, other] == i)
                back = weights[j, place - 1] if place else back
                weight += back
                starts[i + 1] += 1
                degrees[i] += weight
                starts[j + np.uint64(1)] += back == 0
                degrees[j] += weight * (back == 0)
            merged[i, slot] = -weight if back > 0 else weight
    scale = np.zeros(rows)
    ends = np.empty(rows, np.int64)
    for i in range(rows):
        ends[i] = starts[i]
        starts[i + 1] += starts[i] + (starts[i + 1] & 1)
        if degrees[i] > 0:
            scale[i] = degrees[i] ** -0.5
    columns = np.empty(starts[rows], np.uint32)
    values = np.zeros(starts[rows], np.float32)
    for i in range(rows):
        for slot in range(k):
            j, weight = np.uint64(nearest[i, slot]), merged[i, slot]
            if weight != 0:
                value = _entry(abs(weight), scale[i], scale[j])
                columns[ends[i]], values[ends[i]] = j, value
                ends[i] += 1
                if weight > 0:
                    columns[ends[j]], values[ends[j]] = i, value
                    ends[j] += 1
    for i in range(rows):
        if ends[i] < starts[i + 1]:
            columns[ends[i]] = i
    return starts, columns, values, degrees


@kernel
def with_new_rows(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    degrees: np.ndarray,
    nearest: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """What `symmetric_graph` returned, and further rows that point to any rows. An entry may then come twice."""
    old, (added, k) = len(degrees), weights.shape
    rows = old + added
    new_starts, new_degrees = np.zeros(rows + 1, np.int64), np.zeros(rows)
    for i in range(old):
        new_starts[i + 1], new_degrees[i] = starts[i + 1] - starts[i], degrees[i]
    for i in range(added):
        for slot in range(k):
            for end in (old + i, np.int64(nearest[i, slot])):
                new_starts[end + 1] += weights[i, slot] > 0
                new_degrees[end] += weights[i, slot]
    shrink, ends = np.ones(old, np.float32), np.empty(rows, np.int64)
    for i in range(rows):
        ends[i] = new_starts[i]
        new_starts[i + 1] += new_starts[i] + (new_starts[i + 1] & 1)
        if i < old and new_degrees[i] > degrees[i]:
            shrink[i] = np.sqrt(degrees[i] / new_degrees[i])
    new_columns, new_values = np.empty(new_starts[rows], np.uint32), np.empty(new_starts[rows], np.float32)
    for i in range(old):
        at = np.uint64(ends[i])
        for e in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            new_columns[at], new_values[at] = columns[e], values[e] * (shrink[i] * shrink[columns[e]])
            at += np.uint64(1)
        ends[i] = at
    for i in range(old, rows):
        for slot in range(k):
            j, weight = np.int64(nearest[i - old, slot]), weights[i - old, slot]
            if weight > 0:
                value = _entry(weight, new_degrees[i] ** -0.5, new_degrees[j] ** -0.5)
                for end, other in ((i, j), (j, i)):
                    new_columns[ends[end]], new_values[ends[end]] = other, value
                    ends[end] += 1
    for i in range(rows):
        if ends[i] < new_starts[i + 1]:
            new_columns[ends[i]], new_values[ends[i]] = i, 0
    return new_starts, new_columns, new_values, new_degrees


@kernel
def edges_below(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, ranks: np.ndarray, limit: int, factor: float
) -> tuple[np.ndarray, ...]:
    """CSR arrays of the entries whose rank is below the limit, times `factor`. Rows are padded with -inf."""
    rows, end = len(starts) - 1, np.uint64(0)
    kept_starts = np.zeros(rows + 1, np.int64)
    kept_columns, kept = np.empty(len(columns) + rows, np.uint32), np.empty(len(columns) + rows)
    for i in range(rows):
        for e in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            kept_columns[end], kept[end] = columns[e], values[e] * factor
            end += np.uint64(ranks[e] < limit)
        kept_columns[end], kept[end] = i, -np.inf
        end += end & np.uint64(1)
        kept_starts[i + 1] = end
    return kept_starts, kept_columns[:end], kept[:end]


@kernel
def normalised(starts: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The entries of S and the degrees, for a symmetric W whose rows have even lengths."""
    rows = len(starts) - 1
    degrees, scale, values = np.zeros(rows), np.zeros(rows), np.empty(len(weights), np.float32)
    for i in range(rows):
        even = odd = 0.0
        for e in range(starts[i] >> 1, starts[i + 1] >> 1):
            even, odd = even + weights[np.uint64(2 * e)], odd + weights[np.uint64(2 * e + 1)]
        degrees[i] = even + odd
        if degrees[i] > 0:
            scale[i] = 1 / np.sqrt(degrees[i])
    for i in range(rows):
        own = scale[i]
        for e in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            values[e] = _entry(weights[e], own, scale[columns[e]])
    return values, degrees


@kernel
def hops_from(starts: np.ndarray, columns: np.ndarray, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Each row's number of edges from the nearest source, or -1 if no path leads there."""
    hops = np.full(len(starts) - 1, -1, np.int32)
    queue = np.empty(len(hops) + 1, np.uint32)
    head, tail = 0, len(sources)
    for i in range(tail):
        hops[sources[i]], queue[i] = 0, sources[i]
    while head < tail < len(hops):
        i = queue[head]
        head += 1
        for e in range(starts[i], starts[i + 1]):
            j = columns[np.uint64(e)]
            if hops[j] < 0 and values[np.uint64(e)] > 0:
                hops[j], queue[tail] = hops[i] + 1, j
                tail += 1
    return hops
