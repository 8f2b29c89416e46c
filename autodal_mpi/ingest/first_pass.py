"""The first pass of an import: each block is examined, and set aside in scratch files."""

from typing import NamedTuple

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.carried import Carried, IdIndex, WrittenNumbers
from autodal_mpi.ingest.label_column import LabelColumn
from autodal_mpi.ingest.ranges import Ranges
from autodal_mpi.ingest.reader import Block, DataReader, Purpose
from autodal_mpi.parallel.signals import check_stop
from autodal_mpi.storage import limits
from autodal_mpi.storage.sorting import RaggedSorter, Scratch, Sorter, scramble
from autodal_mpi.storage.spellings import is_missing

EXACT_CELLS = 1 << 23  # up to this size a pool also keeps its numbers unrounded, to show them to the oracle
_MEDIAN_ROWS, _MEDIAN_CELLS = 4096, 1 << 22


class _Piece(NamedTuple):
    rows: np.ndarray
    arrays: list[np.ndarray]
    share: float


class FirstPass:
    def __init__(self, reader: DataReader, scratch: Scratch, *for_shuffling: Scratch) -> None:
        self.reader, self.schema, self.scratch = reader, reader.schema, scratch
        self.ranges = Ranges(len(reader.inputs))
        self._labels = LabelColumn(self.schema.label or "", self.schema.options, reader.place, self.schema.rules)
        self.outcome_count = 0
        # By slot: rows, values, label codes, then the `extras`.
        self.shuffle = Sorter(*for_shuffling)
        self.extras: dict[str, type] = {"outcome": np.float64} if self.schema.options.task == "number" else {}
        self.extras |= {"group": np.int64} if self.schema.group else {}
        self.clocks: dict[str, Sorter] = {}  # a column that starts blank has none for its first rows
        self.sparse = RaggedSorter(scratch)
        # In input order.
        self.exact: list[np.ndarray] = []
        self.carried: dict[str, Carried] = {}
        self.shown, self.written = Carried(scratch), WrittenNumbers(scratch)
        self.ids = IdIndex(scratch, lambda row: f"{reader.place(row)}, column {reader.schema.id!r}")

    def take_in(self, block: Block) -> _Piece:
        """The part of the first pass that has to go in order."""
        check_stop()
        rows = np.arange(self.ranges.rows, self.ranges.rows + len(block.values))
        values = self.ranges.add(block.values, self.reader.cell)
        spellings, indices = block.labels or ([""], np.zeros(len(rows), int))
        codes = self._labels.add(spellings, indices)
        outcomes = self._outcomes(block, rows)
        unknown = self.schema.options.unknown or ()
        named = np.array([not (is_missing(cell) or cell.strip() in unknown) for cell in spellings])
        self.reader.watch(block.values, named[indices] | ~np.isnan(outcomes))
        self.outcome_count += int(np.count_nonzero(~np.isnan(outcomes)))
        if self.ranges.rows * values.shape[1] <= EXACT_CELLS:
            self.exact.append(block.values)
        else:
            self.exact.clear()
        for name, cells in block.carried.items():
            self.carried.setdefault(name, Carried(self.scratch)).add(cells)
        for name, clock in block.clocks.items():
            self.clocks.setdefault(name, Sorter(self.scratch)).add(scramble(rows), clock)
        self.written.add(rows, block.written)
        if block.sparse:
            self.sparse.add(scramble(rows), block.sparse.lengths, block.sparse.data)
        if block.shown is not None:
            self.shown.add(block.shown)
        if block.ids:
            self.ids.add(block.ids, rows)
        extras = {"outcome": outcomes, "group": block.groups}
        return _Piece(rows, [values, codes, *(np.asarray(extras[name]) for name in self.extras)], block.share)

    def set_aside(self, piece: _Piece) -> float:
        self.shuffle.add(scramble(piece.rows), piece.rows, *piece.arrays)
        return piece.share

    def finish(self) -> None:
        """Complete the schema."""
        self.label_counts, self.label_lookup = self._labels.finish()
        if self.reader.purpose is Purpose.IMPORT_AGAIN:
            return
        schema = self.schema
        self.reader.finish(self.ranges)
        for position, column in zip(self.reader.positions(schema.numbers), schema.numbers, strict=True):
            self.ranges.describe(position, column)
        if not (schema.feature_names or schema.digested):
            raise InputError("no column is left to learn from:\n  " + "\n  ".join(schema.summary()))
        limits.check_columns(len(schema.feature_names), "the data, with a column for each category")
        if schema.numbers:
            self._choose_fills()

    def _outcomes(self, block: Block, rows: np.ndarray) -> np.ndarray:
        if block.outcomes is None:
            return np.full(len(rows), np.nan)
        if len(endless := rows[np.isinf(block.outcomes)]):
            where = f"{self.reader.place(endless[0])}, column {self.schema.label!r}"
            raise InputError(f"{where}: the outcome is infinite. Put a number there, or leave the cell empty.")
        return block.outcomes.astype(float)

    def _choose_fills(self) -> None:
        """A missing number becomes the median of the first slots, which are a random sample."""
        numbers = self.schema.numbers
        _, (_, _, sample, *_) = self.shuffle.merge(
            self.shuffle.plan(min(_MEDIAN_ROWS, _MEDIAN_CELLS // len(self.reader.inputs)))[0]
        )
        ordered = np.sort(np.ascontiguousarray(self.schema.centred(self.reader.recode(sample)).T))
        for cells, position, column in zip(ordered, self.reader.positions(numbers), numbers, strict=False):
            if present := len(cells) - np.count_nonzero(np.isnan(cells)):
                column.fill = float(cells[(present - 1) // 2])
            elif column.missing < self.ranges.rows:
                column.fill = float(self.ranges.low[position] - column.offset)
