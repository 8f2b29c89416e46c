"""Tables held as one array per column. Text is an object array of `str`."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np

Cell = float | int | str
T = TypeVar("T")


def from_fields(kind: type[T], fields: Mapping[str, Any]) -> T:
    """A dataclass from a file, which another release may have written with further fields."""
    return kind(**{name: value for name, value in fields.items() if name in kind.__annotations__})


def column(dtype: type, blank: Cell = 0) -> Any:
    """A field of a `Table`. `blank` fills it where it is not given, as in a file older than the column."""
    return dataclasses.field(
        metadata={"dtype": object if dtype is str else dtype, "blank": "" if dtype is str else blank}
    )


@dataclasses.dataclass
class Table:
    """Fixed columns of one length, the first of them `row`."""

    row: np.ndarray = column(np.int64)  # noqa: RUF009 (it returns a field)

    @classmethod
    def of(cls, row: Any = (), **columns: Any) -> Self:
        """Build a table from sequences; a single value stands for a whole column."""
        arrays = {}
        for field in dataclasses.fields(cls):
            values = row if field.name == "row" else columns.get(field.name, field.metadata["blank"])
            array = np.asarray(values, field.metadata["dtype"])
            arrays[field.name] = array if array.ndim else array.repeat(len(row))
        return cls(**arrays)

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, which: Any) -> Self:
        """The entries picked by a mask, a slice or an array of positions."""
        return type(self)(**{name: values[which] for name, values in vars(self).items()})

    def __add__(self, other: Self) -> Self:
        if not len(self) or not len(other):
            return other if len(other) else self
        return type(self)(**{name: np.concatenate([old, vars(other)[name]]) for name, old in vars(self).items()})

    def find(self, rows: Any) -> np.ndarray:
        """Where each of `rows` last stands in this table, or -1."""
        if not len(self):
            return np.full(len(rows), -1)
        order = np.argsort(self.row, kind="stable")
        found = order[np.searchsorted(self.row, rows, side="right", sorter=order) - 1]
        return np.where(self.row[found] == rows, found, -1)


class Records:
    """Entries that need not share their names, such as "loss" or "params/k". A gap is NaN, or "" in text."""

    def __init__(self, columns: Mapping[str, np.ndarray]) -> None:
        self.columns = dict(columns)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    def group(self, prefix: str) -> dict[str, np.ndarray]:
        """The columns PREFIX/NAME, by NAME."""
        start = prefix + "/"
        return {name[len(start) :]: values for name, values in sorted(self.columns.items()) if name.startswith(start)}

    def entry(self, index: int) -> dict[str, Cell]:
        """One entry without its gaps."""
        cells = {name: values.item(index) for name, values in self.columns.items()}
        return {name: value for name, value in cells.items() if not _is_gap(value)}

    def extend(self, entries: Sequence[Mapping[str, Cell]]) -> None:
        if not entries:
            return
        length = len(self)
        for name in dict.fromkeys([*self.columns, *(name for entry in entries for name in entry)]):
            old = self.columns.get(name, np.full(length, np.nan))
            values = [entry.get(name, np.nan) for entry in entries]
            if old.dtype == object or any(isinstance(value, str) for value in values):
                self.columns[name] = np.concatenate(
                    [old if old.dtype == object else _text(old.tolist()), _text(values)]
                )
            else:
                self.columns[name] = np.concatenate([old, values]) if length else np.array(values)

    def amend(self, values: Mapping[str, Cell]) -> None:
        """Add to the last entry, or change it."""
        entry = {**self.entry(-1), **values}
        self.columns = {name: old[:-1] for name, old in self.columns.items()}
        self.extend([entry])


def _is_gap(value: Cell) -> bool:
    return value == "" or value != value


def _text(values: Iterable[Cell]) -> np.ndarray:
    return np.array(
        ["" if _is_gap(v) else str(v).removesuffix(".0") if isinstance(v, float) else str(v) for v in values], object
    )
