"""Reading one table from its first row to its last, on rank 0 or, if it is a large CSV file, on any rank."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.ingest import arrow, totals
from autodal_mpi.ingest.blocks import Block, Placement, Portions, Sighting
from autodal_mpi.ingest.reader import Names, Purpose
from autodal_mpi.ingest.sources import reading
from autodal_mpi.ingest.table import Hints, TablePart
from autodal_mpi.ingest.table_blocks import BlockMaker
from autodal_mpi.storage.schema import CATEGORY, NUMBER
from autodal_mpi.storage.text import listed, quoted

_END_ROWS = 4096  # in which a word that marks totals must stand alone


class _Details(NamedTuple):
    lines: int  # blank ones included
    sums: np.ndarray
    tallies: dict[str, Any]  # by column


@dataclass(frozen=True)
class _TableRecipe:
    maker: BlockMaker

    def read(self, index: int) -> tuple[Block, Sighting] | None:
        maker = self.maker.blank_copy()
        table = maker.table
        assert table.slices
        with reading(table.file):
            part = table.slices.read(index, maker.hints(), 0)
            if not (part and len(part.numbers)):
                return None
            block = maker.make(table.spread(part))
        if maker.decisions() != self.maker.decisions():
            return None
        tallies = {name: tally for name, item in maker.plan.converters.items() if (tally := item.tally())}
        return block, Sighting(maker.places, block.labels, _Details(part.end, totals.sums_of(block.values), tallies))


class TablePortions(Portions):
    def __init__(self, maker: BlockMaker) -> None:
        self._maker, self._table, self._plan, self._places = maker, maker.table, maker.plan, maker.places
        self._slices, self._first_row = maker.table.slices, maker.places.rows
        self.count = self._slices.count if self._slices else 1
        self._line = self._slices.first_line if self._slices else 0  # the last one read
        self._done = 0.0
        self._totals = totals.Totals(len(self._plan.converters))
        self._recipe: _TableRecipe | None = None
        self._last: TablePart | None = None

    def is_free(self, index: int) -> bool:
        """The first rows settle what each column holds, and the first and the last may be totals."""
        return self._places.rows > self._first_row and index < self.count - 1 and not self._maker.is_sampling()

    def recipe(self) -> _TableRecipe:
        self._recipe = self._recipe or _TableRecipe(self._maker.blank_copy())
        return self._recipe

    def accept(self, sighting: Sighting) -> Placement:
        first_row, (lines, sums, tallies), codes = self._places.rows, sighting.details, {}
        self._places.extend(sighting.places, self._line)
        self._totals.skip(sums, sighting.places.rows)
        for position, (name, converter) in enumerate(self._plan.converters.items()):
            if name in tallies and (table := converter.absorb(tallies[name], first_row)) is not None:
                codes[position] = table
                self._recipe = None if converter.words.full else self._recipe
        self._line, self.next, self._last = self._line + lines, self.next + 1, None
        return self._placement(first_row, self.next / self.count, codes)

    def read_here(self) -> Iterator[tuple[Block, Placement]]:
        hints, schema = self._maker.hints() if self.next else Hints(), self._plan.schema
        for part in self._parts(hints):
            self._line = part.end
            if not len(part.numbers):
                continue
            first_row = self._places.rows
            if first_row == self._first_row:
                self._refuse_titled_totals(part, top=True)
            block, self._last = self._maker.make(part), part
            self._totals.add(block.values)
            vars(hints).update(vars(self._maker.hints()))
            if not self._table.machine_numbers:
                schema.decimal = schema.decimal or hints.decimal
            yield block, self._placement(first_row, part.done, {})
        self._recipe = None
        if self.next == self.count:
            self._finish()

    def _parts(self, hints: Hints) -> Iterator[TablePart]:
        with reading(self._table.file):
            if not self._slices:
                yield from self._table.parts(hints)
            elif part := self._slices.read(self.next, hints, self._line):
                self.next += 1
                yield self._table.spread(part)
                return
            else:
                yield from map(self._table.spread, self._slices.read_on(self.next, hints, self._line))
        self.next = self.count

    def _placement(self, first_row: int, done: float, codes: dict[int, np.ndarray]) -> Placement:
        if self._maker.purpose.new_rows:
            self._note_unseen()
        share, self._done = max(done - self._done, 0), max(done, self._done)
        return Placement(first_row, self._places.since(first_row), share, codes)

    def _finish(self) -> None:
        if self._places.rows == self._first_row:
            raise InputError(f"{self._table.file} has a header but no rows")
        if self._last:
            self._refuse_titled_totals(self._last, top=False)
        numbers = [position for position, item in enumerate(self._plan.converters.values()) if item.kind == NUMBER]
        if self._maker.purpose is not Purpose.IMPORT_AGAIN and (row := self._totals.summing_row(numbers)) is not None:
            where = self._places(self._first_row + row)
            raise _totals_error(f"{where} holds the sums of the other rows: it is a row of totals")

    def _refuse_titled_totals(self, part: TablePart, top: bool) -> None:
        if self._maker.purpose is Purpose.IMPORT_AGAIN:
            return
        table, label = self._table, self._plan.schema.label
        label = label and Names(table.columns, table.file).get(label)
        numbers = {name for name, item in self._plan.converters.items() if item.kind == NUMBER}
        start = 0 if top else max(len(part.numbers) - _END_ROWS, 0)
        texts = {
            name: arrow.as_strings(column[start : start + _END_ROWS])
            for name, column in zip(table.columns, part.columns, strict=True)
            if name == label or not (name in numbers or arrow.is_numeric(column))
        }
        if found := totals.titled_row(texts, label or None, top):
            row, name, cell = found
            where = f"{table.file}, {table.unit} {part.numbers[start + row]}, column {quoted(name)}"
            raise _totals_error(f"{where}: {quoted(cell)} marks a row of totals")

    def _note_unseen(self) -> None:
        notes = self._plan.schema.notes
        for name, converter in self._plan.converters.items():
            start = f"{name}: the run did not learn from the categories "
            told = converter.kind != CATEGORY or any(note.startswith(start) for note in notes)
            if not told and (unseen := converter.words.unseen()):
                notes.append(start + listed(unseen))


def _totals_error(finding: str) -> InputError:
    return InputError(f"{finding}, which is no example. Delete that row, and any subtotals.")
