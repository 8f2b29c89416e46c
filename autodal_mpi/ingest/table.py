"""One open table, whatever its format: the names of its columns, and its rows in parts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class TablePart:
    columns: list[pa.Array]
    numbers: np.ndarray  # by which the file knows these rows
    done: float  # the share of the file that has been read
    end: int = 0  # in a CSV file, the number of the last row, blank or not


@dataclass
class Hints:
    """What the first part showed. With it a parser can turn the later ones straight into numbers."""

    numeric: set[str] = field(default_factory=set)
    decimal: str | None = None


class Slices(Protocol):
    """A file whose parts can be read in any order. Their rows are numbered on from `line`."""

    @property
    def count(self) -> int: ...
    @property
    def first_line(self) -> int: ...

    def read(self, index: int, hints: Hints, line: int) -> TablePart | None:
        """None if it is not certain where the slice ends."""

    def read_on(self, index: int, hints: Hints, line: int) -> Iterator[TablePart]:
        """The rest of the file, from the start of a slice."""


def _as_it_is(part: TablePart) -> TablePart:
    return part


@dataclass
class Roles:
    """What the source itself says about its columns."""

    id: str | None = None
    label: str | None = None
    kept: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    categorical: set[str] = field(default_factory=set)


@dataclass
class OpenTable:
    file: str
    columns: list[str]
    parts: Callable[[Hints], Iterator[TablePart]]
    unit: str = "row"  # what the numbers of a part count
    notes: list[str] = field(default_factory=list)
    roles: Roles = field(default_factory=Roles)
    vectors: dict[str, list[str]] = field(default_factory=dict)  # columns of lists, and the columns made of each
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)  # of a cell in each column of lists
    machine_numbers: bool = False  # its numbers come with a decimal point, however the user sees them
    european: bool = False  # separated by semicolons, so that 1.234 may well be a thousand and more
    head: dict[str, pa.Array] = field(default_factory=dict)  # the first cells of the columns that hold no lists
    slices: Slices | None = None
    spread: Callable[[TablePart], TablePart] = _as_it_is  # gives a slice the table's `columns`

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"parts": None, "head": {}}  # another rank can read slices alone
