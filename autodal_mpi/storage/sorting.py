"""Holding and sorting more rows than fit in memory, in scratch files."""

import math
import operator
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

from autodal_mpi.parallel.signals import check_stop

RANGE_BITS = 12
RANGES = 1 << RANGE_BITS
_RANGE_STARTS = np.arange(RANGES, dtype=np.uint64) << np.uint64(64 - RANGE_BITS)


class Span(NamedTuple):
    """A block of the sorted order."""

    first: int  # of its ranges of keys
    stop: int
    start: int  # the number of rows before it


def scramble(numbers: np.ndarray) -> np.ndarray:
    """SplitMix64: a one-to-one map of 64-bit integers that looks random. Pool files depend on it never changing."""
    keys = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


def as_bytes(array: np.ndarray) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def write_at(descriptor: int, offset: int, array: np.ndarray) -> None:
    rest = as_bytes(array)
    while rest:
        written = os.pwrite(descriptor, rest, offset)
        rest, offset = rest[written:], offset + written


@dataclass(frozen=True)
class Stored:
    """An array that lies in an open file, in C order. Any number of threads may read it."""

    descriptor: Any  # a number, or a SharedFile, which the system's calls take for one
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]

    @property
    def row_bytes(self) -> int:
        return self.dtype.itemsize * math.prod(self.shape[1:])

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        stop = self.shape[0] if stop is None else min(stop, self.shape[0])
        array = np.empty((max(stop - start, 0), *self.shape[1:]), self.dtype)
        self.read_into(array, start)
        return array

    def read_into(self, array: np.ndarray, start: int) -> None:
        rest, offset = as_bytes(array), self.offset + start * self.row_bytes
        while rest:
            count = os.preadv(self.descriptor, [rest], offset)
            if not count:
                raise EOFError
            rest, offset = rest[count:], offset + count

    def write(self, start: int, array: np.ndarray) -> None:
        write_at(self.descriptor, self.offset + start * self.row_bytes, array.astype(self.dtype, copy=False))


class Scratch:
    """A file that one process appends arrays to."""

    def __init__(self, descriptor: SupportsIndex) -> None:
        self._descriptor, self._size = descriptor, 0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple:
        return Scratch, (self._descriptor,)  # another process only reads what is there

    def put(self, array: np.ndarray) -> Stored:
        with self._lock:
            stored = Stored(self._descriptor, self._size, array.dtype, array.shape)
            self._size += array.nbytes
        stored.write(0, array)
        return stored

    def clear(self) -> None:
        os.ftruncate(operator.index(self._descriptor), 0)


class _SortedRows(NamedTuple):
    """Sorted rows, all within one scratch file's share of the ranges of keys."""

    share: int
    cuts: np.ndarray  # where each of those ranges starts
    arrays: list[Stored]


