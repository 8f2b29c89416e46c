"""Between Arrow and NumPy, through buffers: Arrow's own conversions import pandas wherever it is installed."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autodal_mpi.storage.text import Text


def from_numbers(numbers: np.ndarray) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, buffer])


def from_cells(cells: list[str] | tuple[str, ...]) -> pa.Array:
    text = Text.of(cells)
    starts = np.append(0, np.cumsum(text.lengths, dtype=np.int64))
    return pa.LargeStringArray.from_buffers(len(cells), pa.py_buffer(starts), pa.py_buffer(text.data))


def matrix(columns: list[pa.Array]) -> np.ndarray:
    batch = pa.RecordBatch.from_arrays(columns, [""] * len(columns))
    return batch.to_tensor(null_to_nan=True, row_major=True).to_numpy()


def is_numeric(column: pa.Array) -> bool:
    return pa.types.is_floating(column.type) or pa.types.is_integer(column.type) or pa.types.is_decimal(column.type)


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def has_long_numbers(column: pa.Array) -> bool:
    """Whether the column has digits that are exact in it, and would not be in float32."""
    if pa.types.is_integer(column.type) and column.type.bit_width > 16:
        return any(abs(end or 0) > 2**24 for end in pc.min_max(column).as_py().values())
    return bool(pa.types.is_decimal(column.type))


def as_floats(column: pa.Array, decimal: str | None, nulls: Collection[str]) -> pa.Array | None:
    """The column as floats, if its cells are bare numbers or among the `nulls`."""
    if column.type in (pa.float64(), pa.float32()):
        return column
    if is_numeric(column):
        return column.cast(pa.float64(), safe=False)
    if decimal == ",":
        if pc.any(pc.match_substring(column, ".")).as_py():
            return None
        column = pc.replace_substring(column, ",", ".")
    with suppress(pa.ArrowInvalid):
        return column.cast(pa.float64())
    with suppress(pa.ArrowInvalid):
        return without(pc.ascii_trim_whitespace(column), nulls).cast(pa.float64())
    return None


def without(strings: pa.Array, cells: Collection[str]) -> pa.Array:
    """The strings, with null for these cells, in any letter case and between any spaces."""
    unwanted = from_cells([cell.strip().lower() for cell in cells])
    found = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(strings)), unwanted)
    return pc.if_else(found, pa.nulls(len(strings), strings.type), strings)


def joined(columns: list[pa.Array], between: str) -> Text:
    """Each row's cells as one text."""
    return packed(pc.binary_join_element_wise(*map(as_strings, columns), from_cells([between])[0]))


def as_strings(column: pa.Array) -> pa.Array:
    """Any column as text, with nothing in a missing cell."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), pa.nulls(len(column), column.type), column)
    column = column.cast(pa.large_string())
    return column.fill_null(from_cells([""])[0]) if column.null_count else column


def packed(strings: pa.Array) -> Text:
    _, offsets, data = strings.buffers()
    starts = np.frombuffer(offsets, np.int64)[strings.offset : strings.offset + len(strings) + 1]
    return Text(np.diff(starts), np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]])


def distinct(strings: pa.Array) -> tuple[list[str], np.ndarray]:
    """The different cells, in the order met, and each row's position among them."""
    encoded = strings.dictionary_encode()
    return encoded.dictionary.to_pylist(), np.from_dlpack(encoded.indices)
