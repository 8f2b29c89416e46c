"""Reading data that comes as arrays: one for the features, and others with a label, an id or more for each row."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.ingest import cells
from autodal_mpi.ingest.array_files import open_arrays
from autodal_mpi.ingest.array_roles import check_readable, choose_roles, for_new_rows
from autodal_mpi.ingest.arrays import Array
from autodal_mpi.ingest.ranges import LARGEST
from autodal_mpi.ingest.reader import BLOCK_CELLS, Block, DataReader, Names, Purpose, without_lost_columns
from autodal_mpi.ingest.sources import Source, name_of, reading
from autodal_mpi.storage import limits
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.pool_file import NON_ZERO
from autodal_mpi.storage.schema import CATEGORY, DATE, KEPT, NUMBER, Column, Schema
from autodal_mpi.storage.text import Text, as_text, listed, quoted

_BLOCK_ROWS = 1 << 19
_LONGEST_CHUNK_BYTES = 128 << 20


class ArrayReader(DataReader):
    def __init__(
        self, sources: list[tuple[Source, str]], options: DataOptions, schema: Schema | None, purpose: Purpose
    ) -> None:
        super().__init__(purpose)
        self._sources, file = sources, name_of(sources[0][0])
        self._missing = (*options.missing, *(schema.options.missing if schema else ()))
        with open_arrays(*sources[0]) as arrays, reading(file):
            if schema and purpose.new_rows:
                options = for_new_rows(arrays, file, options, schema, purpose)
            self._roles = roles = choose_roles(arrays, file, options, purpose)
            self._first = arrays
        # Rows are sparse or dense as the pool's were, whichever way they come.
        self._sparse = [name for name in roles.features if arrays[name].sparse]
        if schema:
            self._sparse = (self._sparse or roles.features[:1]) if schema.matrix_columns else []
        self._dense = [name for name in roles.features if name not in self._sparse]
        width, matrix_columns = (sum(arrays[name].width for name in names) for names in (self._dense, self._sparse))
        limits.check_columns(width + sum(arrays[name].width for name in roles.kept), file)
        limits.check_columns(matrix_columns, file, limits.SPARSE_COLUMNS)
        kept = [name for dataset in roles.kept for name in _column_names(dataset, arrays[dataset])]
        if not schema:
            self.schema = self._new_schema(options, width, matrix_columns, kept, file)
        elif purpose.new_rows:
            self.schema = replace(schema, label=roles.label, notes=[])
        else:
            self.schema = without_lost_columns(schema, Names(kept, file))
        self.inputs = _by_position(self.schema, width, matrix_columns, file)

    def blocks(self) -> Iterator[Block]:
        for source, form in self._sources:
            file = name_of(source)
            with open_arrays(source, form) as arrays:
                used = self._used(arrays, file)
                features = used[self._roles.features[0]]
                rows = features.shape[0]
                width = sum(
                    4 * (array.non_zeros or 0) // rows + 1 if array.sparse and name in self._sparse else array.width
                    for name, array in used.items()
                )
                for start in range(0, rows, step := _block_rows(features, width)):
                    stop = min(start + step, rows)
                    self.count(f"{file}, index", np.arange(start, stop))
                    with reading(file):
                        block = self._block({name: array.read(start, stop) for name, array in used.items()})
                    block.share = (stop - start) / rows / len(self._sources)
                    yield block

    def _new_schema(self, options: DataOptions, width: int, matrix_columns: int, kept: list[str], file: str) -> Schema:
        roles, arrays = self._roles, self._first
        names = [f"x{index}" for index in range(width)]
        if len(roles.features) > 1:
            names = [name for dataset in self._dense for name in _column_names(dataset, arrays[dataset])]
        if len({*names, *kept}) < len(names) + len(kept):
            raise InputError(f"{file}: a dataset has the name of another's column. Choose among them with --keep.")
        columns = [*map(Column, names), *(Column(name, KEPT, "the group" * (name == roles.group)) for name in kept)]
        shape = arrays[self._dense[0]].shape[1:] if len(self._dense) == len(roles.features) == 1 else None
        schema = Schema(columns, options, roles.label, roles.id, roles.features, shape or None)
        schema.matrix_columns, schema.group = matrix_columns, roles.group
        if unused := [name for name in arrays if name not in roles.names]:
            schema.notes.append(f"{listed(unused)}: not used")
        return schema

    def _used(self, arrays: dict[str, Array], file: str) -> dict[str, Array]:
        names, lead = Names(arrays, file, "dataset"), self._roles.features[0]
        used = {name: arrays[names.require(name, "the first file has it")] for name in self._roles.names}
        with reading(file):
            check_readable(used, file)
        if not used[lead].shape[0] * used[lead].width:
            raise InputError(f"{file}: {quoted(lead)} is empty")
        for name, array in used.items():
            if array.shape[0] != used[lead].shape[0]:
                raise InputError(
                    f"{file}: {quoted(name)} has {array.shape[0]:,} rows, but {quoted(lead)} has "
                    f"{used[lead].shape[0]:,}. Each row of {quoted(lead)} must be one example."
                )
            first = self._first[name]
            if array.shape[1:] != first.shape[1:] or (array.numeric != first.numeric and name != self._roles.label):
                raise InputError(
                    f"{file}: {quoted(name)} holds {array.dtype} rows of shape {array.shape[1:]}, but in the first "
                    f"file {first.dtype} rows of shape {first.shape[1:]}"
                )
        return used

    def _block(self, slices: dict[str, Any]) -> Block:
        roles, rows = self._roles, slices[self._roles.features[0]].shape[0]
        sparse = [slices.pop(name) for name in self._sparse]
        slices = {name: part.toarray() if hasattr(part, "toarray") else part for name, part in slices.items()}
        flat = {name: values.reshape(rows, -1) for name, values in slices.items()}
        parts = [cells.blanked(flat[name], self._missing) for name in self._dense]
        block = Block(parts[0] if len(parts) == 1 else np.hstack([np.empty((rows, 0)), *parts], dtype=float))
        if block.values.dtype.kind == "b":
            block.values = block.values.view(np.uint8)
        if sparse:
            block.sparse = self._packed(sparse, rows)
        if roles.label and self.purpose is not Purpose.PREDICT:
            if self.schema.options.task == "number":
                block.outcomes = self._outcomes(flat[roles.label][:, 0])
            else:
                block.labels = _distinct(flat[roles.label][:, 0])
        if roles.id:
            block.ids = Text.of(cell.strip() for cell in as_text(flat[roles.id][:, 0]))
        if roles.group:
            block.groups = self.group_keys(*_distinct(flat[roles.group][:, 0]))
        for dataset in roles.kept:
            for name, column in zip(_column_names(dataset, self._first[dataset]), flat[dataset].T, strict=True):
                block.carried[name] = column if column.dtype.kind in "biuf" else Text.of(as_text(column))
        if roles.shown:
            block.shown = slices[roles.shown]
        return block

    def _packed(self, parts: list[Any], rows: int) -> Text:
        """Sparse rows as the pool stores them: sorted by column, with no repeat and no zero."""
        from scipy.sparse import csr_array, hstack

        matrix = hstack([csr_array(part.reshape(rows, -1), dtype=float) for part in parts], format="csr")
        matrix.sum_duplicates()
        matrix.data[np.isnan(cells.blanked(matrix.data, self._missing)) & ~np.isnan(matrix.data)] = 0
        if len(wrong := np.flatnonzero(~(np.abs(matrix.data) <= LARGEST))):
            row = self.rows - rows + int(np.searchsorted(matrix.indptr, wrong[0], "right")) - 1
            raise InputError(
                f"{self.place(row)}, column {matrix.indices[wrong[0]]}: a sparse matrix cannot hold "
                f"{matrix.data[wrong[0]]}. Put a number within ±{LARGEST:g} there, or give a dense array."
            )
        matrix.eliminate_zeros()
        non_zeros = np.empty(matrix.nnz, NON_ZERO)
        non_zeros["column"], non_zeros["value"] = matrix.indices, matrix.data
        return Text(np.diff(matrix.indptr).astype(np.int64) * NON_ZERO.itemsize, non_zeros.view(np.uint8))

    def _outcomes(self, labels: np.ndarray) -> np.ndarray:
        unknown = self.schema.options.unknown or ()
        if labels.dtype.kind not in "biuf":
            written = ["" if cell in unknown else cell for cell in as_text(labels)]
            numbers = [cells.number_in(cell, ".") for cell in written]
            if None in numbers:
                row = numbers.index(None)
                where = f"{self.place(self.rows - len(labels) + row)}, dataset {self._roles.label!r}"
                raise InputError(f"{where}: {quoted(written[row])} is not a number, as --task number needs")
            labels = np.array(numbers)
        return cells.blanked(labels, unknown).astype(float)


def _distinct(column: np.ndarray) -> tuple[list[str], np.ndarray]:
    spellings, indices = np.unique(as_text(column) if column.dtype == object else column, return_inverse=True)
    return as_text(spellings), indices


def _column_names(dataset: str, array: Array) -> list[str]:
    return [dataset] if array.width == 1 else [f"{dataset}{index}" for index in range(array.width)]


def _block_rows(features: Array, width: int) -> int:
    rows = min(_BLOCK_ROWS, max(1, BLOCK_CELLS * max(1, 4 // features.dtype.itemsize) // width))
    if features.chunk_rows * width * features.dtype.itemsize > _LONGEST_CHUNK_BYTES:
        return max(rows, _LONGEST_CHUNK_BYTES // (width * features.dtype.itemsize))
    return max(1, rows // features.chunk_rows) * features.chunk_rows


def _by_position(schema: Schema, width: int, matrix_columns: int, file: str) -> list[Column]:
    """An array has no column names, so it must have exactly the columns that were learnt from."""
    columns = [column for column in schema.columns if column.kind != KEPT]
    numbers = [column for column in columns if column.kind == NUMBER]
    if schema.wide or schema.texts or any(column.kind in (CATEGORY, DATE) or column.cycles for column in columns):
        raise InputError(f"{file} is an array, but the run learnt from text or dates. Give the new rows as a table.")
    for candidates in (columns, numbers, schema.columns) if matrix_columns == schema.matrix_columns else ():
        if len(candidates) == width:
            return candidates
    learnt = len(numbers) + schema.matrix_columns
    raise InputError(f"{file} has {width + matrix_columns:,} columns, but the run learnt from {learnt:,}")
