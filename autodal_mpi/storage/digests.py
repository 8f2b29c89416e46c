"""Hashes of cells and rows that stay the same from one import, process or machine to the next."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np

from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.schema import Schema
from autodal_mpi.storage.sorting import scramble


def hashes(cells: Iterable[str]) -> np.ndarray:
    digests = b"".join(blake2b(cell.encode(errors="replace"), digest_size=8).digest() for cell in cells)
    return np.frombuffer(digests, "<u8")


def row_digests(schema: Schema, inputs: Inputs) -> np.ndarray:
    """A uint64 for each row's text and sparse content, or 0 if there is none. The order of columns does not count."""
    digests = np.zeros(len(inputs), np.uint64)
    for column, cells in zip(schema.texts, inputs.texts, strict=True):
        digests += hashes(f"{column.name}={cell}" for cell in cells)
    if (sparse := inputs.sparse) is not None:
        # A category's position depends on the other categories, so its name stands for it.
        columns = hashes(schema.mark_names)[sparse.indices] if schema.wide else scramble(sparse.indices)
        sums = np.zeros(sparse.nnz + 1, np.uint64)
        np.cumsum(scramble(columns + sparse.data.view(np.uint32)), out=sums[1:])
        digests += np.diff(sums[sparse.indptr])
    return digests
