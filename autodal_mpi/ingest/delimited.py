"""CSV and its kin, cut into chunks at row ends so that Arrow can parse them on several threads in bounded memory."""

import codecs
import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from autodal_mpi.errors import InputError
from autodal_mpi.ingest import arrow, grid
from autodal_mpi.ingest.cells import NULLS
from autodal_mpi.ingest.streaming import map_ahead
from autodal_mpi.ingest.table import Hints, OpenTable, Part
from autodal_mpi.storage import limits
from autodal_mpi.storage.options import DataOptions

FIRST_CHUNK_BYTES = 1 << 19
CHUNK_BYTES = 8 << 20
VERBATIM_BYTES = 8 << 20  # a file up to this size is parsed as text alone, so that every cell is known as written


def open_delimited(path: str, options: DataOptions, expected: Sequence[str], quotes_after_spaces: bool) -> OpenTable:
    file, encoding = str(path), codecs.lookup(options.encoding).name.removesuffix("-sig")  # a mark is dropped anyway
    lines_read: list[str] = []
    with grid.unpacked(path) as streams:
        lines = grid.text_lines(*streams, encoding, file)
        sample = grid.first_lines(lines)
        delimiter = grid.delimiter_of(sample)
        head = grid.head_of(grid.delimited_rows(_noting(chain(sample, lines), lines_read), delimiter, file))
    header = grid.find_header(head, file, options, expected)
    above: list[str] = []
    deque(islice(grid.delimited_rows(_noting(iter(lines_read), above), delimiter, file), header.row), 0)
    parser = _Parser(
        delimiter,
        header.columns,
        quotes_after_spaces and delimiter != " " and any(f"{delimiter} " in line for line in lines_read),
    )

    def parts(hints: Hints) -> Iterator[Part]:
        size, row = os.path.getsize(path), header.row
        with grid.unpacked(path) as (stream, raw):
            if encoding != "utf-8":
                stream = pa.transcoding_input_stream(pa.input_stream(stream), encoding, "utf-8")
            stream.read(len("".join(above).encode()))
            chunks, large = _chunks(stream, file, size), size > VERBATIM_BYTES
            jobs = ((chunk, hints.numeric if large else set(), hints.decimal or ".") for chunk in chunks)
            for parsed in map_ahead(lambda job: parser.parse(*job), jobs):
                if parsed.fault:
                    raise parsed.fault(f"{file}, row {row + parsed.rows}")
                yield Part(parsed.columns, row + parsed.numbers, raw.tell() / size)
                row += parsed.rows

    return OpenTable(file, header.columns, parts, notes=header.notes, european=delimiter == ";")


def _noting(lines: Iterator[str], seen: list[str]) -> Iterator[str]:
    for line in lines:
        seen.append(line)
        yield line


def _chunks(stream: IO[bytes], file: str, packed: int) -> Iterator[memoryview]:
    rest, size, total = b"", FIRST_CHUNK_BYTES, 0
    while True:
        data = bytearray(len(rest) + size)
        data[: len(rest)] = rest
        count = stream.readinto(memoryview(data)[len(rest) :])  # type: ignore[attr-defined]
        if not count:
            break
        del data[len(rest) + count :]
        limits.check_unpacked(total := total + count, packed, file)
        end = _last_row_end(data)
        rest, size = bytes(data[end:]), CHUNK_BYTES
        if len(rest) > limits.ROW_BYTES:
            raise limits.long_row(file)
        if end:
            yield memoryview(data)[:end]
    if rest:
        yield memoryview(rest + b"\n")


def _last_row_end(data: bytearray) -> int:
    """A line break ends a row if an even number of quotes precede it."""
    ending = b"\n" if b"\n" in data else b"\r"
    last = end = data.rfind(ending, 0, len(data) - (ending == b"\r")) + 1
    quotes = np.count_nonzero(np.frombuffer(data, np.uint8, end) == ord('"')) if b'"' in data else 0
    while quotes % 2:
        previous = data.rfind(ending, 0, end - 1) + 1
        quotes, end = quotes - data.count(b'"', previous, end), previous
        if last - end > 2 * limits.CELL_BYTES:  # no cell is this long, so a quote stands alone, as in 5" disk
            return last
    return end


