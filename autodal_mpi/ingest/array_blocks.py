"""Turning slices of arrays into blocks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.ingest import cells
from autodal_mpi.ingest.array_roles import ArrayRoles
from autodal_mpi.ingest.blocks import Block, Places, group_keys
from autodal_mpi.ingest.ranges import LARGEST
from autodal_mpi.ingest.reader import Purpose
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.pool_file import NON_ZERO
from autodal_mpi.storage.text import Text, as_text, quoted


@dataclass(frozen=True)
class ArrayBlocks:
    roles: ArrayRoles
    dense: list[str]  # of the features
    sparse: list[str]
    missing: tuple[str, ...]
    options: DataOptions  # the pool's
    purpose: Purpose

    def make(self, slices: dict[str, Any], places: Places) -> Block:
        roles, rows = self.roles, slices[self.roles.features[0]].shape[0]
        sparse = [slices.pop(name) for name in self.sparse]
        slices = {name: part.toarray() if hasattr(part, "toarray") else part for name, part in slices.items()}
        flat = {name: values.reshape(rows, -1) for name, values in slices.items()}
        parts = [cells.blanked(flat[name], self.missing) for name in self.dense]
        block = Block(parts[0] if len(parts) == 1 else np.hstack([np.empty((rows, 0)), *parts], dtype=float))
        if block.values.dtype.kind == "b":
            block.values = block.values.view(np.uint8)
        if sparse:
            block.sparse = self._packed(sparse, rows, places)
        if roles.label and self.purpose is not Purpose.PREDICT:
            if self.options.task == "number":
                block.outcomes = self._outcomes(flat[roles.label][:, 0], places)
            else:
                block.labels = _distinct(flat[roles.label][:, 0])
        if roles.id:
            block.ids = Text.of(cell.strip() for cell in as_text(flat[roles.id][:, 0]))
        if roles.group:
            block.groups = group_keys(_distinct(flat[roles.group][:, 0]), places, roles.group)
        for dataset in roles.kept:
            for name, column in zip(column_names(dataset, flat[dataset].shape[1]), flat[dataset].T, strict=True):
                block.carried[name] = column if column.dtype.kind in "biuf" else Text.of(as_text(column))
        if roles.shown:
            block.shown = slices[roles.shown]
        return block

    def _packed(self, parts: list[Any], rows: int, places: Places) -> Text:
        """Sparse rows as the pool stores them: sorted by column, with no repeat and no zero."""
        from scipy.sparse import csr_array, hstack

        matrix = hstack([csr_array(part.reshape(rows, -1), dtype=float) for part in parts], format="csr")
        matrix.sum_duplicates()
        matrix.data[np.isnan(cells.blanked(matrix.data, self.missing)) & ~np.isnan(matrix.data)] = 0
        if len(wrong := np.flatnonzero(~(np.abs(matrix.data) <= LARGEST))):
            row = places.rows - rows + int(np.searchsorted(matrix.indptr, wrong[0], "right")) - 1
            raise InputError(
                f"{places(row)}, column {matrix.indices[wrong[0]]}: a sparse matrix cannot hold "
                f"{matrix.data[wrong[0]]}. Put a number within ±{LARGEST:g} there, or give a dense array."
            )
        matrix.eliminate_zeros()
        non_zeros = np.empty(matrix.nnz, NON_ZERO)
        non_zeros["column"], non_zeros["value"] = matrix.indices, matrix.data
        return Text(np.diff(matrix.indptr).astype(np.int64) * NON_ZERO.itemsize, non_zeros.view(np.uint8))

    def _outcomes(self, labels: np.ndarray, places: Places) -> np.ndarray:
        unknown = self.options.unknown or ()
        if labels.dtype.kind not in "biuf":
            written = ["" if cell in unknown else cell for cell in as_text(labels)]
            numbers = [cells.number_in(cell, ".") for cell in written]
            if None in numbers:
                row = numbers.index(None)
                where = f"{places(places.rows - len(labels) + row)}, dataset {self.roles.label!r}"
                raise InputError(f"{where}: {quoted(written[row])} is not a number, as --task number needs")
            labels = np.array(numbers)
        return cells.blanked(labels, unknown).astype(float)


def _distinct(column: np.ndarray) -> tuple[list[str], np.ndarray]:
    spellings, indices = np.unique(as_text(column) if column.dtype == object else column, return_inverse=True)
    return as_text(spellings), indices


def column_names(dataset: str, width: int) -> list[str]:
    return [dataset] if width == 1 else [f"{dataset}{index}" for index in range(width)]
