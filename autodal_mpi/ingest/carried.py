"""Columns on their way into a pool file that stay in input order: ids, kept columns and original text.

An array becomes the dataset NAME. Text becomes NAME/bytes, and NAME/start for where each cell begins.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from autodal_mpi.storage.pool_file import DatasetShapes
from autodal_mpi.storage.sorting import Scratch, Stored
from autodal_mpi.storage.text import Text


class StoredCells(NamedTuple):
    """One block of a column, in a scratch file."""

    data: Stored
    lengths: Stored | None  # if it is text

    @property
    def rows(self) -> int:
        return (self.lengths or self.data).shape[0]


class PlacedCells(NamedTuple):
    """A block, and its place in the pool file."""

    name: str
    cells: StoredCells
    row: int
    start: int  # in the bytes, if it is text
    positions: list[int] | None = None  # if only these columns are wanted

    def write(self, datasets: dict[str, Stored]) -> None:
        data = self.cells.data.read()
        if self.cells.lengths:
            write_ragged(datasets, self.name, self.row, self.start, self.cells.lengths.read(), data)
        else:
            datasets[self.name].write(self.row, data if self.positions is None else data.take(self.positions, 1))


def set_cells_aside(scratch: Scratch, cells: Text | np.ndarray) -> StoredCells:
    if isinstance(cells, Text):
        return StoredCells(scratch.put(cells.data), scratch.put(cells.lengths.astype(np.int32)))
    return StoredCells(scratch.put(cells), None)


def placed(name: str, blocks: list[StoredCells], positions: list[int] | None = None) -> Iterator[PlacedCells]:
    row = start = 0
    for cells in blocks:
        yield PlacedCells(name, cells, row, start, positions)
        row, start = row + cells.rows, start + cells.data.shape[0]


def layout_of(name: str, blocks: list[StoredCells]) -> DatasetShapes:
    size = sum(cells.data.shape[0] for cells in blocks)
    if blocks[0].lengths:
        return ragged_layout(name, sum(cells.rows for cells in blocks), size)
    return {name: (np.result_type(*{cells.data.dtype for cells in blocks}), (size, *blocks[0].data.shape[1:]))}


def ragged_layout(name: str, rows: int, size: int) -> DatasetShapes:
    return {f"{name}/bytes": (np.uint8, (size,)), f"{name}/start": (np.int64, (rows + 1,))}


def write_ragged(
    datasets: dict[str, Stored], name: str, row: int, start: int, lengths: np.ndarray, data: np.ndarray
) -> None:
    ends = start + np.cumsum(lengths, dtype=np.int64)
    datasets[f"{name}/start"].write(row + bool(row), ends if row else np.append(0, ends))
    datasets[f"{name}/bytes"].write(start, data)
