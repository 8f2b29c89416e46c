"""Opening each kind of table: CSV, workbooks, ARFF, Parquet, data frames and pools."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autodal_mpi.errors import InputError
from autodal_mpi.ingest import arrow, grid
from autodal_mpi.ingest.delimited import open_delimited
from autodal_mpi.ingest.reader import BLOCK_CELLS
from autodal_mpi.ingest.sources import Source, name_of, reading
from autodal_mpi.ingest.table import Hints, OpenTable, Part
from autodal_mpi.storage import limits
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.schema import NUMBER
from autodal_mpi.storage.text import as_text, listed, quoted

_TEXT_CELLS = 1 << 20  # in a part that passes through Python objects
# Read as text, since liac-arff knows no dates, cuts 1.5 to 1 in an integer column, and names no column in errors.
_ARFF_SCALAR = re.compile(r"""^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)(?:integer|real|numeric|date)\b.*""", re.I)


def open_table(source: Source, form: str, options: DataOptions, expected: Sequence[str]) -> OpenTable:
    """`expected` are column names that tell the header from a title above it."""
    with reading(name_of(source)):
        if form == "delimited":
            return open_delimited(source, options, expected)
        if form == "workbook":
            return _workbook(source, options, expected)
        if form == "arff":
            return _arff(source, options.encoding)
        return {"parquet": _parquet, "frame": _frame, "pool": _pool}[form](source)


def _workbook(path: str, options: DataOptions, expected: Sequence[str]) -> OpenTable:
    from autodal_mpi.ingest.workbook import read_sheet

    rows, notes = read_sheet(path, options.sheet, expected)
    head = grid.head_of(rows)
    header = grid.find_header(head, str(path), options, expected)
    body = (row for row in chain(head, rows) if row[0] > header.row and not grid.is_blank(row[1]))
    return OpenTable(
        str(path), header.columns, lambda _: _text_parts(body, len(header.columns)), notes=notes + header.notes
    )


def _text_parts(rows: Iterator[grid.Row], width: int) -> Iterator[Part]:
    while batch := list(islice(rows, max(1, _TEXT_CELLS // width))):
        numbers, cells = zip(*batch, strict=True)
        yield Part([arrow.from_cells(column) for column in zip(*cells, strict=True)], np.array(numbers), 0.0)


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
    return OpenTable(str(path), names, lambda _: _text_parts(rows(), len(names)), "line", categorical=nominal)


def _parquet(path: str) -> OpenTable:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(path, pre_buffer=False, buffer_size=1 << 16)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    size = max(sum(group.total_byte_size for group in groups), file.metadata.num_rows * file.metadata.num_columns)
    limits.check_unpacked(size, os.path.getsize(path), str(path))
    return _typed(str(path), lambda rows: file.iter_batches(rows, use_threads=False), file.metadata.num_rows, "row")


def _frame(frame: Source) -> OpenTable:
    if hasattr(frame, "iloc"):  # pandas: a named index is data, and Arrow refuses objects of mixed types
        frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
        grid.column_names(list(frame.columns), name_of(frame))
        for name in frame.columns[frame.dtypes == "object"]:
            if not any(isinstance(cell, list | np.ndarray) for cell in frame[name].dropna().iloc[:1]):
                frame[name] = frame[name].astype("string")
    table = pa.table(frame)
    return _typed(name_of(frame), lambda rows: iter(table.to_batches(rows)), len(table), "position")


def _typed(file: str, batches: Callable[[int], Iterator[pa.RecordBatch]], total: int, unit: str) -> OpenTable:
    """A column of lists of numbers, such as embeddings, becomes one column for each position in the lists."""
    if not total:
        raise InputError(f"{file} has no rows")
    first, origin = next(batch for batch in batches(1024) if len(batch)), int(unit == "row")
    names = grid.column_names(first.schema.names, file)
    table = OpenTable(file, [], lambda _: parts(), unit)
    widths: dict[str, int | None] = {}
    for name, column in zip(names, first.columns, strict=True):
        if _is_vector(column.type):
            widths[name] = width = pc.max(pc.list_value_length(column)).as_py() or 0
            limits.check_columns(width, file)
            table.vectors[name] = [f"{name}{index}" for index in range(width)]
        elif _is_scalar(column):
            widths[name] = None
        if pa.types.is_dictionary(column.type):
            table.categorical.add(name)
    table.columns = grid.column_names([made for name in widths for made in table.vectors.get(name, [name])], file)
    if unread := [name for name in names if name not in widths]:
        table.notes.append(f"{listed(unread)}: left out (nested or binary)")

    def parts() -> Iterator[Part]:
        done = 0
        for batch in batches(min(max(1, BLOCK_CELLS // max(1, len(table.columns))), 1 << 19)):
            columns: list[pa.Array] = []
            numbers = np.arange(done, done + len(batch)) + origin
            for name, column in zip(names, batch.columns, strict=True):
                if width := widths.get(name):
                    wrong = np.flatnonzero(arrow.matrix([pc.list_value_length(column)]) != width)
                    if len(wrong):
                        where = f"{file}, {unit} {numbers[wrong[0]]}, column {quoted(name)}"
                        raise InputError(f"{where}: the list must hold {width} numbers, as others in the column do")
                    columns += map(arrow.from_numbers, arrow.matrix([column.flatten()]).reshape(-1, width).T)
                elif name in widths and width is None:
                    columns.append(column)
            done += len(batch)
            yield Part(columns, numbers, done / total)

    return table


def _is_scalar(column: pa.Array) -> bool:
    try:
        arrow.as_strings(column)
    except pa.ArrowException:
        return False
    return True


def _is_vector(kind: pa.DataType) -> bool:
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    return is_list and (pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type))


def _pool(path: str) -> OpenTable:
    """The table that a pool was made from."""
    pool = Pool(path)
    schema, label_names = pool.schema, np.array([*pool.label_names, ""], object)

    def columns(rows: np.ndarray) -> dict[str, pa.Array]:
        cells = pool.text_columns(rows)
        if schema.id:
            cells[schema.id] = pool.ids(rows)
        if schema.label:
            cells["label"] = as_text(label_names[pool.label_codes_at(rows)])
        numbers = zip(schema.numbers, pool.numbers(rows).T, strict=True)
        found = {column.name: arrow.from_numbers(values) for column, values in numbers if column.kind == NUMBER}
        return found | {name: arrow.from_cells(column) for name, column in cells.items()}

    def parts(_: Hints) -> Iterator[Part]:
        step = max(1, BLOCK_CELLS // max(len(schema.columns), 16))
        for start in range(0, pool.rows, step):
            rows = np.arange(start, min(start + step, pool.rows))
            yield Part(list(columns(rows).values()), rows, (rows[-1] + 1) / pool.rows)

    return OpenTable(str(path), list(columns(np.arange(1))), parts, "index")
