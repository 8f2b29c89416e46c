"""Files and objects that hold named arrays. Each array is read in slices of rows, from first to last."""

import math
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import IO, Any

import h5py
import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.sources import Source, name_of, reading
from autodal_mpi.storage import limits
from autodal_mpi.storage.pool_file import open_hdf5


@dataclass(frozen=True)
class Array:
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[int, int], np.ndarray]
    chunk_rows: int = 1  # a slice that splits a chunk unpacks it twice

    @property
    def width(self) -> int:
        return math.prod(self.shape[1:])

    @property
    def numeric(self) -> bool:
        return self.dtype.kind in "biuf"


@contextmanager
def open_arrays(source: Source, form: str) -> Iterator[dict[str, Array]]:
    with ExitStack() as files:
        with reading(name_of(source)):
            arrays = _OPENERS[form](source, files)
        yield {name: array for name, array in arrays.items() if array.shape}


def _in_memory(values: Any) -> Array:
    if hasattr(values, "toarray"):
        sparse = values.tocsr()
        return Array(sparse.shape, sparse.dtype, lambda start, stop: sparse[start:stop].toarray())
    array = np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) else np.asarray(values)
    return Array(array.shape, array.dtype, lambda start, stop: array[start:stop])


def _mapping(source: Source, files: ExitStack) -> dict[str, Array]:
    arrays = source if isinstance(source, Mapping) else {"X": source}
    return {str(name): _in_memory(values) for name, values in arrays.items() if values is not None}


def _hdf5(path: Source, files: ExitStack) -> dict[str, Array]:
    file = files.enter_context(open_hdf5(path))
    if "PYTABLES_FORMAT_VERSION" in file.attrs and any("pandas_type" in item.attrs for item in file.values()):
        raise InputError(f"{path} was written by pandas, which pickles parts of it. Use to_parquet or to_csv.")
    arrays = {}

    def note(name: str, link: object) -> None:
        dataset = file.get(name)
        if isinstance(dataset, h5py.Dataset) and dataset.shape and not name.startswith("#"):
            arrays[name] = _matlab_dataset(dataset) if "MATLAB_class" in dataset.attrs else _dataset(dataset)

    file.visititems_links(note)
    return arrays


def _dataset(dataset: h5py.Dataset, transposed: bool = False) -> Array:
    def read(start: int, stop: int) -> np.ndarray:
        if not (dataset.is_virtual or dataset.external):
            limits.check_unpacked(
                dataset.nbytes, dataset.id.get_storage_size(), f"{dataset.file.filename}{dataset.name}"
            )
        return dataset[..., start:stop].T if transposed else dataset[start:stop]

    order = -1 if transposed else 1
    return Array(dataset.shape[::order], dataset.dtype, read, (dataset.chunks or (1,))[::order][0])


def _matlab_dataset(dataset: h5py.Dataset) -> Array:
    """MATLAB stores arrays transposed, text as UTF-16 codes, and the cells of a cell array as references."""
    array, kind = _dataset(dataset, transposed=True), np.bytes_(dataset.attrs["MATLAB_class"]).decode()
    if len(array.shape) == 2 and array.shape[0] == 1:
        array = Array(array.shape[::-1], array.dtype, lambda start, stop: dataset[start:stop])
    if kind not in ("char", "cell"):
        return array

    def text(cell: Any) -> str:
        if kind == "cell":
            target = dataset.file[cell[0]]
            cell = np.empty(0, np.uint16) if "MATLAB_empty" in target.attrs else target[()].ravel()
        return cell.astype("<u2").tobytes().decode("utf-16-le") if cell.dtype == np.uint16 else str(cell[0])

    return Array(array.shape[:1], np.dtype(object), lambda *span: np.array([*map(text, array.read(*span))], object))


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
    if "indptr" in members and "format" in members:
        from scipy.sparse import load_npz

        limits.check_unpacked(sum(member.file_size for member in members.values()), os.path.getsize(path), str(path))
        return _mapping(load_npz(path), files)
    return {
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


_OPENERS = {"hdf5": _hdf5, "matlab": _older_matlab, "npy": _npy, "npz": _npz, "mapping": _mapping}
