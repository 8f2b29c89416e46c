"""Small tables that a person or a program filled in, read as text."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain

from autodal_mpi.errors import InputError
from autodal_mpi.ingest import grid
from autodal_mpi.ingest.reader import Names
from autodal_mpi.ingest.sources import format_of, reading
from autodal_mpi.storage.csv_writing import unescaped
from autodal_mpi.storage.hdf5 import text_rows
from autodal_mpi.storage.options import DataOptions

_REQUIRED = ("id", "label")


def read_cells(
    source: str | os.PathLike | bytes, file: str, optional: Sequence[str], others: bool = False
) -> Iterator[tuple[int, dict[str, str]]]:
    """The number and the named cells of each row that is not blank, with `others` all of them.

    `file` stands for the source in messages. Bytes come from a program, and hold no guard against formulas.
    """
    with reading(file), ExitStack() as files:
        rows = _rows(source, file, files)
        head = grid.head_of(rows)
        header = grid.find_header(head, file, DataOptions(), _REQUIRED)
        names = Names(header.columns, file)
        found = {wanted: names.require(wanted, "the header must name it") for wanted in _REQUIRED}
        found |= {wanted: own for wanted in optional if (own := names.get(wanted))}
        positions = {wanted: header.columns.index(own) for wanted, own in found.items()}
        if others:
            positions |= {name: at for at, name in enumerate(header.columns) if name not in found.values()}
        width, text = len(header.columns), str if isinstance(source, bytes) else unescaped
        for number, cells in chain(head, rows):
            if number <= header.row or grid.is_blank(cells):
                continue
            if not grid.is_blank(cells[width:]):
                raise grid.ragged(f"{file}, row {number}", ",".join(cells), len(cells), header.columns)
            cells += [""] * (width - len(cells))  # typed by hand, a row may stop after its label
            yield number, {wanted: text(cells[at].strip()) for wanted, at in positions.items()}


def _rows(source: str | os.PathLike | bytes, file: str, files: ExitStack) -> Iterator[grid.Row]:
    form = "delimited" if isinstance(source, bytes) else format_of(source)
    if form == "workbook" and not isinstance(source, bytes):
        from autodal_mpi.ingest.workbook import read_sheet

        return read_sheet(source, None, _REQUIRED)[0]
    if form == "parquet":
        return _parquet_rows(source)
    if form == "hdf5" and not isinstance(source, bytes):
        return enumerate(text_rows(source))
    if form != "delimited":
        raise InputError(f"{file} must be a CSV, xlsx, Parquet or HDF5 file")
    lines = grid.text_lines(*files.enter_context(grid.unpacked(source)), "utf-8", file)
    sample = grid.first_lines(lines)
    return grid.delimited_rows(chain(sample, lines), grid.delimiter_of(sample), file)


def _parquet_rows(path: object) -> Iterator[grid.Row]:
    from autodal_mpi.ingest.arrow import as_strings
    from autodal_mpi.ingest.table import Hints
    from autodal_mpi.ingest.table_files import open_table

    table = open_table(path, "parquet", DataOptions(), ())
    yield 0, table.columns
    for part in table.parts(Hints()):
        rows = zip(*(as_strings(column).to_pylist() for column in part.columns), strict=True)
        yield from zip(part.numbers.tolist(), map(list, rows), strict=True)
