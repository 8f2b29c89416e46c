"""Reading data that comes as tables: giving each column its job, and joining several files by column name."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autodal_mpi.errors import InputError
from autodal_mpi.ingest import arrow, cells
from autodal_mpi.ingest.converters import Converter
from autodal_mpi.ingest.grid import UNNAMED
from autodal_mpi.ingest.ranges import Ranges
from autodal_mpi.ingest.reader import Block, DataReader, Names, check_roles
from autodal_mpi.ingest.row_numbers import Suspect, is_id_name
from autodal_mpi.ingest.sources import Source, reading
from autodal_mpi.ingest.table import Hints, OpenTable, Part
from autodal_mpi.ingest.table_files import open_table
from autodal_mpi.storage import limits
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.schema import CATEGORY, KEPT, NUMBER, UNUSED, Column, Schema
from autodal_mpi.storage.spellings import is_missing
from autodal_mpi.storage.text import listed, quoted

_SAMPLE_CELLS = 50_000
_TOTALS = {"total", "totals", "grand total", "sum", "average", "mean"}


class TableReader(DataReader):
    def __init__(self, sources: list[tuple[Source, str]], options: DataOptions, schema: Schema | None) -> None:
        super().__init__()
        self._sources, self._options, self._predicting = sources, options, schema is not None
        self._expected = [schema.learnt[0].name] if schema else [options.label or options.id or "label"]
        self._first = open_table(*sources[0], options, self._expected)
        self._converters: dict[str, Converter] = {}
        self._told: set[str] = set()
        if schema:
            self._follow(schema, self._first)
        else:
            self._plan(self._first)
        self.inputs = [converter.column for converter in self._converters.values()]
        self._suspects = {name: Suspect(name) for name, item in self._converters.items() if not item.chosen}

    def _plan(self, table: OpenTable) -> None:
        options, names = self._options, Names(table.columns, table.file)

        def select(wanted: tuple[str, ...], option: str) -> dict[str, None]:
            return dict.fromkeys(names.select([n for name in wanted for n in table.vectors.get(name, [name])], option))

        label = table.columns[-1] if options.no_header and options.label is None else names.label(options, "label")
        id = names.require(options.id, "named by --id") if options.id else None
        features, kept = select(options.features, "--features"), select(options.keep, "--keep")
        text, self._shown = select(options.text, "--text"), [*select(tuple(filter(None, [options.show])), "--show")]
        check_roles(label, id, [*features], [*kept], self._shown)
        self.schema = Schema([], options, label, id)
        for name in table.columns:
            if name in (label, id):
                continue
            self.schema.columns.append(column := Column(name, dates=options.dates))
            chosen = name in features or name in text
            if name in kept:
                column.kind = KEPT
            elif name not in features and (features or name in self._shown):
                column.kind, column.note = UNUSED, "not among the features"
            elif is_id_name(name) and not chosen:
                column.kind, column.note = KEPT, "named like an id"
            else:
                declared = name in text or name in table.categorical
                self._converters[name] = Converter(
                    column, CATEGORY if declared else None, chosen or declared, self.place
                )
        self._kept = self.schema.kept
        if list(self._converters) in table.vectors.values():
            self.schema.shape = (len(self._converters),)
        if not self._converters:
            raise InputError(
                f"{table.file} has no column to learn from. Its columns are {listed(table.columns)}. "
                "They must be separated by commas, semicolons, tabs, bars or single spaces."
            )

    def _follow(self, schema: Schema, table: OpenTable) -> None:
        options, names = self._options, Names(table.columns, table.file)
        id = names.require(options.id, "named by --id") if options.id else schema.id and names.get(schema.id)
        self.schema, self._shown = replace(schema, label=None, id=id, notes=[]), []
        self._kept = [*filter(names.get, schema.kept), *names.select(options.keep, "--keep")]
        for column in schema.learnt:
            column = replace(column, dates=options.dates or column.dates)
            self._converters[column.name] = Converter(column, column.kind, True, self.place)

    def blocks(self) -> Iterator[Block]:
        for index, source in enumerate(self._sources):
            table = open_table(*source, self._options, self._expected) if index else self._first
            self.schema.notes += table.notes
            positions, hints = self._match(table), Hints(decimal=self._options.decimal)
            rows_before, done = self.rows, 0.0
            for part in _parts(table, hints):
                self.count(f"{table.file}, {table.unit}", part.numbers)
                columns = {name: part.columns[position] for name, position in positions.items()}
                with reading(table.file):
                    block = self._block(columns, len(part.numbers), table, hints)
                plain = (name for name, item in self._converters.items() if item.kind == NUMBER and item.plain)
                hints.numeric = {table.columns[positions[name]] for name in plain}
                block.share, done = (part.done - done) / len(self._sources), part.done
                yield block
            if self.rows == rows_before:
                raise InputError(f"{table.file} has a header but no rows")
            self._refuse_totals(part, table, block)

    def _refuse_totals(self, last: Part, table: OpenTable, block: Block) -> None:
        if block.labels and not is_missing(block.labels[0][block.labels[1][-1]]):
            return
        texts = [
            (name, column)
            for name, column in zip(table.columns, last.columns, strict=True)
            if not arrow.is_numeric(column)
        ]
        for name, column in texts[:2]:
            cell = arrow.as_strings(column[-1:])[0].as_py()
            if cells.folded(cell).rstrip(":") in _TOTALS and arrow.as_strings(column).to_pylist().count(cell) == 1:
                raise InputError(
                    f"{self.place(self.rows - 1)}, column {quoted(name)}: {quoted(cell)} marks a row of totals, "
                    "which is no example. Delete that row."
                )

    def _match(self, table: OpenTable) -> dict[str, int]:
        """Where this file has each column that is needed."""
        names, schema = Names(table.columns, table.file), self.schema
        reason = "the run learnt from it" if self._predicting else "the first file has it"
        found = {}
        if schema.datasets and not names.get(self.inputs[0].name):  # an array's columns had no names to match
            others = [name for name in table.columns if name not in (names.get("label"), schema.id, *self._kept)]
            found = dict(zip(self._converters, others, strict=True)) if len(others) == len(self.inputs) else {}
        for name in filter(None, [*self._converters, *self._kept, *self._shown, schema.id]):
            found[name] = found.get(name) or names.require(name, reason)
        if schema.label and (label := names.get(schema.label)):
            found[schema.label] = label
        elif schema.label:
            schema.notes.append(f"{table.file}: no column {schema.label}, so its labels are unknown")
        known = set(found.values())
        extra = [name for name in table.columns if name not in known and not name.startswith(UNNAMED)]
        if extra and not (self._predicting or self._options.features):
            raise InputError(f"{table.file} has columns that {self._first.file} lacks: {listed(extra)}")
        positions = {name: position for position, name in enumerate(table.columns)}
        return {name: positions[own] for name, own in found.items()}

    def _block(self, columns: dict[str, pa.Array], rows: int, table: OpenTable, hints: Hints) -> Block:
        first_row, schema = self.rows - rows, self.schema
        texts = {name: arrow.as_strings(column) for name, column in columns.items() if not arrow.is_numeric(column)}
        columns |= texts
        for name, column in texts.items():
            if (lengths := arrow.packed(column).lengths).max() > limits.CELL_BYTES:
                raise limits.long_cell(f"{self.place(first_row + int(lengths.argmax()))}, column {quoted(name)}")
        hints.decimal = hints.decimal or self._decimal_mark(texts, first_row, table)
        converted = [item.convert(columns[name], first_row, hints.decimal) for name, item in self._converters.items()]
        block = Block(arrow.matrix(converted))
        for name in self._kept:
            block.carried[name] = arrow.packed(arrow.as_strings(columns[name]))
        for position, (name, converter) in enumerate({} if self._predicting else self._converters.items()):
            if converter.kind != NUMBER:
                block.carried[name] = arrow.packed(arrow.as_strings(columns[name]))
                self._suspects.pop(name, None)
            elif name in self._suspects:
                # Row numbers start again in each file, so only the first can show them.
                if table is self._first and not self._suspects[name].add(block.values[:, position]):
                    del self._suspects[name]
                else:
                    block.carried[name] = block.values[:, position]
        if schema.label in columns:
            block.labels = arrow.distinct(arrow.as_strings(columns[schema.label]))
        if schema.id:
            block.ids = arrow.packed(pc.utf8_trim_whitespace(arrow.as_strings(columns[schema.id])))
        if self._shown:
            shown = (Converter(Column(name), NUMBER, True, self.place) for name in self._shown)
            block.shown = arrow.matrix([c.convert(columns[c.column.name], first_row, hints.decimal) for c in shown])
        if self._predicting:
            self._note_unseen()
        return block

    def _decimal_mark(self, texts: dict[str, pa.Array], first_row: int, table: OpenTable) -> str | None:
        names = [name for name, item in self._converters.items() if item.kind in (None, NUMBER) and name in texts]
        sample = {name: texts[name][: 1 + _SAMPLE_CELLS // len(names)].to_pylist() for name in names}
        mark = cells.decimal_mark(cell for row in zip(*sample.values(), strict=True) for cell in row if cell)
        for name, column in sample.items() if mark == (None if table.european else ",") else ():
            for row, cell in enumerate(column, first_row):
                if cells.needs_decimal_mark(cell) and (not mark or "." in cell):
                    raise InputError(
                        f"{self.place(row)}, column {quoted(name)}: {quoted(cell)} could have a decimal mark or a "
                        "thousands separator. Name the file's decimal mark with --decimal . or --decimal ,"
                    )
        return mark

    def _note_unseen(self) -> None:
        for name, converter in self._converters.items():
            if converter.kind == CATEGORY and name not in self._told and (unseen := converter.unseen()):
                self._told.add(name)
                self.schema.notes.append(f"{name}: the run did not learn from the categories {listed(unseen)}")

    def finish(self, ranges: Ranges) -> None:
        super().finish(ranges)
        for converter in self._converters.values():
            converter.finish()
        for name, suspect in self._suspects.items() if len(self.inputs) > 1 else ():
            column = self._converters[name].column
            if suspect.counts_rows():
                column.kind, column.note = KEPT, "looks like a row number or an id"
            elif suspect.never_repeats():
                column.note = "no two rows are alike, so if it is an id, name it with --id or --keep"

    def recode(self, values: np.ndarray) -> np.ndarray:
        values, first = super().recode(values), len(self.schema.numbers)
        if first < values.shape[1]:
            values = np.require(values, np.result_type(values, np.float32), "W")
        for position, column in enumerate(self.schema.learnt[first:], first):
            codes = np.nan_to_num(values[:, position], nan=-1).astype(int)
            values[:, position] = self._converters[column.name].positions()[codes]
        return values


def _parts(table: OpenTable, hints: Hints) -> Iterator[Part]:
    with reading(table.file):
        yield from (part for part in table.parts(hints) if len(part.numbers))