@dataclass
class _Parsed:
    columns: list[pa.Array]
    numbers: np.ndarray  # counted from the start of the chunk
    rows: int  # blank ones included; with a fault, up to the row that has it
    fault: Callable[[str], InputError] | None = None


@dataclass(frozen=True)
class _Parser:
    delimiter: str
    columns: list[str]
    spaced: bool  # a space may follow the separator

    def parse(self, chunk: memoryview, numeric: set[str], decimal: str) -> _Parsed:
        return self._parse(self._closed_up(chunk) if self.spaced else chunk, numeric, decimal)

    def _closed_up(self, chunk: memoryview) -> memoryview:
        """Without spaces before an opening quote, which Arrow would take for part of a cell."""
        data, mark = chunk.tobytes(), re.escape(self.delimiter.encode())
        if not re.search(mark + rb' +"', data):
            return chunk
        return memoryview(re.sub(rb'(^|[\r\n%s]) *("[^"]*(?:""[^"]*)*")' % mark, rb"\1\2", data))

    def _parse(self, chunk: memoryview, numeric: set[str], decimal: str) -> _Parsed:
        odd: list[csv.InvalidRow] = []
        try:
            columns = self._read(chunk, numeric, decimal, odd)
        except pa.ArrowInvalid:
            if odd and not self._is_blank(odd[-1].text):
                row = odd[-1]
                fault = partial(grid.ragged, text=row.text, count=row.actual_columns, columns=self.columns)
                return _Parsed([], np.empty(0), row.number, fault)
            if numeric:  # as text, each cell gets a closer look
                return self._parse(chunk, set(), decimal)
            str(chunk, "utf-8")
            raise
        rows = len(columns[0]) + len(odd)
        numbers = np.delete(np.arange(1, rows + 1), [row.number - 1 for row in odd])
        last = columns[-1][-1].as_py() if len(numbers) else None
        if isinstance(last, str) and last.endswith(("\n", "\r")) and b'"' not in chunk[-3:].tobytes():
            return _Parsed([], numbers, int(numbers[-1]), grid.open_quote)
        blank = _blank_rows(columns)
        if blank.any() and numeric:  # a row of question marks is not blank
            blank = _blank_rows(self._read(chunk, set(), decimal, []))
        if blank.any():
            others = arrow.from_numbers(np.flatnonzero(~blank))
            columns, numbers = [column.take(others) for column in columns], numbers[~blank]
        return _Parsed(columns, numbers, rows)

    def _read(self, chunk: memoryview, numeric: set[str], decimal: str, odd: list) -> list[pa.Array]:
        def on_odd_row(row: csv.InvalidRow) -> str:
            odd.append(row)
            return "skip" if self._is_blank(row.text) else "error"

        number, text = pa.float64(), pa.large_string()
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(chunk)),
            csv.ReadOptions(use_threads=False, block_size=len(chunk) + 1, column_names=self.columns),
            csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_odd_row,
            ),
            csv.ConvertOptions(
                column_types={name: number if name in numeric else text for name in self.columns},
                null_values=NULLS,
                decimal_point=decimal,
            ),
        )
        return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]

    def _is_blank(self, text: str) -> bool:
        return not text.replace(self.delimiter, "").strip().strip("\x1a")


def _blank_rows(columns: list[pa.Array]) -> np.ndarray:
    blank = np.ones(len(columns[0]), bool)
    for column in columns:
        if pa.types.is_floating(column.type):
            blank &= np.isnan(arrow.matrix([column])[:, 0]) if column.null_count else False
        else:
            blank &= arrow.packed(pc.utf8_trim_whitespace(column)).lengths == 0
        if not blank.any():
            break
    return blank
