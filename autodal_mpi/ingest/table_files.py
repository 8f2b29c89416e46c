"""Opening each kind of table: CSV, workbooks, ARFF, Parquet, data frames and pools."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, compress, islice

import numpy as np
import pyarrow as pa

from autodal_mpi.errors import InputError
from autodal_mpi.ingest import arrow, grid
from autodal_mpi.ingest.blocks import BLOCK_CELLS
from autodal_mpi.ingest.delimited import open_delimited
from autodal_mpi.ingest.frames import frame_table
from autodal_mpi.ingest.reader import name_key
from autodal_mpi.ingest.sources import Source, name_of, reading
from autodal_mpi.ingest.table import Hints, OpenTable, Roles, TablePart
from autodal_mpi.ingest.vectors import spread_lists
from autodal_mpi.storage import limits
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.schema import NUMBER, Schema
from autodal_mpi.storage.text import as_text, listed

_TEXT_CELLS = 1 << 20  # in a part that passes through Python objects
# Read as text, since liac-arff knows no dates, cuts 1.5 to 1 in an integer column, and names no column in errors.
_ARFF_SCALAR = re.compile(r"""^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)(?:integer|real|numeric|date)\b.*""", re.I)


def open_table(
    source: Source,
    form: str,
    options: DataOptions,
    expected: Sequence[str],
    earlier: Schema | None = None,
    again: bool = False,
) -> OpenTable:
    """`expected` are column names that tell the header from a title above it.

    With an `earlier` import, its columns stay as they were then. `again` says that this is the same data.
    """
    with reading(name_of(source)):
        if form == "delimited":
            table = open_delimited(source, options, expected, not (again and earlier and earlier.rules == 1))
        elif form == "workbook":
            table = _workbook(source, options, expected)
        elif form == "arff":
            table = _arff(source, options.encoding)
        elif form == "frame":
            table = _frame(source, index_is_id=bool(earlier and earlier.id) if again else not options.id)
        else:
            table = {"parquet": _parquet, "pool": _pool}[form](source)
        label = options.label or (earlier and earlier.label) or ("" if again or options.label == "" else "label")
        whole = [options.id or table.roles.id or "", options.group or "", *options.keep, *options.text]
        whole += [earlier.id or "", *(column.name for column in earlier.columns)] if earlier else []
        return spread_lists(table, name_key(label), set(map(name_key, whole)))


def _workbook(path: str, options: DataOptions, expected: Sequence[str]) -> OpenTable:
    from autodal_mpi.ingest.workbook import read_sheet

    rows, notes = read_sheet(path, options.sheet, expected)
    head = grid.head_of(rows)
    header = grid.find_header(head, str(path), options, expected)
    body = (row for row in chain(head, rows) if row[0] > header.row and not grid.is_blank(row[1]))
    parts = _text_parts(body, len(header.columns))
    return OpenTable(str(path), header.columns, lambda _: parts, notes=notes + header.notes, machine_numbers=True)


def _text_parts(rows: Iterator[grid.Row], width: int) -> Iterator[TablePart]:
    while batch := list(islice(rows, max(1, _TEXT_CELLS // width))):
        numbers, cells = zip(*batch, strict=True)
        yield TablePart([arrow.from_cells(column) for column in zip(*cells, strict=True)], np.array(numbers), 0.0)


def _arff(path: str, encoding: str) -> OpenTable:
    import arff

    line_number = 0

    def lines() -> Iterator[str]:
        nonlocal line_number
        with grid.unpacked(path) as streams:
            for line in grid.text_lines(*streams, encoding, str(path)):
                line_number += 1
                yield _ARFF_SCALAR.sub(r"\1string", line.removeprefix("\ufeff"))

    def rows() -> Iterator[grid.Row]:
        try:
            for cells in content["data"]:
                yield line_number, ["" if cell is None else str(cell) for cell in cells]
        except arff.ArffException as error:
            error.line = line_number
            raise

    content = arff.load(lines(), return_type=arff.DENSE_GEN)
    names = grid.column_names([name for name, _ in content["attributes"]], str(path))
    nominal = {name for name, (_, kind) in zip(names, content["attributes"], strict=True) if isinstance(kind, list)}
    parts = _text_parts(rows(), len(names))
    return OpenTable(str(path), names, lambda _: parts, "line", roles=Roles(categorical=nominal), machine_numbers=True)


def _parquet(path: str) -> OpenTable:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(path, pre_buffer=False, buffer_size=1 << 16)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    size = max(sum(group.total_byte_size for group in groups), file.metadata.num_rows * file.metadata.num_columns)
    limits.check_unpacked(size, os.path.getsize(path), str(path))
    return _typed(
        str(path), lambda rows: file.iter_batches(rows, use_threads=False), file.metadata.num_rows, "row", Roles()
    )


def _frame(frame: Source, index_is_id: bool) -> OpenTable:
    table, roles = frame_table(frame, index_is_id)
    return _typed(name_of(frame), lambda rows: iter(table.to_batches(rows)), len(table), "position", roles)


def _typed(
    file: str, batches: Callable[[int], Iterator[pa.RecordBatch]], total: int, unit: str, roles: Roles
) -> OpenTable:
    """A table whose columns have Arrow's types."""
    if not total:
        raise InputError(f"{file} has no rows")
    head, origin = next(batch for batch in batches(1024) if len(batch)), int(unit == "row")
    first = _plain_columns(head)
    names = grid.column_names([name for name, _ in first], file)
    readable = [_is_readable(column) for _, column in first]
    roles.categorical = {n for n, (_, column) in zip(names, first, strict=True) if pa.types.is_dictionary(column.type)}
    unread = [name for name, fit in zip(names, readable, strict=True) if not fit]
    step = min(max(1, BLOCK_CELLS // max(len(names), head.nbytes // (8 * len(head)), 1)), 1 << 19)

    def parts(_: Hints) -> Iterator[TablePart]:
        done = 0
        for batch in batches(step):
            columns = [column for _, column in compress(_plain_columns(batch), readable)]
            yield TablePart(columns, np.arange(done, done + len(batch)) + origin, (done + len(batch)) / total)
            done += len(batch)

    notes = [f"{listed(unread)}: left out (nested or binary)"] if unread else []
    return OpenTable(file, list(compress(names, readable)), parts, unit, notes, roles)


def _plain_columns(batch: pa.RecordBatch) -> list[tuple[str, pa.Array]]:
    return [pair for named in zip(batch.schema.names, batch.columns, strict=True) for pair in _plain(*named)]


def _plain(name: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """A record's fields become columns, and float16, which Arrow can do little with, becomes float32."""
    if pa.types.is_struct(column.type):
        for field, values in zip(column.type, column.flatten(), strict=True):
            yield from _plain(f"{name}.{field.name}", values)
    elif isinstance(column.type, pa.FixedShapeTensorType):
        values = column.storage.flatten()
        for size in reversed(column.type.shape):
            values = pa.FixedSizeListArray.from_arrays(values, size)
        yield name, values
    else:
        yield name, column.cast(pa.float32()) if pa.types.is_float16(column.type) else column


def _is_readable(column: pa.Array) -> bool:
    depth = 0
    while arrow.is_list(column.type):
        column, depth = column.flatten(), depth + 1
    if arrow.is_numeric(column):
        return bool(len(column)) or depth < 2
    try:
        arrow.as_strings(column)
    except pa.ArrowException:
        return False
    return depth < 2


def _pool(path: str) -> OpenTable:
    """The table that a pool was made from."""
    pool = Pool(path)
    schema, label_names = pool.schema, np.array([*pool.label_names, ""], object)

    def columns(rows: np.ndarray) -> dict[str, pa.Array]:
        cells = pool.text_columns(rows)
        if schema.id:
            cells[schema.id] = pool.ids(rows)
        if schema.label and schema.options.task == "number":
            cells["label"] = as_text(pool.outcomes_at(rows))
        elif schema.label:
            cells["label"] = as_text(label_names[pool.label_codes_at(rows)])
        numbers = zip(schema.numbers, pool.numbers(rows).T, strict=True)
        found = {column.name: arrow.from_numbers(values) for column, values in numbers if column.kind == NUMBER}
        return found | {name: arrow.from_cells(column) for name, column in cells.items()}

    def parts(_: Hints) -> Iterator[TablePart]:
        step = max(1, BLOCK_CELLS // max(len(schema.columns), 16))
        for start in range(0, pool.rows, step):
            rows = np.arange(start, min(start + step, pool.rows))
            yield TablePart(list(columns(rows).values()), rows, (rows[-1] + 1) / pool.rows)

    return OpenTable(str(path), list(columns(np.arange(1))), parts, "index")