class Sorter:
    """Sorts rows by evenly spread 64-bit keys. Each row is written once and read once.

    Each scratch file takes an equal share of the keys, so that it can be cleared before the merging ends.
    """

    def __init__(self, *scratches: Scratch) -> None:
        self._scratches, self._ranges = scratches, RANGES // len(scratches)
        self._runs: list[_SortedRows] = []

    def add(self, keys: np.ndarray, *arrays: np.ndarray) -> None:
        order = np.argsort(keys)
        self.add_runs(_cuts(keys[order]), lambda run: [array.take(order[run], 0) for array in (keys, *arrays)])

    def add_runs(self, cuts: np.ndarray, arrays_in: Callable[[slice], list[np.ndarray]]) -> None:
        """Set sorted rows aside. `cuts` say where each range of keys starts among them."""
        for share, scratch in enumerate(self._scratches):
            own = cuts[share * self._ranges : (share + 1) * self._ranges + 1]
            stored = [scratch.put(array) for array in arrays_in(slice(own[0], own[-1]))]
            self._runs.append(_SortedRows(share, own - own[0], stored))

    def extend(self, other: "Sorter") -> None:
        """Take over the rows that were added to another sorter with as many scratch files."""
        self._runs += other._runs

    def starts(self) -> np.ndarray:
        """Where each range of keys starts in the sorted order, and where the last one ends."""
        counts = np.zeros((len(self._scratches), self._ranges), np.int64)
        for run in self._runs:
            counts[run.share] += np.diff(run.cuts)
        return np.append(0, counts.cumsum())

    def plan(self, block_rows: int) -> list[Span]:
        """Cut the sorted order into blocks of about `block_rows`, which never split a key."""
        starts = self.starts().tolist()
        return _spans([*range(0, RANGES, max(1, RANGES * block_rows // starts[-1])), RANGES], starts)

    def divide(self, block_rows: int, hands: int) -> list[Span]:
        """Like `plan`, but in equal blocks that go evenly among this many `hands`, unless that makes them tiny."""
        starts = self.starts().tolist()
        count = -(-starts[-1] // block_rows)
        count = min(count + -count % hands, -(-32 * starts[-1] // block_rows), RANGES)
        return _spans([RANGES * index // count for index in range(count + 1)], starts)

    def merge(self, span: Span) -> tuple[int, list[np.ndarray]]:
        """Where a block starts in the sorted order, and its keys and arrays."""
        arrays = self.runs_in(span)
        order = np.argsort(arrays[0])
        return span.start, [array.take(order, 0) for array in arrays]

    def runs_in(self, span: Span) -> list[np.ndarray]:
        """A block's rows, one sorted run after another."""
        check_stop()
        runs = [run for run in self._runs if span.first // self._ranges <= run.share <= (span.stop - 1) // self._ranges]
        ends = [
            [run.cuts[min(max(end - run.share * self._ranges, 0), self._ranges)] for run in runs] for end in span[:2]
        ]
        return [_joined(parts, *np.array(ends)) for parts in zip(*(run.arrays for run in runs), strict=True)]

    def forget_before(self, span: Span) -> None:
        """Give back the disk of the blocks before this one."""
        for scratch in self._scratches[: span.first // self._ranges]:
            scratch.clear()


class RaggedSorter:
    """Sorts rows of bytes, each of its own length, in the blocks that a `Sorter` with the same keys plans."""

    def __init__(self, *scratches: Scratch) -> None:
        self._lengths, self._bytes = Sorter(*scratches), Sorter(*scratches)
        self.size = 0

    def add(self, keys: np.ndarray, lengths: np.ndarray, data: np.ndarray) -> None:
        self._lengths.add(keys, lengths)
        order = np.argsort(keys)
        lengths, data = _reordered(lengths, data, order)
        self._bytes.add_runs(np.append(0, np.cumsum(lengths))[_cuts(keys[order])], lambda run: [data[run]])
        self.size += len(data)

    def extend(self, other: "RaggedSorter") -> None:
        self._lengths.extend(other._lengths)
        self._bytes.extend(other._bytes)
        self.size += other.size

    def bytes_before(self, span: Span) -> int:
        return int(self._bytes.starts()[span.first])

    def merge(self, span: Span) -> tuple[np.ndarray, np.ndarray]:
        """The lengths and the bytes of a block's rows."""
        (keys, lengths), (data,) = self._lengths.runs_in(span), self._bytes.runs_in(span)
        return _reordered(lengths, data, np.argsort(keys))


def _spans(edges: list[int], starts: list[int]) -> list[Span]:
    return [Span(first, stop, starts[first]) for first, stop in pairwise(edges) if starts[first] < starts[stop]]


def _cuts(keys: np.ndarray) -> np.ndarray:
    return np.append(np.searchsorted(keys, _RANGE_STARTS), len(keys)).astype(np.int32)


def _reordered(lengths: np.ndarray, data: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    stops, content = np.cumsum(lengths)[order], data.tobytes()
    spans = zip((stops - lengths[order]).tolist(), stops.tolist(), strict=True)
    return lengths[order], np.frombuffer(b"".join([content[start:stop] for start, stop in spans]), np.uint8)


def _joined(parts: tuple[Stored, ...], starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    dtype = np.result_type(*{part.dtype for part in parts})
    joined, filled = np.empty(((stops - starts).sum(), *parts[0].shape[1:]), dtype), 0
    for part, start, stop in zip(parts, starts.tolist(), stops.tolist(), strict=True):
        target = joined[filled : filled + stop - start]
        if part.dtype == dtype:
            part.read_into(target, start)
        else:
            target[:] = part.read(start, stop)
        filled += stop - start
    return joined
