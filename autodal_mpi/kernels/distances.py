"""Squared distances between points and tiles, fused with what uses them so that no matrix of them is stored.

A tile holds TILE points column by column, and columns past those of `points` are ignored. Differences are squared
directly: the usual dot-product form loses near neighbours to cancellation in float32.
"""

from typing import Any

import numpy as np

from autodal_mpi.kernels.compiling import kernel
from autodal_mpi.kernels.simd import (
    WIDE,
    add,
    below,
    divide,
    inlined,
    larger,
    load,
    lowest_bit,
    moved_up,
    multiply,
    multiply_add,
    splat,
    store,
    subtract,
    where_below,
)

HALF = len(WIDE)
TILE = 2 * HALF
FEW_NEIGHBOURS = 3  # one insertion into so short a list rules out most other points of its tile
GROUP = 4  # points that meet a tile at once: eight running sums fill the CPU's pipelines


@inlined
def _squares(value: float, left: Any, right: Any, left_sum: Any, right_sum: Any) -> tuple[Any, Any]:
    a, b = subtract(left, splat(value, WIDE)), subtract(right, splat(value, WIDE))
    return multiply_add(a, a, left_sum), multiply_add(b, b, right_sum)


@inlined
def _group_to_tile(points: np.ndarray, a: int, b: int, c: int, d: int, tiles: np.ndarray, tile: int) -> Any:
    a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(0, WIDE)
    for column in range(points.shape[1]):
        at = (tile * tiles.shape[1] + column) * TILE
        left, right = load(tiles, at, WIDE), load(tiles, at + HALF, WIDE)
        a0, a1 = _squares(points[np.uint64(a), column], left, right, a0, a1)
        b0, b1 = _squares(points[np.uint64(b), column], left, right, b0, b1)
        c0, c1 = _squares(points[np.uint64(c), column], left, right, c0, c1)
        d0, d1 = _squares(points[np.uint64(d), column], left, right, d0, d1)
    return a0, a1, b0, b1, c0, c1, d0, d1


@inlined
def _insert(lists: np.ndarray, start: int, length: int, distance: float, name: float) -> None:
    """Into sorted distances, which their names follow, without a branch. Ties go behind."""
    new, new_name = splat(distance, WIDE), splat(name, WIDE)
    before = names_before = splat(-1, WIDE)
    for at in range(start, start + length, HALF):
        old, names = load(lists, at, WIDE), load(lists, at + length, WIDE)
        pushed, pushed_names = moved_up(before, old), moved_up(names_before, names)
        store(lists, at, where_below(new, old, larger(pushed, new), old))
        store(lists, at + length, where_below(new, old, where_below(new, pushed, pushed_names, new_name), names))
        before, names_before = old, names


