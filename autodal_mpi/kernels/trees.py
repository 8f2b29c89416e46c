"""Votes of decision trees on byte-coded features, for hundreds of rows at each visit to a node."""

import numpy as np

from autodal_mpi.kernels.compiling import kernel
from autodal_mpi.kernels.simd import at_most, count_bits

WORDS = 8
BLOCK = 64 * WORDS
WALKERS = 8  # rows that descend a tree side by side, so that their reads overlap


@kernel
def count_votes(nodes: np.ndarray, roots: np.ndarray, codes: np.ndarray, votes: np.ndarray) -> None:
    """Add one vote per tree to `votes`, classes x rows. `codes` is features x rows, padded to a multiple of BLOCK.

    A node is (feature, threshold, distance to the right child), or (class, 0, 0) for a leaf; the left child comes
    next. The rows at a node are a bit mask, and a branch that no row takes is left out.
    """
    masks = np.empty((len(nodes) // 2 + 2, WORDS), np.uint64)
    waiting = np.empty(len(masks), np.uint64)
    one, none = np.uint64(1), np.uint64(0)
    rows = codes.shape[1]
    for first in range(0, rows, BLOCK):
        for root in roots:
            top, waiting[1] = one, root
            for word in range(WORDS):
                masks[1, word] = ~none
            while top:
                node = waiting[top]
                column, threshold, right = nodes[node, 0], np.uint8(nodes[node, 1]), np.uint64(nodes[node, 2])
                if right == none:
                    for word in range(WORDS):
                        count_bits(votes, column * rows + first + 64 * word, masks[top, word])
                    top -= one
                    continue
                any_left = any_right = none
                for word in range(WORDS):
                    here = masks[top, word]
                    left = here & at_most(codes, column * rows + first + 64 * word, threshold)
                    masks[top, word], masks[top + one, word] = here ^ left, left
                    any_left |= left
                    any_right |= here ^ left
                if any_left == none:
                    waiting[top] = node + right
                elif any_right == none:
                    waiting[top] = node + one
                    for word in range(WORDS):
                        masks[top, word] = masks[top + one, word]
                else:
                    waiting[top], waiting[top + one] = node + right, node + one
                    top += one


@kernel
def sum_leaves(nodes: np.ndarray, roots: np.ndarray, values: np.ndarray, codes: np.ndarray, sums: np.ndarray) -> None:
    """Add to each row's sum the value that its leaf in each tree names. A branch is arithmetic, never a guess."""
    places = np.empty(WALKERS, np.int64)
    for first in range(0, codes.shape[1], WALKERS):
        for root in roots:
            places[:] = root
            moved = True
            while moved:
                moved = False
                for walker in range(WALKERS):
                    at = np.uint64(places[walker])
                    right = nodes[at, 2]
                    inner = right != 0
                    goes_right = codes[np.uint64(nodes[at, 0] * inner), np.uint64(first + walker)] > nodes[at, 1]
                    places[walker] += inner * (1 + goes_right * (right - 1))
                    moved |= inner
            for walker in range(WALKERS):
                sums[first + walker] += values[nodes[places[walker], 0]]
