"""Streaming a table to Parquet, HDF5, xlsx or CSV. All but CSV hold every cell exactly."""

import io
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.storage import hdf5
from autodal_mpi.storage.csv_writing import write_csv

NamedColumns = dict[str, np.ndarray]  # text has the dtype object

# Excel's own limits
SHEET_ROWS = 1_048_575  # below the header
SHEET_COLUMNS = 16_384
CELL_CHARACTERS = 32_767

_BLOCKS_IN_ROW_GROUP = 16  # Parquet's readers are slow on small groups
_EXACT = "Write .parquet or .h5 instead."


class TableWriter(NamedTuple):
    write: Callable[[Path, Iterator[Any]], None]  # takes the prepared blocks in order, at least one
    prepare: Callable[[NamedColumns], Any] = dict  # the part of the work that any rank can do, on a block of rows


def table_writer(name: Path, count_rows: Callable[[], int]) -> TableWriter:
    """For the format that `name` ends in."""
    suffix = name.suffix.lower()
    if suffix == ".xlsx" and (rows := count_rows()) > SHEET_ROWS:
        raise InputError(f"cannot write {name}: a sheet holds {SHEET_ROWS:,} rows, and there are {rows:,}. {_EXACT}")
    writers = {".parquet": _parquet, ".pq": _parquet, ".h5": _hdf5, ".hdf5": _hdf5, ".xlsx": _workbook}
    return TableWriter(writers[suffix]) if suffix in writers else TableWriter(_csv, _csv_text)


def row_count(block: NamedColumns) -> int:
    return len(next(iter(block.values())))


def joined(blocks: list[NamedColumns]) -> NamedColumns:
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def _csv_text(block: NamedColumns) -> tuple[bytes, bytes]:
    """The header and the lines."""
    header, whole = io.StringIO(), io.StringIO()
    write_csv(header, list(block), [])
    write_csv(whole, list(block), [list(block.values())])
    return header.getvalue().encode(), whole.getvalue()[header.tell() :].encode()


def _csv(path: Path, blocks: Iterator[tuple[bytes, bytes]]) -> None:
    with path.open("wb") as stream:
        stream.writelines(next(blocks))
        stream.writelines(lines for _, lines in blocks)


def _parquet(path: Path, blocks: Iterator[NamedColumns]) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    first = next(blocks)
    schema = pa.schema(
        (name, pa.string() if _is_text(cells) else pa.from_numpy_dtype(cells.dtype)) for name, cells in first.items()
    )
    with path.open("wb") as stream, ParquetWriter(stream, schema) as writer:
        blocks = chain([first], blocks)
        while group := list(islice(blocks, _BLOCKS_IN_ROW_GROUP)):
            writer.write_table(pa.table(joined(group), schema))


def _hdf5(path: Path, blocks: Iterator[NamedColumns]) -> None:
    """One dataset for each column, at the root."""
    first = next(blocks)
    with hdf5.creating(path) as file:
        datasets = [_growing_dataset(file, name, cells) for name, cells in first.items()]
        for block in chain([first], blocks):
            for dataset, (name, cells) in zip(datasets, block.items(), strict=True):
                if _is_text(cells) and "\0" in "".join(cells):
                    raise InputError(f"HDF5 cannot hold the NUL character in column {name!r}. Write .parquet instead.")
                start = len(dataset)
                dataset.resize((start + len(cells),))
                dataset[start:] = cells


def _growing_dataset(file: h5py.File, name: str, cells: np.ndarray) -> h5py.Dataset:
    # In HDF5, a slash makes a group and a lone dot is the group itself.
    key = name.replace("%2", "%252").replace("/", "%2F") if name != "." else "%2E"
    kind = h5py.string_dtype() if _is_text(cells) else cells.dtype
    return file.create_dataset(key, (0,), kind, maxshape=(None,), chunks=(min(max(len(cells), 1), 4096),))


def _workbook(path: Path, blocks: Iterator[NamedColumns]) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    first = next(blocks)
    if len(first) > SHEET_COLUMNS:
        raise InputError(f"a sheet holds {SHEET_COLUMNS:,} columns, and there are {len(first):,}. {_EXACT}")
    lines = (
        line for block in chain([first], blocks) for line in zip(*map(np.ndarray.tolist, block.values()), strict=True)
    )
    with tempfile.TemporaryDirectory() as scratch:
        book = Workbook(path, {"constant_memory": True, "use_zip64": True, "tmpdir": scratch})
        _fill_sheet(book.add_worksheet(), chain([first.keys()], lines), book.add_format({"num_format": "@"}))
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError


def _fill_sheet(sheet: Any, lines: Iterable[Iterable[Any]], as_text: Any) -> None:
    sheet.freeze_panes(1, 0)
    for row, line in enumerate(lines):
        for column, cell in enumerate(line):
            if not isinstance(cell, str):
                if math.isfinite(cell):
                    sheet.write_number(row, column, cell)
            elif len(cell) > CELL_CHARACTERS:
                raise InputError(
                    f"a sheet's cell holds {CELL_CHARACTERS:,} characters, too few for row {row}. {_EXACT}"
                )
            elif cell.startswith("<r>"):  # XlsxWriter would take it for its own markup
                sheet.write_rich_string(row, column, "<", "r", cell[2:], as_text)
            else:
                sheet.write_string(row, column, cell, as_text)


def _is_text(cells: np.ndarray) -> bool:
    return cells.dtype == object
