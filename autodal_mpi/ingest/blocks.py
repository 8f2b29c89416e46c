"""Blocks of rows, where each came from, and how a file offers its blocks to be read on any rank."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.cells import whole_number
from autodal_mpi.storage.digests import hashes
from autodal_mpi.storage.text import Text

BLOCK_CELLS = 1 << 22
Spellings = tuple[list[str], np.ndarray]  # the spellings, and each row's position among them


class Places:
    """Tells a row's file, and its number there, for messages."""

    def __init__(self) -> None:
        self.rows = 0
        self._marks: list[tuple[int, str, int]] = []  # a row, its file and its number there; later rows count on

    def __call__(self, row: int) -> str:
        first, file, number = self._marks[self._mark_of(row)]
        return f"{file} {number + row - first}"

    def count(self, file: str, numbers: np.ndarray) -> None:
        """Note the numbers by which `file` knows the next rows."""
        for index in [0, *(np.flatnonzero(np.diff(numbers) != 1) + 1).tolist()]:
            self._marks.append((self.rows + index, file, int(numbers[index])))
        self.rows += len(numbers)

    def extend(self, other: "Places", shift: int = 0) -> None:
        """Append rows that were counted elsewhere, and whose numbers fall short by `shift`."""
        self._marks += [(self.rows + row, file, number + shift) for row, file, number in other._marks]
        self.rows += other.rows

    def since(self, row: int) -> "Places":
        part = Places()
        part.rows, part._marks = self.rows, self._marks[self._mark_of(row) :]
        return part

    def _mark_of(self, row: int) -> int:
        return bisect_right(self._marks, row, key=lambda mark: mark[0]) - 1


class Placement(NamedTuple):
    """What only rank 0, which hears of every block in order, can tell about one."""

    first_row: int
    places: Places  # of the block's own rows
    share: float  # of its file, for the progress bar
    codes: dict[int, np.ndarray]  # for each column of words, the reader's code for each of the block's own

    @property
    def rows(self) -> np.ndarray:
        return np.arange(self.first_row, self.places.rows)


@dataclass
class Block:
    values: np.ndarray  # one column for each of the reader's inputs; NaN is missing, and a category is a code
    labels: Spellings | None = None
    ids: Text | None = None
    carried: dict[str, Text | np.ndarray] = field(default_factory=dict)  # by column name, as the input had them
    shown: np.ndarray | None = None
    outcomes: np.ndarray | None = None  # in place of labels, if the task is "number"
    groups: np.ndarray | None = None
    sparse: Text | None = None  # each row's non-zeros, as the pool stores them
    clocks: dict[str, np.ndarray] = field(default_factory=dict)  # for each column of dates, seconds in local time
    written: tuple[list[str], Text] | None = None  # columns of numbers, and each row's cells in them as one line


class Sighting(NamedTuple):
    """What rank 0 hears of a block that was read elsewhere."""

    places: Places
    labels: Spellings | None
    details: Any = None  # for the file's own `accept`


class Recipe(Protocol):
    """All that has been settled about a file. It can be sent to any rank, and used on several threads."""

    def read(self, index: int) -> tuple[Block, Sighting] | None:
        """A portion, unless it is empty or would settle something anew. It may also raise an InputError."""


class Portions:
    """One file on rank 0, cut into portions at places that do not depend on the number of ranks.

    Reading a portion here, or accepting it from a recipe, leaves the reader in the same state.
    """

    count, next = 1, 0

    def is_free(self, index: int) -> bool:
        """Whether it is worth trying to read this portion by a recipe."""
        return False

    def read_here(self) -> Iterator[tuple[Block, Placement]]:
        """Read the next portion, or more."""
        raise NotImplementedError

    def recipe(self) -> Recipe:
        """The same object, for as long as it holds."""
        raise NotImplementedError

    def accept(self, sighting: Sighting) -> Placement:
        """Take note of the next portion."""
        raise NotImplementedError


def recoded(values: np.ndarray, tables: dict[int, np.ndarray]) -> np.ndarray:
    """The values, with the codes in some columns looked up in their tables. A table's last entry is for NaN."""
    if tables:
        values = np.require(values, np.result_type(values, np.float32), "W")
    for position, table in tables.items():
        values[:, position] = table[np.nan_to_num(values[:, position], nan=-1).astype(int)]
    return values


def group_keys(groups: Spellings, places: Places, column: str) -> np.ndarray:
    """A hash of each group's name, for the rows last counted."""
    names, indices = [whole_number(spelling.strip()) for spelling in groups[0]], groups[1]
    if "" in names:
        row = places.rows - len(indices) + int(np.argmax(indices == names.index("")))
        raise InputError(f"{places(row)}, column {column!r}: the group is missing")
    return hashes(names).view(np.int64)[indices]