@kernel
def keep_nearest(
    points: np.ndarray,
    askers: np.ndarray,
    tiles: np.ndarray,
    names: np.ndarray,
    distances: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """Merge the tiles' points, called `names`, into the sorted neighbour lists of the points `askers`."""
    k, count = distances.shape[1], len(askers)
    length = -(-k // HALF) * HALF
    found, lists = np.empty(GROUP * TILE, np.float32), np.zeros(GROUP * 2 * length, np.float32)
    # Names travel as the floats that have their bits.
    lists_names, float_names = lists.view(np.int32), names.view(np.float32)
    for first in range(0, count, GROUP):
        a, b = np.int64(askers[first]), np.int64(askers[min(first + 1, count - 1)])
        c, d = np.int64(askers[min(first + 2, count - 1)]), np.int64(askers[min(first + 3, count - 1)])
        for member, asker in enumerate((a, b, c, d)):
            for place in range(k):
                at = np.uint64(2 * member * length + place)
                lists[at], lists_names[at + np.uint64(length)] = distances[asker, place], nearest[asker, place]
        for tile in range(len(tiles)):
            sums, closer = _group_to_tile(points, a, b, c, d, tiles, tile), 0
            for member in range(GROUP):
                worst = splat(lists[np.uint64(2 * member * length + k - 1)], WIDE)
                closer |= below(sums[2 * member], worst) | below(sums[2 * member + 1], worst)
            if closer == 0:
                continue
            for part in range(2 * GROUP):
                store(found, part * HALF, sums[part])
            real = (1 << min(TILE, len(names) - tile * TILE)) - 1
            for member in range(GROUP):
                start, left, right = 2 * member * length, sums[2 * member], sums[2 * member + 1]
                worst = splat(lists[np.uint64(start + k - 1)], WIDE)
                closer = real & (below(left, worst) | below(right, worst) << HALF)
                while closer:
                    lane = np.int64(lowest_bit(closer))
                    name = float_names[np.uint64(tile * TILE + lane)]
                    _insert(lists, start, length, found[np.uint64(member * TILE + lane)], name)
                    closer &= closer - 1
                    if k <= FEW_NEIGHBOURS:
                        worst = splat(lists[np.uint64(start + k - 1)], WIDE)
                        closer &= below(left, worst) | below(right, worst) << HALF
        for member, asker in enumerate((a, b, c, d)):
            for place in range(k):
                at = np.uint64(2 * member * length + place)
                distances[asker, place], nearest[asker, place] = lists[at], lists_names[at + np.uint64(length)]


@inlined
def _bell(width: Any, square: Any) -> Any:
    root = divide(width, add(width, square))
    root = multiply(root, root)
    return multiply(root, root)


@kernel
def kernel_sums(points: np.ndarray, weights: np.ndarray, width: float, tiles: np.ndarray, sums: np.ndarray) -> None:
    """Add the sum over i of weights[i, c] / (1 + |points[i] - x|² / width)⁴ to sums[c, x], for each x of the tiles.

    The number of points is a multiple of GROUP.
    """
    widths = splat(width, WIDE)
    for tile in range(len(tiles)):
        for a in range(0, len(points), GROUP):
            a0, a1, b0, b1, c0, c1, d0, d1 = _group_to_tile(points, a, a + 1, a + 2, a + 3, tiles, tile)
            left = _bell(widths, a0), _bell(widths, b0), _bell(widths, c0), _bell(widths, d0)
            right = _bell(widths, a1), _bell(widths, b1), _bell(widths, c1), _bell(widths, d1)
            for output in range(len(sums)):
                at = output * sums.shape[1] + tile * TILE
                left_sum, right_sum = load(sums, at, WIDE), load(sums, at + HALF, WIDE)
                for member in range(GROUP):
                    weight = splat(weights[np.uint64(a + member), output], WIDE)
                    left_sum = multiply_add(weight, left[member], left_sum)
                    right_sum = multiply_add(weight, right[member], right_sum)
                store(sums, at, left_sum)
                store(sums, at + HALF, right_sum)


@kernel
def precise_kernel_sums(points: np.ndarray, weights: np.ndarray, width: float, rows: np.ndarray) -> np.ndarray:
    """As `kernel_sums` with one weight per point, in float64: those of a nearly exact fit are huge, and cancel."""
    columns, lanes = -(-rows.shape[1] // 4) * 4, 256  # four columns share each read and write of the running squares
    sums, squares, point = np.zeros(len(rows) + lanes), np.empty(lanes), np.zeros(columns)
    block = np.zeros((columns, lanes))
    for first in range(0, len(rows), lanes):
        for row in range(first, min(first + lanes, len(rows))):
            for column in range(rows.shape[1]):
                block[column, row - first] = rows[row, column]
        for i in range(len(points)):
            for column in range(points.shape[1]):
                point[column] = points[i, column]
            for lane in range(len(squares)):
                squares[lane] = width
            for at in range(0, columns, 4):
                w, x, y, z = point[at], point[at + 1], point[at + 2], point[at + 3]
                for lane in range(len(squares)):
                    a, b = block[at, lane] - w, block[at + 1, lane] - x
                    c, d = block[at + 2, lane] - y, block[at + 3, lane] - z
                    squares[lane] += (a * a + b * b) + (c * c + d * d)
            weight = weights[i] * width**4
            for lane in range(len(squares)):
                square = squares[lane] * squares[lane]
                sums[np.uint64(first + lane)] += weight / (square * square)
    return sums[: len(rows)]
