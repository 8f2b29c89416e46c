"""Greedy weighted cover."""

import numpy as np

from autodal_mpi.kernels.compiling import kernel
from autodal_mpi.kernels.simd import WIDE, larger, load, multiply_add, splat, store, subtract


@kernel
def greedy_cover(similarity: np.ndarray, weights: np.ndarray, cover: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """Pick `count` distinct rows x, each maximising the sum of weights * max(0, similarity[x] - cover).

    Returns them and their gains. `cover` rises with each pick. Rows are padded to the vector's width.
    A gain can only fall, so one is computed again only when it is the largest on record.
    """
    rows, lanes = len(similarity), len(WIDE)
    gains = np.full(rows, np.inf, np.float32)
    counted_at = np.full(rows, -1, np.int32)
    picks, pick_gains = np.empty(count, np.int64), np.empty(count, np.float32)
    partial = np.empty(lanes, np.float32)
    zero = splat(0, WIDE)
    unseen = pick = 0
    while pick < count:
        x = unseen if unseen < rows else 0
        if unseen < rows:
            unseen += 1
        else:
            top = gains[0]
            for other in range(rows):
                if gains[other] > top:
                    x, top = other, gains[other]
        start = x * len(cover)
        if counted_at[x] == pick:
            picks[pick], pick_gains[pick], gains[x] = x, gains[x], -1
            pick += 1
            for j in range(0, len(cover), lanes):
                store(cover, j, larger(load(cover, j, WIDE), load(similarity, start + j, WIDE)))
            continue
        total = zero
        for j in range(0, len(cover), lanes):
            rise = larger(subtract(load(similarity, start + j, WIDE), load(cover, j, WIDE)), zero)
            total = multiply_add(rise, load(weights, j, WIDE), total)
        store(partial, 0, total)
        gains[x], counted_at[x] = 0, pick
        for lane in range(lanes):
            gains[x] += partial[lane]
    return picks, pick_gains
