"""Reading data that comes as tables, and joining several files by column name."""

from collections.abc import Iterator

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.converters import Notation
from autodal_mpi.ingest.grid import UNNAMED
from autodal_mpi.ingest.ranges import Ranges
from autodal_mpi.ingest.reader import DataReader, Names, Purpose, Recoder
from autodal_mpi.ingest.sources import Source
from autodal_mpi.ingest.table import OpenTable
from autodal_mpi.ingest.table_blocks import BlockMaker
from autodal_mpi.ingest.table_files import open_table
from autodal_mpi.ingest.table_plan import first_plan, later_plan
from autodal_mpi.ingest.table_portions import TablePortions
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.schema import KEPT, NUMBER, UNUSED, Schema
from autodal_mpi.storage.text import listed


class TableReader(DataReader):
    has_named_columns = True

    def __init__(
        self, sources: list[tuple[Source, str]], options: DataOptions, schema: Schema | None, purpose: Purpose
    ) -> None:
        super().__init__(purpose)
        self._sources, self._options, self._earlier = sources, options, schema
        self._expected = [options.label or options.id or "label"]
        if schema and purpose.new_rows:
            self._expected = [column.name for column in (schema.learnt + schema.wide + schema.texts)[:1]]
        self._first = self._open(0)
        if schema:
            plan = later_plan(self._first, options, self.places, schema, purpose)
        else:
            plan = first_plan(self._first, options, self.places)
        self.is_divisible = self._first.slices is not None
        self._plan, self.schema, self._converters = plan, plan.schema, plan.converters
        self.inputs = [converter.column for converter in self._converters.values()]

    def files(self) -> Iterator[TablePortions]:
        for index in range(len(self._sources)):
            table = self._open(index) if index else self._first
            self.schema.notes += [note for note in table.notes if note not in self.schema.notes]
            notation = Notation(self._options.decimal, missing=(*self._options.missing, *self.schema.options.missing))
            yield TablePortions(BlockMaker(self._plan, table, self._match(table), notation, self.places, self.purpose))

    def finish(self, ranges: Ranges, with_labels: np.ndarray) -> None:
        super().finish(ranges, with_labels)
        converters = self._converters.values()
        for converter, bookkeeping in zip(converters, with_labels, strict=True):
            if bookkeeping and not converter.chosen:
                converter.column.kind, converter.column.note = UNUSED, "filled in only where the label is"
            converter.finish()
        self._set_row_numbers_aside()
        if not self._learnt_names():  # then names, addresses or sequences are what is to be classified
            for converter in converters:
                if converter.column.kind == KEPT and not converter.column.kept and converter.words.is_lettered():
                    converter.words.learn_as_text()
        for column in self.inputs:
            if column.name in self._plan.kept:  # for --show
                column.kind, column.kept = KEPT if column.kind == UNUSED else column.kind, True
        for name, made in self._first.vectors.items():
            if made == self._learnt_names():
                self.schema.shape = self._first.shapes[name]

    def recoder(self) -> Recoder:
        first = len(self.schema.numbers)
        coded = enumerate(self.schema.learnt[first:] + self.schema.wide, first)
        tables = {position: self._converters[column.name].words.positions() for position, column in coded}
        return Recoder(super().recoder().positions, tables)

    def _open(self, index: int) -> OpenTable:
        again = self.purpose is Purpose.IMPORT_AGAIN
        return open_table(*self._sources[index], self._options, self._expected, self._earlier, again)

    def _match(self, table: OpenTable) -> dict[str, int]:
        """Where this file has each column that is needed."""
        names, schema = Names(table.columns, table.file), self.schema
        reason = "the run learnt from it" if self._earlier else "the first file has it"
        found = {}
        if schema.datasets and not names.get(self.inputs[0].name):  # an array's columns had no names to match
            taken = (names.get("label"), schema.label, schema.id, schema.group, *self._plan.kept)
            others = [name for name in table.columns if name not in taken]
            found = dict(zip(self._converters, others, strict=True)) if len(others) == len(self.inputs) else {}
        for name in filter(None, [*self._converters, *self._plan.kept, *self._plan.shown, schema.id, schema.group]):
            found[name] = found.get(name) or names.require(name, reason)
        if schema.label and (label := names.get(schema.label)):
            found[schema.label] = label
        elif schema.label and self.purpose is not Purpose.IMPORT_AGAIN:
            schema.notes.append(f"{table.file}: no column {schema.label}, so its labels are unknown")
        known = set(found.values())
        extra = [name for name in table.columns if name not in known and not name.startswith(UNNAMED)]
        if extra and not (self._earlier or self._options.features):
            raise InputError(f"{table.file} has columns that {self._first.file} lacks: {listed(extra)}")
        positions = {name: position for position, name in enumerate(table.columns)}
        return {name: positions[own] for name, own in found.items()}

    def _set_row_numbers_aside(self) -> None:
        candidates = [column for column in self.inputs if not (column.kept and column.kind == KEPT)]
        for name, suspect in self._plan.suspects.items() if len(candidates) > 1 else ():
            column = self._converters[name].column
            if column.kind == NUMBER and not column.unit and suspect.counts_rows():
                column.kind, column.note, column.kept = KEPT, "looks like a row number or an id", True

    def _learnt_names(self) -> list[str]:
        return [column.name for column in self.inputs if column.kind not in (KEPT, UNUSED)]
