"""Reading a pool. A *row* is a position in the user's input, and a *slot* a position in the shuffled order."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from autodal_mpi.errors import AutodalError, InputError
from autodal_mpi.storage.digests import row_digests
from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.pool_file import (
    BETWEEN_CELLS,
    PoolFile,
    fetch,
    fetch_ragged,
    gather,
    gather_text,
    is_pool,
    signature,
    sparse_from,
)
from autodal_mpi.storage.schema import KEPT, NUMBER, TEXT, UNUSED, Schema
from autodal_mpi.storage.sorting import Stored
from autodal_mpi.storage.text import Text, as_text, listed

__all__ = ["Pool", "is_pool"]

RowNumbers = Sequence[int] | np.ndarray
_SCAN_ROWS = 1 << 20
_DAMAGE = (OSError, EOFError, KeyError, ValueError, RuntimeError, TypeError)
_WHOLE_NUMBER = re.compile(r"([0-9]{1,18})(?:[.,]0{1,2})?")  # as a spreadsheet may give it back


class Pool:
    """Holds nothing per row. Any number of processes and threads may read one pool at once."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._absolute = self.path.absolute()
        try:
            self._file = PoolFile(self._absolute)
            self.schema = Schema.from_json(self._file.header["schema"])
            self.rows, self.columns = self._file.datasets["features"].shape
        except FileNotFoundError:
            raise InputError(f"the pool {path} does not exist") from None
        except _DAMAGE as error:
            raise InputError(f"the pool {path} is truncated, damaged or unreadable: {error}") from error
        self.fingerprint, self.label_fingerprint = self._file.fingerprints  # the first covers features and ids
        self.label_counts: dict[str, int] = self._file.header["label_counts"]
        self.label_names = list(self.label_counts)
        self.labelled: int = sum(self.label_counts.values()) + self._file.header.get("outcomes", 0)  # rows

    def __reduce__(self) -> tuple:
        return Pool, (self._absolute,)

    def summary(self) -> list[str]:
        label = "none, so every label is unknown"
        if self.schema.label:
            counts = [f"{listed([name])} {count:,}" for name, count in self.label_counts.items()]
            counts += [f"numbers {self.labelled:,}"] * (self.schema.options.task == "number")
            unknown = self.rows - self.labelled
            label = f"{self.schema.label} ({listed(counts + [f'unknown {unknown:,}'] * bool(unknown), 12)})"
        sizes = {"feature": self.columns, "sparse feature": self.schema.sparse_columns}
        sizes["text column"] = len(self.schema.texts)
        held = ", ".join(f"{size:,} {noun}{'s' * (size > 1)}" for noun, size in sizes.items() if size)
        return [f"{self.rows:,} rows, {held}", *self.schema.summary(), f"label: {label}"]

    def inputs(self, start: int, stop: int) -> Inputs:
        """A run of slots."""
        return self._inputs(slice(start, stop))

    def inputs_at(self, rows: RowNumbers) -> Inputs:
        return self._inputs(self.slots_of(rows))

    def digests(self, start: int, stop: int) -> np.ndarray:
        """A uint64 for the text and sparse content of each slot, which another import of the row also gives."""
        return row_digests(self.schema, self.inputs(start, stop))

    def digests_at(self, rows: RowNumbers) -> np.ndarray:
        return row_digests(self.schema, self.inputs_at(rows))

    def features(self, start: int, stop: int) -> np.ndarray:
        with self._reading() as datasets:
            return datasets["features"].read(start, stop).astype(np.float32, copy=False)

    def features_at(self, rows: RowNumbers) -> np.ndarray:
        return self._gather("features", self.slots_of(rows)).astype(np.float32, copy=False)

    def rows_in(self, start: int, stop: int) -> np.ndarray:
        with self._reading() as datasets:
            return datasets["row"].read(start, stop)

    def slots_of(self, rows: RowNumbers) -> np.ndarray:
        return self._gather("slot", rows)

    def label_codes(self, start: int, stop: int) -> np.ndarray:
        """Positions in `label_names`, by slot. Unknown is -1."""
        with self._reading() as datasets:
            return datasets["label"].read(start, stop).astype(np.int32)

    def label_codes_at(self, rows: RowNumbers) -> np.ndarray:
        return self._gather("label", self.slots_of(rows)).astype(np.int32)

    def outcomes(self, start: int, stop: int) -> np.ndarray:
        """The labels of a pool whose task is "number", as float64 by slot. Unknown is NaN."""
        with self._reading() as datasets:
            return datasets["outcome"].read(start, stop)

    def outcomes_at(self, rows: RowNumbers) -> np.ndarray:
        return self._gather("outcome", self.slots_of(rows))

    def given_labels(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have a label, in input order, and their codes or outcomes."""
        found, numeric = [], self.schema.options.task == "number"
        for start in range(0, self.rows, _SCAN_ROWS):
            labels = (self.outcomes if numeric else self.label_codes)(start, start + _SCAN_ROWS)
            known = ~np.isnan(labels) if numeric else labels >= 0
            found.append((self.rows_in(start, start + _SCAN_ROWS)[known], labels[known]))
        rows, labels = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(rows)
        return rows[order], labels[order]

    def ids(self, rows: RowNumbers) -> list[str]:
        return self._text("id", rows) if self.schema.id else list(map(str, self._checked(rows).tolist()))

    def find(self, ids: Sequence[str]) -> np.ndarray:
        """The row of each id, or -1. Where no row is called 7, it finds the only one called 007."""
        wanted = [text.strip() for text in ids]
        numbers = [int(match[1]) if (match := _WHOLE_NUMBER.fullmatch(text)) else -1 for text in wanted]
        if not self.schema.id:
            return np.array([number if number < self.rows else -1 for number in numbers], np.int64)
        keys = np.unique(Text.of([*wanted, *map(str, numbers)]).keys())
        places: list[int] = []
        with self._reading() as datasets:
            for start in range(0, self.rows, _SCAN_ROWS):
                block = datasets["id/key"].read(start, start + _SCAN_ROWS)
                first, last = np.searchsorted(block, keys), np.searchsorted(block, keys, "right")
                for span in zip(*(np.stack([first, last])[:, first < last] + start).tolist(), strict=True):
                    places += range(*span)
        rows = self._gather("id/row", places)
        exact = dict(zip(self.ids(rows), rows.tolist(), strict=True))
        loose: dict[int, int] = {}
        for text, row in exact.items():
            if match := _WHOLE_NUMBER.fullmatch(text):
                loose[int(match[1])] = -1 if int(match[1]) in loose else row
        found = [exact.get(text, loose.get(number, -1)) for text, number in zip(wanted, numbers, strict=True)]
        return np.array(found, np.int64)

    def kept(self, rows: RowNumbers) -> dict[str, list[str]]:
        return self._cells(rows, set(self.schema.kept))

    def text_columns(self, rows: RowNumbers) -> dict[str, list[str]]:
        """The kept columns, the dates, the categories and the free text."""
        return self._cells(rows, {column.name for column in self.schema.columns if column.kind not in (NUMBER, UNUSED)})

    def originals(self, rows: RowNumbers) -> dict[str, list[str]]:
        """The kept columns, then those that were learnt from, as the input had them. A sparse matrix is left out."""
        cells = self.text_columns(rows) | self._written_numbers(rows)
        ordered = sorted(self.schema.columns, key=lambda column: column.kind != KEPT)
        return {column.name: cells[column.name] for column in ordered if column.kind != UNUSED}

    def numbers(self, rows: RowNumbers) -> np.ndarray:
        """The columns `schema.numbers` in the input's own units, NaN where missing."""
        if "numbers" in self._file.datasets:
            return self._gather("numbers", rows).astype(float, copy=False)
        features, count = self.features_at(rows), len(self.schema.numbers)
        numbers = features[:, :count] + self.schema.offsets[:count]
        for feature, position in enumerate(self.schema.marked, self.columns - len(self.schema.marked)):
            if position < count:
                numbers[features[:, feature] == 1, position] = np.nan
        return numbers

    def shown(self, rows: RowNumbers) -> np.ndarray | None:
        return self._gather("shown", rows) if "shown" in self._file.datasets else None

    def _inputs(self, slots: slice | np.ndarray) -> Inputs:
        schema, sparse = self.schema, None
        with self._reading() as datasets:
            dense = fetch(datasets["features"], slots).astype(np.float32, copy=False)
            names = [f"texts/{i}" for i, column in enumerate(schema.columns) if column.kind == TEXT]
            texts = tuple(np.array(fetch_ragged(datasets, name, slots).cells(), object) for name in names)
            if schema.wide:
                sparse = schema.marks_matrix(fetch(datasets["marks"], slots))
            elif schema.matrix_columns:
                sparse = sparse_from(schema, fetch_ragged(datasets, "sparse", slots))
            return Inputs(dense, texts, sparse, fetch(datasets["group"], slots) if schema.group else None)

    def _cells(self, rows: RowNumbers, names: set[str]) -> dict[str, list[str]]:
        cells = {}
        for index, column in enumerate(self.schema.columns):
            if column.name in names and column.kind == TEXT:
                cells[column.name] = self._text(f"texts/{index}", self.slots_of(rows))
            elif column.name in names:
                cells[column.name] = self._text(f"columns/{index}", rows)
        return cells

    def _written_numbers(self, rows: RowNumbers) -> dict[str, list[str]]:
        """The columns of numbers: their text where the pool has it, else their shortest digits."""
        exact = "numbers" in self._file.datasets
        values = self._gather("numbers", rows) if exact else self.numbers(rows)
        cells = {
            column.name: as_text(numbers if exact or column.offset else numbers.astype(np.float32))
            for column, numbers in zip(self.schema.numbers, values.T, strict=True)
            if column.kind == NUMBER
        }
        if stretches := self._file.header.get("written"):  # each has a first row, and the columns held from there on
            for index, (row, line) in enumerate(zip(rows, self._text("written", rows), strict=True)):
                _, names = stretches[bisect_right(stretches, row, key=lambda stretch: stretch[0]) - 1]
                for name, cell in zip(names, line.split(BETWEEN_CELLS), strict=False):
                    if name in cells:
                        cells[name][index] = cell
        return cells

    def _gather(self, name: str, rows: RowNumbers) -> np.ndarray:
        with self._reading() as datasets:
            return gather(datasets[name], self._checked(rows))

    def _text(self, name: str, rows: RowNumbers) -> list[str]:
        with self._reading() as datasets:
            if name in datasets:
                return as_text(gather(datasets[name], self._checked(rows)))
            return gather_text(datasets, name, self._checked(rows))

    def _checked(self, rows: RowNumbers) -> np.ndarray:
        rows = np.asarray(rows, np.int64)
        if len(rows) and not 0 <= rows.min() <= rows.max() < self.rows:
            raise IndexError(f"the pool has rows 0 to {self.rows - 1}, not {rows.min()} to {rows.max()}")
        return rows

    @contextmanager
    def _reading(self) -> Iterator[dict[str, Stored]]:
        try:
            file = self._current()
            yield file.datasets
        except FileNotFoundError:
            raise self._lost("was deleted or moved") from None
        except EOFError:
            raise self._lost("was truncated") from None
        except OSError as error:
            raise self._lost(f"became unreadable ({error.strerror})") from error

    def _current(self) -> PoolFile:
        """The open file, or the one now at the path if it holds the same data, as after a second import."""
        status, old = os.stat(self._absolute), self._file
        if signature(status) == old.signature:
            return old
        try:
            new = PoolFile(self._absolute)
            columns = Schema.from_json(new.header["schema"]).columns
        except (*_DAMAGE, InputError):
            raise self._lost("was truncated" if status.st_size < old.signature[1] else "was overwritten") from None
        if (new.fingerprints, columns) != (old.fingerprints, self.schema.columns):
            raise self._lost("was replaced by other data")
        self._file = new
        return new

    def _lost(self, cause: str) -> AutodalError:
        return AutodalError(f"the pool {self.path} {cause} during the run. Put it back, then use `autodal resume`.")
