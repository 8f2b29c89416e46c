"""Files that are grids of text, CSV and workbooks: their rows, and which row holds the column names."""

import bz2
import csv
import gzip
import io
import lzma
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from statistics import median_high
from typing import IO, Any

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.cells import is_number
from autodal_mpi.ingest.reader import name_key
from autodal_mpi.storage import limits
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.text import listed, quoted

Row = tuple[int, list[str]]  # its number as a spreadsheet shows it, and its cells

HEAD_ROWS = 100
UNNAMED = "column "
_SNIFF_CHARACTERS = 16 << 10
_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


@dataclass
class Header:
    columns: list[str]
    row: int  # the data begins after this row
    notes: list[str] = field(default_factory=list)


@contextmanager
def unpacked(source: str | os.PathLike | bytes) -> Iterator[tuple[Any, IO[bytes]]]:
    """The file's content, and the file itself, whose position tells how far reading has come."""
    if isinstance(source, bytes):
        yield (stream := io.BytesIO(source)), stream
        return
    with open(source, "rb") as file:
        decompressor = _DECOMPRESSORS.get(os.path.splitext(source)[1].lower())
        yield decompressor(file) if decompressor else file, file


def text_lines(stream: IO[bytes], raw: IO[bytes], encoding: str, file: str) -> Iterator[str]:
    size = 0
    with io.TextIOWrapper(stream, encoding, newline="") as text:
        while line := text.readline(limits.ROW_BYTES):
            if len(line) == limits.ROW_BYTES:
                raise limits.long_row(file)
            if (size := size + len(line)) > limits.UNPACKED_BYTES:
                limits.check_unpacked(size, raw.tell(), file)
            yield line


def first_lines(lines: Iterator[str]) -> list[str]:
    """Take enough lines to tell the separator from."""
    sample, size = [], 0
    for line in islice(lines, HEAD_ROWS // 2):
        sample.append(line)
        if (size := size + len(line)) > _SNIFF_CHARACTERS:
            break
    return sample


def delimiter_of(lines: Sequence[str]) -> str:
    filled = [line.strip("\ufeff\r\n") for line in lines if line.strip()]
    if filled and (told := re.fullmatch(r'"?sep=(.)"?', filled[0])):
        return told[1]
    sample = "\n".join(line[:_SNIFF_CHARACTERS] for line in filled).replace("\0", "")
    candidates = [delimiter for delimiter in ",;\t|" if delimiter in sample]
    if not candidates:
        return " " if all(" " in line.strip() for line in filled) else ","
    # In a lone column of text, a sentence may hold any of them.
    common = [
        mark for mark in candidates if mark in filled[0] or 2 * sum(mark in line for line in filled) >= len(filled)
    ]
    if not common and all(len(cells) == 1 for cells in csv.reader(sample.splitlines()[:-1])):
        return ","
    if len(candidates) == 1:
        return candidates[0]
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=candidates)
    return (dialect and dialect.delimiter) or ","


def delimited_rows(lines: Iterator[str], delimiter: str, file: str) -> Iterator[Row]:
    number, ended = 0, False

    def watched() -> Iterator[str]:
        nonlocal ended
        yield from (line.removeprefix("\ufeff") for line in lines)
        ended = True

    try:
        for number, cells in enumerate(csv.reader(watched(), delimiter=delimiter, skipinitialspace=True), 1):
            if ended:  # the reader looks past the last line only in search of a closing quote
                raise open_quote(f"{file}, row {number}")
            yield number, cells
    except csv.Error as error:
        raise limits.long_cell(f"{file}, row {number + 1}") from error


def is_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip()


def has_names(cells: Sequence[str], names: Sequence[str]) -> bool:
    return set(map(name_key, names)) <= set(map(name_key, cells))


def head_of(rows: Iterator[Row]) -> list[Row]:
    """Take enough rows to find the header among them."""
    head, cells = [], 0
    for row in islice((row for row in rows if not is_blank(row[1])), HEAD_ROWS):
        head.append(row)
        if (cells := cells + len(row[1])) > 4 * limits.COLUMNS:
            break
    return head


def find_header(head: list[Row], file: str, options: DataOptions, expected: Sequence[str]) -> Header:
    """Skip any title above the table. `expected` are names that the header probably has."""
    if not head:
        raise InputError(f"{file} is empty")
    limits.check_columns(max(len(cells) for _, cells in head), file)
    if options.no_header:
        return Header([f"x{index}" for index in range(len(head[0][1]))], head[0][0] - 1)
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in head]
    usual = median_high(filled)
    position = next(i for i, (_, cells) in enumerate(head) if 2 * filled[i] + (len(cells) >= usual) > usual)
    recognised = False
    for index, (_, cells) in enumerate(head):
        if recognised := has_names(cells, expected):
            position = index
            break
        if filled[index] >= max(usual, 3):  # a full row is no title
            break
    number, cells = head[position]
    names = [cell.strip() for cell in cells]
    counted = [name for name in names if name] == [str(index) for index in range(filled[position])]
    if not recognised and not counted and sum(map(is_number, names)) >= filled[position] / 2:
        raise InputError(
            f"{file}, row {number}: expected the names of the columns, but found numbers: {listed(names, 4)}. "
            "Add a header or, for data, pass --no-header: the last column is then the label."
        )
    notes = [f"{file}: skipped what stands above the header in row {number}"] if position else []
    return Header(column_names(names, f"{file}, row {number}"), number, notes)


def column_names(cells: Sequence[str], where: str) -> list[str]:
    limits.check_columns(len(cells), where)
    positions: dict[str, int] = {}
    for position, cell in enumerate(cells, 1):
        name = cell.strip() or f"{UNNAMED}{position}"
        if positions.setdefault(name, position) != position:
            raise InputError(f"{where}: columns {positions[name]} and {position} are both called {quoted(name)}")
    return list(positions)


def ragged(where: str, text: str, count: int, columns: Sequence[str]) -> InputError:
    column = f"ends before column {quoted(columns[count])}" if count < len(columns) else "goes past the last column"
    return InputError(
        f"{where} {column}: the table has {len(columns):,} columns, and this row {count:,}. "
        f"A cell that holds the separator needs quotes. The row is {quoted(text)}"
    )


def open_quote(where: str) -> InputError:
    return InputError(f"{where}: a quote is opened and never closed")
