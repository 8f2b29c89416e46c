"""One open table, whatever its format: the names of its columns, and its rows in parts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class Part:
    columns: list[pa.Array]
    numbers: np.ndarray  # by which the file knows these rows
    done: float  # the share of the file that has been read


@dataclass
class Hints:
    """What the first part showed. With it a parser can turn the later ones straight into numbers."""

    numeric: set[str] = field(default_factory=set)
    decimal: str | None = None


@dataclass
class OpenTable:
    file: str
    columns: list[str]
    parts: Callable[[Hints], Iterator[Part]]
    unit: str = "row"  # what the numbers of a part count
    notes: list[str] = field(default_factory=list)
    categorical: set[str] = field(default_factory=set)  # columns that the file itself declares to be so
    vectors: dict[str, list[str]] = field(default_factory=dict)  # columns of lists, and the columns made of each
    european: bool = False  # separated by semicolons, so that 1.234 may well be a thousand and more
