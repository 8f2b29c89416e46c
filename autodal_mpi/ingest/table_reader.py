"""Reading data that comes as tables, and joining several files by column name."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autodal_mpi.errors import InputError
from autodal_mpi.ingest import arrow, totals
from autodal_mpi.ingest.bookkeeping import Bookkeeping
from autodal_mpi.ingest.converters import Converter, Notation
from autodal_mpi.ingest.grid import UNNAMED
from autodal_mpi.ingest.notation import learn_notation
from autodal_mpi.ingest.ranges import Ranges
from autodal_mpi.ingest.reader import Block, DataReader, Names, Purpose
from autodal_mpi.ingest.row_numbers import Suspect
from autodal_mpi.ingest.sources import Source, reading
from autodal_mpi.ingest.table import Hints, OpenTable, Part
from autodal_mpi.ingest.table_files import open_table
from autodal_mpi.ingest.table_plan import first_plan, later_plan
from autodal_mpi.storage import limits
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.pool_file import BETWEEN_CELLS
from autodal_mpi.storage.schema import CATEGORY, KEPT, NUMBER, TEXT, UNUSED, Column, Schema
from autodal_mpi.storage.text import listed, quoted


class TableReader(DataReader):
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
            plan = later_plan(self._first, options, self.place, schema, purpose)
        else:
            plan = first_plan(self._first, options, self.place)
        self.schema, self._converters, self._kept, self._shown = plan.schema, plan.converters, plan.kept, plan.shown
        self.inputs = [converter.column for converter in self._converters.values()]
        self._suspects = {name: Suspect(name) for name, item in self._converters.items() if not item.chosen}
        self._bookkeeping = Bookkeeping(len(self.inputs))
        self._told: set[str] = set()

    def blocks(self) -> Iterator[Block]:
        for index in range(len(self._sources)):
            table = self._open(index) if index else self._first
            self.schema.notes += [note for note in table.notes if note not in self.schema.notes]
            positions, hints = self._match(table), Hints()
            notation = Notation(self._options.decimal, missing=(*self._options.missing, *self.schema.options.missing))
            first_row, done, sums = self.rows, 0.0, totals.Totals(len(self.inputs))
            for part in _parts(table, hints):
                self.count(f"{table.file}, {table.unit}", part.numbers)
                columns = {name: part.columns[position] for name, position in positions.items()}
                if self.rows - len(part.numbers) == first_row:
                    self._refuse_titled_totals(table, part, top=True)
                with reading(table.file):
                    block = self._block(columns, self.rows - len(part.numbers), table, notation)
                sums.add(block.values)
                plain = (name for name, item in self._converters.items() if item.kind == NUMBER and item.plain)
                hints.numeric = {table.columns[positions[name]] for name in plain if name not in self._suspects}
                hints.decimal = notation.decimal
                block.share, done = (part.done - done) / len(self._sources), part.done
                yield block
            if self.rows == first_row:
                raise InputError(f"{table.file} has a header but no rows")
            self._refuse_titled_totals(table, part, top=False)
            self._refuse_summing_row(sums, first_row)

    def watch(self, values: np.ndarray, labelled: np.ndarray) -> None:
        if self.schema.label and self.purpose is Purpose.IMPORT:
            self._bookkeeping.add(values, labelled)

    def finish(self, ranges: Ranges) -> None:
        super().finish(ranges)
        converters = self._converters.values()
        for converter, with_labels in zip(converters, self._bookkeeping.found(), strict=True):
            if with_labels and not converter.chosen:
                converter.column.kind, converter.column.note = UNUSED, "filled in only where the label is"
            converter.finish()
        self._set_row_numbers_aside()
        if not self._learnt_names():  # then names, addresses or sequences are what is to be classified
            for converter in converters:
                if converter.column.kind == KEPT and not converter.column.kept and converter.words.is_lettered():
                    converter.words.learn_as_text()
        for name, made in self._first.vectors.items():
            if made == self._learnt_names():
                self.schema.shape = self._first.shapes[name]

    def recode(self, values: np.ndarray) -> np.ndarray:
        values, first = super().recode(values), len(self.schema.numbers)
        if first < values.shape[1]:
            values = np.require(values, np.result_type(values, np.float32), "W")
        for position, column in enumerate(self.schema.learnt[first:] + self.schema.wide, first):
            codes = np.nan_to_num(values[:, position], nan=-1).astype(int)
            values[:, position] = self._converters[column.name].words.positions()[codes]
        return values

    def _open(self, index: int) -> OpenTable:
        again = self.purpose is Purpose.IMPORT_AGAIN
        return open_table(*self._sources[index], self._options, self._expected, self._earlier, again)

    def _match(self, table: OpenTable) -> dict[str, int]:
        """Where this file has each column that is needed."""
        names, schema = Names(table.columns, table.file), self.schema
        reason = "the run learnt from it" if self._earlier else "the first file has it"
        found = {}
        if schema.datasets and not names.get(self.inputs[0].name):  # an array's columns had no names to match
            taken = (names.get("label"), schema.label, schema.id, schema.group, *self._kept)
            others = [name for name in table.columns if name not in taken]
            found = dict(zip(self._converters, others, strict=True)) if len(others) == len(self.inputs) else {}
        for name in filter(None, [*self._converters, *self._kept, *self._shown, schema.id, schema.group]):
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

    def _block(self, columns: dict[str, pa.Array], first_row: int, table: OpenTable, notation: Notation) -> Block:
        schema, converters = self.schema, self._converters
        texts = {name: arrow.as_strings(column) for name, column in columns.items() if not arrow.is_numeric(column)}
        columns |= texts
        for name, column in texts.items():
            if (lengths := arrow.packed(column).lengths).max() > limits.CELL_BYTES:
                raise limits.long_cell(f"{self.place(first_row + int(lengths.argmax()))}, column {quoted(name)}")
        others = {name: Converter.following(Column(name), self.place) for name in self._shown}
        if measured := schema.options.task == "number" and schema.label in columns and schema.label:
            others[measured] = Converter.following(Column(measured), self.place)
        known_mark = schema.decimal if self.purpose.new_rows else None
        learn_notation(notation, texts, others | converters, table, known_mark, lambda row: self.place(first_row + row))
        if not table.machine_numbers:
            schema.decimal = schema.decimal or notation.decimal

        block = Block(arrow.matrix([item.convert(columns[n], first_row, notation) for n, item in converters.items()]))
        block.clocks = {name: item.clock for name, item in converters.items() if item.clock is not None}
        carried = self._kept + [name for name, item in converters.items() if item.kind == TEXT]
        if self.purpose.new_rows:
            self._note_unseen()
        else:
            self._watch_suspects(block.values, table)
            carried += [name for name, item in converters.items() if item.kind != NUMBER or name in self._suspects]
            numbers = [name for name, item in converters.items() if item.kind in (None, NUMBER)]
            if written := [name for name in numbers if name in texts or arrow.has_long_numbers(columns[name])]:
                block.written = written, arrow.joined([columns[name] for name in written], BETWEEN_CELLS)
        block.carried = {name: arrow.packed(arrow.as_strings(columns[name])) for name in dict.fromkeys(carried)}
        if measured:
            unknown = Notation(notation.decimal, missing=schema.options.unknown or ())
            block.outcomes = arrow.matrix([others[measured].convert(columns[measured], first_row, unknown)])[:, 0]
        elif schema.label in columns:
            block.labels = arrow.distinct(arrow.as_strings(columns[schema.label]))
        if schema.id:
            block.ids = arrow.packed(pc.utf8_trim_whitespace(arrow.as_strings(columns[schema.id])))
        if schema.group:
            block.groups = self.group_keys(*arrow.distinct(arrow.as_strings(columns[schema.group])))
        if self._shown:
            block.shown = arrow.matrix([others[n].convert(columns[n], first_row, notation) for n in self._shown])
        return block

    def _watch_suspects(self, values: np.ndarray, table: OpenTable) -> None:
        """Row numbers start again in each file, so only the first can show them."""
        for position, (name, converter) in enumerate(self._converters.items()):
            if name in self._suspects and not (
                converter.kind == NUMBER and (table is not self._first or self._suspects[name].add(values[:, position]))
            ):
                del self._suspects[name]

    def _set_row_numbers_aside(self) -> None:
        candidates = [column for column in self.inputs if not (column.kept and column.kind == KEPT)]
        for name, suspect in self._suspects.items() if len(candidates) > 1 else ():
            column = self._converters[name].column
            if column.kind == NUMBER and not column.unit and suspect.counts_rows():
                column.kind, column.note, column.kept = KEPT, "looks like a row number or an id", True

    def _learnt_names(self) -> list[str]:
        return [column.name for column in self.inputs if column.kind not in (KEPT, UNUSED)]

    def _refuse_titled_totals(self, table: OpenTable, part: Part, top: bool) -> None:
        if self.purpose is Purpose.IMPORT_AGAIN:
            return
        label = self.schema.label and Names(table.columns, table.file).get(self.schema.label)
        numbers = {name for name, item in self._converters.items() if item.kind == NUMBER}
        ends = slice(0, 4096) if top else slice(max(len(part.numbers) - 4096, 0), len(part.numbers))
        texts = {
            name: arrow.as_strings(column[ends])
            for name, column in zip(table.columns, part.columns, strict=True)
            if name == label or not (name in numbers or arrow.is_numeric(column))
        }
        if found := totals.titled_row(texts, label or None, top):
            row, name, cell = found
            where = self.place(self.rows - len(part.numbers) + ends.start + row)
            raise _totals_error(f"{where}, column {quoted(name)}: {quoted(cell)} marks a row of totals")

    def _refuse_summing_row(self, sums: totals.Totals, first_row: int) -> None:
        numbers = [position for position, item in enumerate(self._converters.values()) if item.kind == NUMBER]
        if self.purpose is not Purpose.IMPORT_AGAIN and (row := sums.summing_row(numbers)) is not None:
            raise _totals_error(
                f"{self.place(first_row + row)} holds the sums of the other rows: it is a row of totals"
            )

    def _note_unseen(self) -> None:
        for name, converter in self._converters.items():
            if converter.kind == CATEGORY and name not in self._told and (unseen := converter.words.unseen()):
                self._told.add(name)
                self.schema.notes.append(f"{name}: the run did not learn from the categories {listed(unseen)}")


def _totals_error(finding: str) -> InputError:
    return InputError(f"{finding}, which is no example. Delete that row, and any subtotals.")


def _parts(table: OpenTable, hints: Hints) -> Iterator[Part]:
    with reading(table.file):
        yield from table.parts(hints)
