"""CSV and its kin, cut into chunks at row ends so that threads and ranks can parse them in bounded memory."""

import codecs
import os
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import IO

import numpy as np
import pyarrow as pa

from autodal_mpi.ingest import grid
from autodal_mpi.ingest.csv_parsing import CsvParser
from autodal_mpi.ingest.streaming import map_ahead
from autodal_mpi.ingest.table import Hints, OpenTable, TablePart
from autodal_mpi.storage import limits
from autodal_mpi.storage.options import DataOptions

FIRST_CHUNK_BYTES = 1 << 19
CHUNK_BYTES = 8 << 20
VERBATIM_BYTES = 8 << 20  # a file up to this size is parsed as text alone, so that every cell is known as written
_LOOK_BYTES = 2 * limits.CELL_BYTES  # longer than any quoted cell
_QUOTE, _LINE_END = b'"\n'


def open_delimited(path: str, options: DataOptions, expected: Sequence[str], quotes_after_spaces: bool) -> OpenTable:
    file, encoding = str(path), codecs.lookup(options.encoding).name.removesuffix("-sig")  # a mark is dropped anyway
    lines_read: list[str] = []
    with grid.unpacked(path) as streams:
        lines, packed = grid.text_lines(*streams, encoding, file), streams[0] is not streams[1]
        sample = grid.first_lines(lines)
        delimiter = grid.delimiter_of(sample)
        head = grid.head_of(grid.delimited_rows(_noting(chain(sample, lines), lines_read), delimiter, file))
    header = grid.find_header(head, file, options, expected)
    above: list[str] = []
    deque(islice(grid.delimited_rows(_noting(iter(lines_read), above), delimiter, file), header.row), 0)
    spaced = quotes_after_spaces and delimiter != " " and any(f"{delimiter} " in line for line in lines_read)
    parser, start, size = (
        CsvParser(delimiter, header.columns, spaced),
        len("".join(above).encode()),
        os.path.getsize(path),
    )

    def parts(hints: Hints) -> Iterator[TablePart]:
        with grid.unpacked(path) as (stream, raw):
            if encoding != "utf-8":
                stream = pa.transcoding_input_stream(pa.input_stream(stream), encoding, "utf-8")
            stream.read(start)
            yield from _streamed(stream, raw, file, parser, hints, header.row)

    table = OpenTable(file, header.columns, parts, notes=header.notes, european=delimiter == ";")
    if size > VERBATIM_BYTES and not packed and encoding == "utf-8" and lines_read[0].endswith("\n"):
        table.slices = CsvSlices(file, os.path.abspath(path), parser, _offsets(start, size), header.row)
    return table


@dataclass(frozen=True)
class CsvSlices:
    """A plain file, cut at the first row end after each of some fixed offsets."""

    file: str
    path: str
    parser: CsvParser
    offsets: list[int]
    first_line: int

    @property
    def count(self) -> int:
        return len(self.offsets) - 1

    def read(self, index: int, hints: Hints, line: int) -> TablePart | None:
        with open(self.path, "rb") as file:
            start, stop = self._cut(file, index), self._cut(file, index + 1)
            file.seek(start)
            data = file.read(max(stop - start, 0))
        # With an even number of quotes in each slice, every cut is known to lie between cells.
        if stop < start or (b'"' in data and np.count_nonzero(np.frombuffer(data, np.uint8) == _QUOTE) % 2):
            return None
        if not data:
            return TablePart([], np.empty(0, int), 0.0, line)
        parsed = self.parser.parse(memoryview(data if data.endswith(b"\n") else data + b"\n"), hints)
        return parsed.part(self.file, line, (index + 1) / self.count)

    def read_on(self, index: int, hints: Hints, line: int) -> Iterator[TablePart]:
        with open(self.path, "rb") as file:
            file.seek(self._cut(file, index))
            yield from _streamed(file, file, self.file, self.parser, hints, line)

    def _cut(self, file: IO[bytes], index: int) -> int:
        offset = self.offsets[index]
        if index in (0, self.count):
            return offset
        file.seek(offset)
        data = file.read(_LOOK_BYTES) + file.readline(limits.ROW_BYTES)
        if len(data) == _LOOK_BYTES + limits.ROW_BYTES:
            raise limits.long_row(self.file)
        return offset + _first_row_end(data, self.parser.delimiter.encode() + b" " * self.parser.spaced)


def _offsets(start: int, size: int) -> list[int]:
    """Equal slices between two short ones, which rank 0 must read."""
    first, last = start + FIRST_CHUNK_BYTES, size - FIRST_CHUNK_BYTES
    if first >= last:
        return [start, size]
    return [start, *np.linspace(first, last, -(-(last - first) // CHUNK_BYTES) + 1).astype(np.int64).tolist(), size]


def _first_row_end(data: bytes, separators: bytes) -> int:
    """A guess, as the data may start inside quotes. An opening quote follows a separator; a closing one precedes it."""
    if b'"' in data:
        cells = np.frombuffer(b"\n" + data + b"\n", np.uint8)
        quotes, ends = np.flatnonzero(cells[1:-1] == _QUOTE), np.flatnonzero(cells[1:-1] == _LINE_END)
        opens, closes = (np.isin(cells[quotes + shift], [*separators, *b'"\r\n']) for shift in (0, 2))
        inside = int(opens[1::2].sum() + closes[::2].sum() > opens[::2].sum() + closes[1::2].sum())
        if len(outside := ends[np.searchsorted(quotes, ends) % 2 == inside]):
            return int(outside[0]) + 1
    return data.find(b"\n") + 1 or len(data)


def _streamed(
    stream: IO[bytes], raw: IO[bytes], file: str, parser: CsvParser, hints: Hints, line: int
) -> Iterator[TablePart]:
    size = os.fstat(raw.fileno()).st_size

    def wanted() -> Hints:
        return replace(hints, numeric=hints.numeric if size > VERBATIM_BYTES else set())

    jobs = ((chunk, wanted()) for chunk in _chunks(stream, file, size))
    for (chunk, used), parsed in map_ahead(lambda job: (job, parser.parse(*job)), jobs):
        if (
            used.numeric or wanted().numeric
        ) and used != wanted():  # so that it does not matter how far the threads had run ahead
            parsed = parser.parse(chunk, wanted())
        part = parsed.part(file, line, raw.tell() / size)
        line = part.end
        yield part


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
