"""Turning the parts of a table into blocks."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autodal_mpi.ingest import arrow
from autodal_mpi.ingest.blocks import Block, Places, group_keys
from autodal_mpi.ingest.converters import Converter, Notation
from autodal_mpi.ingest.notation import learn_notation
from autodal_mpi.ingest.reader import Purpose
from autodal_mpi.ingest.row_numbers import Suspect
from autodal_mpi.ingest.sources import reading
from autodal_mpi.ingest.table import Hints, OpenTable, TablePart
from autodal_mpi.ingest.table_plan import TablePlan
from autodal_mpi.storage import limits
from autodal_mpi.storage.pool_file import BETWEEN_CELLS
from autodal_mpi.storage.schema import NUMBER, TEXT, Column
from autodal_mpi.storage.text import Text, quoted


class BlockMaker:
    """For one file. What it learns about the columns goes into the `plan`, which all files share."""

    def __init__(
        self,
        plan: TablePlan,
        table: OpenTable,
        positions: dict[str, int],
        notation: Notation,
        places: Places,
        purpose: Purpose,
    ) -> None:
        self.plan, self.table, self.notation, self.places, self.purpose = plan, table, notation, places, purpose
        self._positions = positions
        self._first_file = not places.rows  # row numbers start again in each file, so only this one can show them

    def make(self, part: TablePart) -> Block:
        first_row = self.places.rows
        self.places.count(f"{self.table.file}, {self.table.unit}", part.numbers)
        with reading(self.table.file):
            return self._block({name: part.columns[position] for name, position in self._positions.items()}, first_row)

    def hints(self) -> Hints:
        plain = (name for name, item in self.plan.converters.items() if item.kind == NUMBER and item.plain)
        numeric = {self.table.columns[self._positions[name]] for name in plain if name not in self.plan.suspects}
        return Hints(numeric, self.notation.decimal)

    def is_sampling(self) -> bool:
        return self._first_file and not all(suspect.has_enough() for suspect in self.plan.suspects.values())

    def decisions(self) -> list[Any]:
        """All that the making of a block depends on."""
        converters = [converter.decisions() for converter in self.plan.converters.values()]
        return [replace(self.notation), [*self.plan.suspects], self.is_sampling(), converters]

    def blank_copy(self) -> "BlockMaker":
        """A maker with the same decisions, which has seen no rows."""
        other = copy.copy(self)
        other.places, other.notation = Places(), replace(self.notation)
        converters = {name: converter.blank_copy(other.places) for name, converter in self.plan.converters.items()}
        suspects: dict[str, Suspect] = {name: copy.copy(suspect) for name, suspect in self.plan.suspects.items()}
        other.plan = replace(self.plan, converters=converters, suspects=suspects)
        return other

    def _block(self, columns: dict[str, pa.Array], first_row: int) -> Block:
        plan, notation, place = self.plan, self.notation, self.places
        schema, converters = plan.schema, plan.converters
        texts = {name: arrow.as_strings(column) for name, column in columns.items() if not arrow.is_numeric(column)}
        columns |= texts
        for name, column in texts.items():
            if (lengths := arrow.packed(column).lengths).max() > limits.CELL_BYTES:
                raise limits.long_cell(f"{place(first_row + int(lengths.argmax()))}, column {quoted(name)}")
        others = {name: Converter.following(Column(name), place) for name in plan.shown}
        if measured := schema.options.task == "number" and schema.label in columns and schema.label:
            others[measured] = Converter.following(Column(measured), place)
        known_mark = schema.decimal if self.purpose.new_rows else None
        learn_notation(notation, texts, others | converters, self.table, known_mark, lambda row: place(first_row + row))

        block = Block(arrow.matrix([item.convert(columns[n], first_row, notation) for n, item in converters.items()]))
        block.clocks = {name: item.clock for name, item in converters.items() if item.clock is not None}
        carried = plan.kept + [name for name, item in converters.items() if item.kind == TEXT]
        if not self.purpose.new_rows:
            self._watch_suspects(block.values)
            carried += [name for name, item in converters.items() if item.kind != NUMBER or name in plan.suspects]
            block.written = self._written(columns, len(block.values))
        block.carried = {name: arrow.packed(arrow.as_strings(columns[name])) for name in dict.fromkeys(carried)}
        if measured:
            unknown = Notation(notation.decimal, missing=schema.options.unknown or ())
            block.outcomes = arrow.matrix([others[measured].convert(columns[measured], first_row, unknown)])[:, 0]
        elif schema.label in columns:
            block.labels = arrow.distinct(arrow.as_strings(columns[schema.label]))
        if schema.id:
            block.ids = arrow.packed(pc.utf8_trim_whitespace(arrow.as_strings(columns[schema.id])))
        if schema.group:
            block.groups = group_keys(arrow.distinct(arrow.as_strings(columns[schema.group])), place, schema.group)
        if plan.shown:
            block.shown = arrow.matrix([others[n].convert(columns[n], first_row, notation) for n in plan.shown])
        return block

    def _written(self, columns: dict[str, pa.Array], rows: int) -> tuple[list[str], Text]:
        """The numbers that came as text, or that have more digits than a feature holds."""
        numbers = [name for name, item in self.plan.converters.items() if item.kind in (None, NUMBER)]
        names = [n for n in numbers if not arrow.is_numeric(columns[n]) or arrow.has_long_numbers(columns[n])]
        if not names:
            return names, Text(np.zeros(rows, np.int32), np.empty(0, np.uint8))
        return names, arrow.joined([columns[name] for name in names], BETWEEN_CELLS)

    def _watch_suspects(self, values: np.ndarray) -> None:
        suspects = self.plan.suspects
        for position, (name, converter) in enumerate(self.plan.converters.items()):
            if name in suspects and not (
                converter.kind == NUMBER and (not self._first_file or suspects[name].add(values[:, position]))
            ):
                del suspects[name]
