"""Spreadsheet files, as rows of text."""

import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from typing import IO

from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from autodal_mpi.errors import InputError
from autodal_mpi.ingest import grid
from autodal_mpi.storage import limits
from autodal_mpi.storage.text import listed, quoted

_EXTENT = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_FILLED = re.compile(rb'<c\b[^>]*? r="([A-Z]+)(\d+)"[^>]*(?<!/)>\s*<[^/]')


def read_sheet(
    path: str | os.PathLike, sheet: str | None, expected: Sequence[str]
) -> tuple[Iterator[grid.Row], list[str]]:
    """The rows, and notes. Of several sheets, the table is the only one whose header has the `expected` names."""
    if zipfile.is_zipfile(path):
        _check_size(path)
    with CalamineWorkbook.from_path(path) as workbook:
        names = [item.name for item in workbook.sheets_metadata if item.visible == SheetVisibleEnum.Visible]
        if sheet is not None and sheet not in workbook.sheet_names:
            raise InputError(f"{path} has no sheet {quoted(sheet)}. Its sheets are {listed(workbook.sheet_names)}.")
        sheets = [
            workbook.get_sheet_by_name(name, load_merged_cells=False) for name in (names if sheet is None else [sheet])
        ]
    sheets = [item for item in sheets if item.height]
    if len(sheets) <= 1:
        return _rows(sheets[0]) if sheets else iter(()), []
    tables = [item for item in sheets if any(grid.has_names(row, expected) for _, row in _rows(item, grid.HEAD_ROWS))]
    if len(tables) != 1:
        raise InputError(
            f"{path} has several sheets that could be the table: {listed(item.name for item in tables or sheets)}. "
            "Keep only one or, for data, choose one with --sheet."
        )
    return _rows(tables[0]), [f"{path}: read only the sheet {quoted(tables[0].name)}"]


def _rows(sheet: CalamineSheet, count: int | None = None) -> Iterator[grid.Row]:
    for number, cells in enumerate(sheet.to_python(skip_empty_area=False, nrows=count), 1):
        yield number, [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in cells]


def _check_size(path: str | os.PathLike) -> None:
    """A sheet is held in memory as a whole rectangle, which one far-off cell can make enormous."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise InputError(f"{path} unpacks to more than 2 GiB, which is the limit for a workbook. Save it as CSV.")
        for name in archive.namelist():
            with archive.open(name) as member:
                extent = _EXTENT.search(member.read(4096))
            if extent and _cells_up_to(extent[1], int(extent[2])) > limits.SHEET_CELLS:
                with archive.open(name) as member:  # the stated extent counts cells that only have a colour
                    column, row = _last_filled(member)
                if _cells_up_to(column, row) > limits.SHEET_CELLS:
                    raise InputError(
                        f"{path}: a sheet reaches to cell {column.decode()}{row}, past the limit of "
                        f"{limits.SHEET_CELLS:,} cells. Delete what lies outside the table, or save it as CSV."
                    )


def _cells_up_to(column: bytes, row: int) -> int:
    return row * sum(26**place * (letter - 64) for place, letter in enumerate(column[::-1]))


def _last_filled(sheet: IO[bytes]) -> tuple[bytes, int]:
    """The last column and the last row in which a cell has a value."""
    columns, last_row, rest = {b"A"}, 0, b""
    while data := sheet.read(1 << 22):
        for column, row in _FILLED.findall(rest + data):
            columns.add(column)
            last_row = max(last_row, int(row))
        rest = data[-512:]
    return max(columns, key=lambda column: (len(column), column)), last_row
