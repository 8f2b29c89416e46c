"""Parsing whole rows of a CSV file with Arrow."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from autodal_mpi.errors import InputError
from autodal_mpi.ingest import arrow, grid
from autodal_mpi.ingest.cells import NULLS
from autodal_mpi.ingest.table import Hints, TablePart


@dataclass
class Parsed:
    columns: list[pa.Array]
    numbers: np.ndarray  # counted from the start of the chunk
    rows: int  # blank ones included; with a fault, up to the row that has it
    fault: Callable[[str], InputError] | None = None

    def part(self, file: str, line: int, done: float) -> TablePart:
        """The rows, which follow this `line` of the file."""
        if self.fault:
            raise self.fault(f"{file}, row {line + self.rows}")
        return TablePart(self.columns, line + self.numbers, done, line + self.rows)


@dataclass(frozen=True)
class CsvParser:
    delimiter: str
    columns: list[str]
    spaced: bool  # a space may follow the separator

    def parse(self, chunk: memoryview, hints: Hints) -> Parsed:
        return self._parse(self._closed_up(chunk) if self.spaced else chunk, hints.numeric, hints.decimal or ".")

    def _closed_up(self, chunk: memoryview) -> memoryview:
        """Without spaces before an opening quote, which Arrow would take for part of a cell."""
        data, mark = chunk.tobytes(), re.escape(self.delimiter.encode())
        if not re.search(mark + rb' +"', data):
            return chunk
        return memoryview(re.sub(rb'(^|[\r\n%s]) *("[^"]*(?:""[^"]*)*")' % mark, rb"\1\2", data))

    def _parse(self, chunk: memoryview, numeric: set[str], decimal: str) -> Parsed:
        odd: list[csv.InvalidRow] = []
        try:
            columns = self._read(chunk, numeric, decimal, odd)
        except pa.ArrowInvalid:
            if odd and not self._is_blank(odd[-1].text):
                row = odd[-1]
                fault = partial(grid.ragged, text=row.text, count=row.actual_columns, columns=self.columns)
                return Parsed([], np.empty(0), row.number, fault)
            if numeric:  # as text, each cell gets a closer look
                return self._parse(chunk, set(), decimal)
            str(chunk, "utf-8")
            raise
        rows = len(columns[0]) + len(odd)
        numbers = np.delete(np.arange(1, rows + 1), [row.number - 1 for row in odd])
        last = columns[-1][-1].as_py() if len(numbers) else None
        if isinstance(last, str) and last.endswith(("\n", "\r")) and b'"' not in chunk[-3:].tobytes():
            return Parsed([], numbers, int(numbers[-1]), grid.open_quote)
        blank = _blank_rows(columns)
        if blank.any() and numeric:  # a row of question marks is not blank
            blank = _blank_rows(self._read(chunk, set(), decimal, []))
        if blank.any():
            others = arrow.from_numbers(np.flatnonzero(~blank))
            columns, numbers = [column.take(others) for column in columns], numbers[~blank]
        return Parsed(columns, numbers, rows)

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
