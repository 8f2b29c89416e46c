"""What became of each column of the input, in enough detail to treat new rows in the same way."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from autodal_mpi.storage.columns import from_fields
from autodal_mpi.storage.cycles import on_circles
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.text import listed

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NUMBER, DATE, CATEGORY, KEPT, UNUSED = "number", "date", "category", "kept", "unused"
WIDE, TEXT = "many categories", "free text"
OTHER = -1  # stands for a category that has no feature of its own


@dataclass
class Column:
    name: str
    kind: str = NUMBER
    note: str = ""  # for the summary
    missing: int = 0  # cells; a column with any gets a 0/1 feature that marks them
    fill: float = 0.0  # the feature's value in a missing cell
    offset: float = 0.0  # subtracted before rounding to float32
    categories: tuple[str, ...] = ()  # two share one feature; more have one each
    dates: str | None = None  # the order of day and month, if the column showed it
    first_year: int | None = None  # of the hundred that two digits stand for
    cycles: tuple[str, ...] = ()  # of a date; each gives a sine and a cosine
    unit: str | None = None  # written with the numbers, as in 12 kg
    kept: bool = False  # also goes into the export, though it may be learnt from

    @property
    def encoded_categories(self) -> tuple[str, ...]:
        return self.categories if len(self.categories) > 2 else self.categories[1:]


@dataclass
class Schema:
    """The dense features are the numbers and dates, the dates' cycles, the categories, then marks for missing cells."""

    columns: list[Column]  # all but the label and the id, in the input's order
    options: DataOptions
    label: str | None = None
    id: str | None = None  # None: a row's id is its position
    datasets: list[str] = field(default_factory=list)  # that hold the features, if the input was arrays
    shape: tuple[int, ...] | None = None  # of a row, if the numbers are the whole of one array
    notes: list[str] = field(default_factory=list)
    matrix_columns: int = 0  # of the input's sparse matrices
    group: str | None = None  # a kept column
    decimal: str | None = None  # the decimal mark, if the input showed it
    rules: int = 2  # by which cells are read; 1 is release 0.2.0's, which its runs must keep

    @cached_property
    def numbers(self) -> list[Column]:
        return self._of_kind(NUMBER, DATE)

    @cached_property
    def learnt(self) -> list[Column]:
        """The columns behind the dense features."""
        return self.numbers + self._of_kind(CATEGORY)

    @cached_property
    def wide(self) -> list[Column]:
        """The columns whose categories are sparse marks."""
        return self._of_kind(WIDE)

    @cached_property
    def texts(self) -> list[Column]:
        return self._of_kind(TEXT)

    @cached_property
    def sparse_columns(self) -> int:
        return self.matrix_columns + sum(len(column.categories) + bool(column.missing) for column in self.wide)

    @property
    def digested(self) -> list[str]:
        """What the rows' digests cover."""
        matrix = [f"{self.matrix_columns} sparse columns"] if self.matrix_columns else []
        return sorted(column.name for column in self.texts + self.wide) + matrix

    @cached_property
    def marked(self) -> list[int]:
        """Positions in `learnt` of the columns whose missing cells are marked."""
        return [position for position, column in enumerate(self.learnt) if column.missing]

    @cached_property
    def offsets(self) -> np.ndarray:
        return np.array([column.offset for column in self.learnt])

    @cached_property
    def cyclic(self) -> list[Column]:
        return [column for column in self.numbers if column.cycles]

    @cached_property
    def feature_names(self) -> list[str]:
        """Of the dense features."""
        names = [column.name for column in self.numbers]
        names += [f"{c.name}: {cycle}, {f}" for c in self.cyclic for cycle in c.cycles for f in ("sine", "cosine")]
        names += [f"{column.name}={value}" for column in self.learnt for value in column.encoded_categories]
        return names + [f"{self.learnt[position].name} is missing" for position in self.marked]

    @cached_property
    def mark_names(self) -> list[str]:
        """Of the sparse columns that stand for categories."""
        names = []
        for column in self.wide:
            names += [f"{column.name}={value}" for value in column.categories]
            names += [f"{column.name} is missing"] * bool(column.missing)
        return names

    @cached_property
    def kept(self) -> list[str]:
        return [c.name for c in self.columns if c.kind == KEPT or (c.kept and c.kind != UNUSED)]

    def centred(self, values: np.ndarray) -> np.ndarray:
        """The `learnt` columns of `values` as float32, counted from their offsets."""
        moved = np.flatnonzero(self.offsets)
        centred = values[:, : len(self.learnt)].astype(np.float32, copy=bool(len(moved)))
        if len(moved):
            centred[:, moved] = values[:, moved] - self.offsets[moved]
        return centred

    def encode(self, values: np.ndarray, clocks: Mapping[str, np.ndarray]) -> np.ndarray:
        """Dense features. `values` has the `learnt` columns, then the `wide` ones; `clocks` the dates' local seconds.

        NaN is missing, and a category is its position or OTHER.
        """
        values, count = self.centred(values), len(self.numbers)
        missing = np.isnan(values)
        if count == len(self.feature_names) == len(self.learnt) and not missing.any():
            return values
        parts = [np.where(missing[:, :count], np.array([c.fill for c in self.numbers], np.float32), values[:, :count])]
        parts += [on_circles(clocks[column.name], column.cycles) for column in self.cyclic]
        for position, column in enumerate(self.learnt[count:], count):
            codes = values[:, position, None]
            if len(column.categories) == 2:
                missing[:, position] |= codes[:, 0] == OTHER
                parts.append(np.where(missing[:, position, None], np.float32(column.fill), codes))
            else:
                parts.append(codes == np.arange(len(column.encoded_categories)))
        return np.concatenate([*parts, missing[:, self.marked]], axis=1, dtype=np.float32)

    def marks(self, values: np.ndarray) -> np.ndarray:
        """For each `wide` cell of `values`, the sparse column that it marks, or OTHER."""
        marks, first = np.empty((len(values), len(self.wide)), np.int32), 0
        for index, column in enumerate(self.wide):
            blank = len(column.categories) if column.missing else OTHER
            codes = np.nan_to_num(values[:, len(self.learnt) + index], nan=blank).astype(np.int32)
            marks[:, index] = np.where(codes == OTHER, OTHER, first + codes)
            first += len(column.categories) + bool(column.missing)
        return marks

    def marks_matrix(self, marks: np.ndarray) -> "csr_array":
        present = marks != OTHER
        return self.sparse_rows(present.sum(1), marks[present], np.ones(present.sum(), np.float32))

    def sparse_rows(self, counts: np.ndarray, columns: np.ndarray, values: np.ndarray) -> "csr_array":
        """Rows of `Inputs.sparse`, from each row's count of non-zeros and their columns and values, end to end."""
        from scipy.sparse import csr_array

        starts = np.append(0, np.cumsum(counts)).astype(np.int32 if len(values) < 2**31 else np.int64)
        return csr_array((values, columns, starts), shape=(len(counts), self.sparse_columns))

    def summary(self) -> list[str]:
        groups: dict[str, list[str]] = {}
        for column in self.columns:
            groups.setdefault(_fate(column), []).append(column.name)
        lines = [f"{_span(names)}: {fate}" for fate, names in groups.items()]
        if self.datasets:
            lines.insert(0, f"features from {listed(self.datasets)}")
        lines.append(f"id: {self.id}" if self.id else "id: the row's position, from 0")
        return [*self.notes, *lines]

    def to_json(self) -> dict[str, Any]:
        defaults = vars(Column(""))
        columns = [
            {"name": column.name}
            | {key: list(v) if isinstance(v, tuple) else v for key, v in vars(column).items() if v != defaults[key]}
            for column in self.columns
        ]
        plain = {name: getattr(self, name) for name in Schema.__annotations__}
        return plain | {"columns": columns, "options": self.options.to_json(), "shape": self.shape and [*self.shape]}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Schema":
        columns = [
            from_fields(Column, {key: tuple(v) if isinstance(v, list) else v for key, v in column.items()})
            for column in fields["columns"]
        ]
        options, shape = DataOptions.from_json(fields["options"]), fields["shape"] and tuple(fields["shape"])
        return from_fields(cls, {"rules": 1} | fields | {"columns": columns, "options": options, "shape": shape})

    def _of_kind(self, *kinds: str) -> list[Column]:
        return [column for column in self.columns if column.kind in kinds]


def _fate(column: Column) -> str:
    if column.kind in (KEPT, UNUSED):
        return ("kept, not learnt from" if column.kind == KEPT else "left out") + (column.note and f" ({column.note})")
    if column.kind == TEXT:
        return TEXT
    if column.kind == NUMBER:
        parts = [f"number, in {listed([column.unit])}" if column.unit else "number"]
    elif column.kind == DATE:
        parts = ["date, in seconds"]
    elif column.kind == WIDE:
        parts = [f"{len(column.categories):,} categories"]
    elif column.categories == ("no", "yes"):
        parts = ["yes/no"]
    else:
        parts = [f"categories {listed(column.categories)}"]
    if column.cycles:
        parts.append(", ".join(column.cycles))
    if column.offset:
        parts.append(f"counted from {column.offset:.15g}")
    if column.missing:
        filled = "filled in and " if len(column.categories) in (0, 2) else ""
        parts.append(f"missing cells {filled}marked ({column.missing:,})")
    return "; ".join(filter(None, [*parts, column.note]))


def _span(names: list[str]) -> str:
    """Every name, except in a signal or an image."""
    return listed(names, 40) if len(names) <= 40 else f"{listed(names[:2])} ... {listed(names[-1:])} ({len(names):,})"
