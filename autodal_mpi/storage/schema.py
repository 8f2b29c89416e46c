"""What became of each column of the input, in enough detail to treat new rows in the same way."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from autodal_mpi.storage.columns import from_fields
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.text import listed

NUMBER, DATE, CATEGORY, KEPT, UNUSED = "number", "date", "category", "kept", "unused"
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

    @property
    def encoded_categories(self) -> tuple[str, ...]:
        return self.categories if len(self.categories) > 2 else self.categories[1:]


@dataclass
class Schema:
    """The features are the numbers and dates, then the categories, then the marks for missing cells."""

    columns: list[Column]  # all but the label and the id, in the input's order
    options: DataOptions
    label: str | None = None
    id: str | None = None  # None: a row's id is its position
    datasets: list[str] = field(default_factory=list)  # that hold the features, if the input was arrays
    shape: tuple[int, ...] | None = None  # of a row, if the numbers are the whole of one array
    notes: list[str] = field(default_factory=list)

    @cached_property
    def numbers(self) -> list[Column]:
        return [column for column in self.columns if column.kind in (NUMBER, DATE)]

    @cached_property
    def learnt(self) -> list[Column]:
        return self.numbers + [column for column in self.columns if column.kind == CATEGORY]

    @cached_property
    def marked(self) -> list[int]:
        """Positions in `learnt` of the columns whose missing cells are marked."""
        return [position for position, column in enumerate(self.learnt) if column.missing]

    @cached_property
    def offsets(self) -> np.ndarray:
        return np.array([column.offset for column in self.learnt])

    @cached_property
    def feature_names(self) -> list[str]:
        names = [column.name for column in self.numbers]
        names += [f"{column.name}={value}" for column in self.learnt for value in column.encoded_categories]
        return names + [f"{self.learnt[position].name} is missing" for position in self.marked]

    @property
    def kept(self) -> list[str]:
        return [column.name for column in self.columns if column.kind == KEPT]

    def centred(self, values: np.ndarray) -> np.ndarray:
        moved = np.flatnonzero(self.offsets)
        centred = values.astype(np.float32, copy=bool(len(moved)))
        if len(moved):
            centred[:, moved] = values[:, moved] - self.offsets[moved]
        return centred

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Features from the `learnt` columns, where NaN is missing and a category is its position or OTHER."""
        values, count = self.centred(values), len(self.numbers)
        missing = np.isnan(values)
        if count == len(self.learnt) and not self.marked and not missing.any():
            return values
        parts = [np.where(missing[:, :count], np.array([c.fill for c in self.numbers], np.float32), values[:, :count])]
        for position, column in enumerate(self.learnt[count:], count):
            codes = values[:, position, None]
            if len(column.categories) == 2:
                missing[:, position] |= codes[:, 0] == OTHER
                parts.append(np.where(missing[:, position, None], np.float32(column.fill), codes))
            else:
                parts.append(codes == np.arange(len(column.encoded_categories)))
        return np.concatenate([*parts, missing[:, self.marked]], axis=1, dtype=np.float32)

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
        plain = {"label": self.label, "id": self.id, "datasets": self.datasets, "notes": self.notes}
        return plain | {"columns": columns, "options": self.options.to_json(), "shape": self.shape and [*self.shape]}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Schema":
        columns = [
            from_fields(Column, column | {"categories": tuple(column.get("categories", ()))})
            for column in fields["columns"]
        ]
        options, shape = DataOptions.from_json(fields["options"]), fields["shape"] and tuple(fields["shape"])
        return cls(columns, options, fields["label"], fields["id"], fields["datasets"], shape, fields["notes"])


def _fate(column: Column) -> str:
    if column.kind in (KEPT, UNUSED):
        return ("kept, not learnt from" if column.kind == KEPT else "left out") + (column.note and f" ({column.note})")
    if column.kind != CATEGORY:
        parts = ["number" if column.kind == NUMBER else "date, in seconds"]
    elif column.categories == ("no", "yes"):
        parts = ["yes/no"]
    else:
        parts = [f"categories {listed(column.categories)}"]
    if column.offset:
        parts.append(f"counted from {column.offset:.15g}")
    if column.missing:
        filled = "filled in and " if column.kind != CATEGORY or len(column.categories) == 2 else ""
        parts.append(f"missing cells {filled}marked ({column.missing:,})")
    return "; ".join(filter(None, [*parts, column.note]))


def _span(names: list[str]) -> str:
    """Every name, except in a signal or an image."""
    return listed(names, 40) if len(names) <= 40 else f"{listed(names[:2])} ... {listed(names[-1:])} ({len(names):,})"
