"""Files and objects that hold named arrays. Each array is read in slices of rows, from first to last."""

import math
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import IO, Any

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.arrays import Array
from autodal_mpi.ingest.hdf5_arrays import arrays_in
from autodal_mpi.ingest.sources import Source, name_of, reading
from autodal_mpi.storage import limits
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.pool_file import open_hdf5

_SPARSE_PARTS = ("data", "indices", "indptr", "format", "shape")


@contextmanager
def open_arrays(source: Source, form: str) -> Iterator[dict[str, Array]]:
    with ExitStack() as files:
        with reading(name_of(source)):
            arrays = _OPENERS[form](source, files)
        yield {name: array for name, array in arrays.items() if array.shape}


def _in_memory(values: Any) -> Array:
    if hasattr(values, "toarray"):
        sparse = values.tocsr()
        return Array(sparse.shape, sparse.dtype, lambda start, stop: sparse[start:stop], non_zeros=sparse.nnz)
    array = np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) else np.asarray(values)
    return Array(array.shape, array.dtype, lambda start, stop: array[start:stop])


def _mapping(source: Source, files: ExitStack) -> dict[str, Array]:
    arrays = source if isinstance(source, Mapping) else {"X": source}
    return {str(name): _in_memory(values) for name, values in arrays.items() if values is not None}


def _hdf5(path: Source, files: ExitStack) -> dict[str, Array]:
    return arrays_in(files.enter_context(open_hdf5(path)))


def _older_matlab(path: Source, files: ExitStack) -> dict[str, Array]:
    from scipy.io import loadmat, whosmat

    limits.check_unpacked(sum(math.prod(shape) for _, shape, _ in whosmat(path)), os.path.getsize(path), str(path))
    variables = loadmat(path, squeeze_me=True)
    return _mapping({name: value for name, value in variables.items() if not name.startswith("__")}, files)


def _npy(path: Source, files: ExitStack) -> dict[str, Array]:
    return {"X": _numpy_stream(files.enter_context(open(path, "rb")), str(path), os.path.getsize(path))}


def _npz(path: Source, files: ExitStack) -> dict[str, Array]:
    archive = files.enter_context(zipfile.ZipFile(path))
    members = {member.filename[:-4]: member for member in archive.infolist() if member.filename.endswith(".npy")}
    arrays = {}
    if "indptr" in members and "format" in members:
        from scipy.sparse import load_npz

        limits.check_unpacked(sum(member.file_size for member in members.values()), os.path.getsize(path), str(path))
        arrays = _mapping(load_npz(path), files)
        members = {name: member for name, member in members.items() if name not in _SPARSE_PARTS}
    return arrays | {
        name: _numpy_stream(files.enter_context(archive.open(member)), f"{path}/{name}", member.compress_size)
        for name, member in members.items()
    }


def _numpy_stream(stream: IO[bytes], name: str, packed: int) -> Array:
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, by_column, dtype = read_header(stream)
    origin, row_bytes = stream.tell(), math.prod(shape[1:]) * dtype.itemsize

    def cells(offset: int, size: int) -> np.ndarray:
        if stream.tell() != origin + offset:
            stream.seek(origin + offset)
        if len(data := stream.read(size)) < size:
            raise InputError(f"{name} is truncated")
        return np.frombuffer(data, dtype)

    @cache
    def whole() -> np.ndarray:
        return cells(0, shape[0] * row_bytes).reshape(shape, order="F")

    def read(start: int, stop: int) -> np.ndarray:
        if dtype.hasobject:
            raise InputError(f"{name} holds pickled objects, which can run any code. Save it with .astype(str).")
        limits.check_unpacked(shape[0] * row_bytes, packed, name)
        if not by_column:
            return cells(start * row_bytes, (stop - start) * row_bytes).reshape(stop - start, *shape[1:])
        if isinstance(stream, zipfile.ZipExtFile):  # which cannot jump from column to column
            return whole()[start:stop]
        return np.array(np.memmap(name, dtype, "r", origin, shape, "F")[start:stop], order="C")

    return Array(shape, dtype, read)


def _sparse_pool(path: Source, files: ExitStack) -> dict[str, Array]:
    """The arrays that a pool was made from."""
    pool = Pool(path)
    schema, labels = pool.schema, np.array([*pool.label_names, ""], object)

    def array(read: Callable[[np.ndarray], Any], *row_shape: int, non_zeros: int | None = None) -> Array:
        dtype = np.dtype(np.float32 if row_shape else str)
        return Array((pool.rows, *row_shape), dtype, lambda *span: read(np.arange(*span)), non_zeros=non_zeros)

    guess = os.path.getsize(path) // 8
    arrays = {
        schema.datasets[0]: array(lambda rows: pool.inputs_at(rows).sparse, schema.matrix_columns, non_zeros=guess)
    }
    if schema.label:
        numeric = schema.options.task == "number"
        arrays[schema.label] = array(pool.outcomes_at if numeric else lambda rows: labels[pool.label_codes_at(rows)])
    if schema.id:
        arrays[schema.id] = array(lambda rows: np.array(pool.ids(rows), object))
    return arrays | {name: array(lambda rows, n=name: np.array(pool.kept(rows)[n], object)) for name in schema.kept}  # type: ignore[misc]


_OPENERS = {
    "sparse pool": _sparse_pool,
    "hdf5": _hdf5,
    "matlab": _older_matlab,
    "npy": _npy,
    "npz": _npz,
    "mapping": _mapping,
}
