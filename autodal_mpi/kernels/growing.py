"""Growing decision trees on byte-coded features. Those of scikit-learn take ten times as long on so few rows."""

from typing import Any

import numpy as np

from autodal_mpi.kernels.compiling import kernel
from autodal_mpi.kernels.simd import inlined, lowest_bit

CODES = 256


@inlined
def _random(state: np.ndarray, below: int) -> int:
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(33)) % below  # type: ignore[return-value]


@kernel
def grow_tree(
    codes: np.ndarray,
    outputs: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    tried: int,
    random_cuts: bool,
    seed: int,
    importances: np.ndarray,
) -> np.ndarray:
    """The nodes of a full tree on `rows`, as `count_votes` reads them, except that a leaf names one of its rows.

    `codes` is features x rows. A row's target is zero but for `values` at `outputs`: 1 at its class, or its number
    at 0. A split is the one that lowers the squared error most, among `tried` features that vary in the node; with
    `random_cuts`, each feature offers one cut. That fall is added to `importances`, and `rows` is reordered.
    """
    state = np.full(1, seed, np.uint64)
    features = np.arange(len(codes))
    nodes = np.zeros((2 * len(rows), 3), np.int32)
    waiting = np.empty((len(rows) + 1, 3), np.int64)  # first row, end, and the parent if it is a right child
    total, left = np.zeros(outputs.max() + 1), np.zeros(outputs.max() + 1)
    heads, following, used = np.full(CODES, -1, np.int32), np.empty(len(rows), np.int32), np.zeros(4, np.uint64)
    waiting[0, 0], waiting[0, 1], waiting[0, 2] = 0, len(rows), -1
    top, size = 1, 0
    while top:
        top -= 1
        first, end, parent = waiting[top, 0], waiting[top, 1], waiting[top, 2]
        if parent >= 0:
            nodes[parent, 2] = size - parent
        squares, pure, typical = 0.0, True, rows[first]
        for at in range(first, end):
            row = rows[at]
            squares += values[row] * (2 * total[outputs[row]] + values[row])
            total[outputs[row]] += values[row]
            pure &= outputs[row] == outputs[typical] and values[row] == values[typical]
            if total[outputs[row]] > total[outputs[typical]]:
                typical = row
        best, best_feature, best_cut, varied = -1.0, -1, 0, 0
        for drawn in range(0 if pure else len(features)):
            other = drawn + _random(state, len(features) - drawn)
            feature, features[other] = features[other], features[drawn]
            features[drawn] = feature
            low, high = CODES, 0
            for at in range(first, end):
                code: Any = np.int64(codes[feature, rows[at]])
                following[at], heads[code] = heads[code], at
                used[code >> 6] |= np.uint64(1) << np.uint64(code & 63)
                low, high = min(low, code), max(high, code)
            only = low + _random(state, high - low) if random_cuts and high > low else -1
            left_squares, right_squares, count, before = 0.0, squares, 0, low
            for word in range(4):
                while used[word]:
                    code = 64 * word + np.int64(lowest_bit(used[word]))
                    used[word] &= used[word] - np.uint64(1)
                    if count and (only < 0 or before <= only < code):
                        fit = left_squares / count + right_squares / (end - first - count)
                        if fit > best:
                            best, best_feature, best_cut = fit, feature, (before + code) // 2 if only < 0 else only
                    at, heads[code], before = heads[code], -1, code
                    while at >= 0:
                        output, value = outputs[rows[at]], values[rows[at]]
                        left_squares += value * (2 * left[output] + value)
                        right_squares -= value * (2 * (total[output] - left[output]) - value)
                        left[output] += value
                        count, at = count + 1, following[at]
            for at in range(first, end):
                left[outputs[rows[at]]] = 0
            varied += high > low
            if varied == tried:
                break
        for at in range(first, end):
            total[outputs[rows[at]]] = 0
        nodes[size, 0] = typical
        if best_feature >= 0:
            nodes[size, 0], nodes[size, 1] = best_feature, best_cut
            importances[best_feature] += best - squares / (end - first)
            middle = first
            for at in range(first, end):
                if codes[best_feature, rows[at]] <= best_cut:
                    rows[at], rows[middle] = rows[middle], rows[at]
                    middle += 1
            waiting[top, 0], waiting[top, 1], waiting[top, 2] = middle, end, size
            waiting[top + 1, 0], waiting[top + 1, 1], waiting[top + 1, 2] = first, middle, -1
            top += 2
        size += 1
    return nodes[:size]
