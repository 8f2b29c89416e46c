"""Many small arrays into and out of one HDF5 file: quickly, with checksums, and without file locks."""

import io
import os
import traceback
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5d, h5p, h5s, h5t

from autodal_mpi.storage.sorting import as_bytes
from autodal_mpi.storage.text import as_text

_TEXT_ROWS = 4096
_NUMPY_ONLY = "UMm"  # kinds that HDF5 has no type for; the attribute `dtype` names them


class _Sink(io.FileIO):
    """Holds back write errors until the file is closed, because HDF5 cannot close a file after a failed write."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return 0


@contextmanager
def creating(path: Path) -> Iterator[h5py.File]:
    # The 1.8 layout checksums its own structures, and every h5dump in use reads it.
    with _Sink(path, "w+") as sink:
        try:
            with h5py.File(sink, "w", libver=("v108", "v108")) as file:
                yield file
        finally:
            if sink.error:
                raise sink.error


@contextmanager
def reading(source: str | os.PathLike | int) -> Iterator[h5py.File]:
    """Through a Python file, on which HDF5 takes no lock. A descriptor stays open."""
    with open(source, "rb", closefd=not isinstance(source, int)) as stream:
        try:
            file = h5py.File(stream)
        except Exception as error:
            traceback.clear_frames(error.__traceback__)  # HDF5 crashes at exit if they still hold its half-made file
            raise
        with file:
            yield file


def write_arrays(file: h5py.File, arrays: dict[str, np.ndarray]) -> dict[str, int]:
    """Write each array under its path, and return the checksums. h5py's own Dataset is several times slower."""
    links, untimed = h5p.create(h5p.LINK_CREATE), h5p.create(h5p.DATASET_CREATE)
    links.set_create_intermediate_group(True)
    links.set_char_encoding(h5t.CSET_UTF8)
    untimed.set_obj_track_times(False)
    checksums, root = {}, file.id
    for name, values in arrays.items():
        array = np.asarray(_encode(values), order="C")
        kind = _file_type(array.dtype, values.dtype.kind in "OUT")
        dataset = h5d.create(root, name.encode(), kind, _space(array.shape), dcpl=untimed, lcpl=links)
        if array.size:
            dataset.write(h5s.ALL, h5s.ALL, array, kind)
        if values.dtype.kind in _NUMPY_ONLY:
            file[name].attrs["dtype"] = np.bytes_(values.dtype.str)
        checksums[name] = checksum(array)
    return checksums


def read_array(file: h5py.File, name: str, expected: int) -> np.ndarray:
    dataset = h5d.open(file.id, name.encode())
    array = np.empty(dataset.shape, dataset.dtype)
    if array.size:
        dataset.read(h5s.ALL, h5s.ALL, array)
    if checksum(array) != expected:
        raise ValueError(f"/{name} does not match its checksum")
    if array.dtype.kind == "S" and dataset.get_type().get_cset() == h5t.CSET_UTF8:
        decoded = cache(bytes.decode)  # equal cells share one string
        array = np.array([decoded(cell) for cell in array.ravel().tolist()], object).reshape(array.shape)
    return array.astype(file[name].attrs["dtype"].decode()) if h5a.exists(dataset, b"dtype") else array


def has_dataset(path: str | os.PathLike, name: str) -> bool:
    with suppress(OSError), reading(path) as file:
        return name in file
    return False


def text_rows(path: str | os.PathLike) -> Iterator[list[str]]:
    """A table stored as one dataset for each column: the names, then each row."""
    with reading(path) as file:
        columns = {name: each for name, each in file.items() if isinstance(each, h5py.Dataset) and each.ndim == 1}
        yield [name.replace("%2F", "/").replace("%252", "%2") for name in columns]
        for start in range(0, max(map(len, columns.values()), default=0), _TEXT_ROWS):
            cells = (as_text(column[start : start + _TEXT_ROWS]) for column in columns.values())
            yield from map(list, zip(*cells, strict=True))


def _encode(array: np.ndarray) -> np.ndarray:
    """Text becomes fixed-width UTF-8. HDF5 keeps variable-width text in a heap whose damage it cannot detect."""
    if array.dtype.kind in "Mm":
        return array.view(np.int64)
    if array.dtype.kind not in "OUT":
        return array
    encoded = cache(lambda text: text.encode(errors="backslashreplace"))
    return np.array([encoded(text) for text in array.ravel().tolist()], "S").reshape(array.shape)


def checksum(array: np.ndarray, so_far: int = 0) -> int:
    return zlib.crc32(as_bytes(array), so_far)


@cache
def _file_type(dtype: np.dtype, is_text: bool) -> h5t.TypeID:
    return h5t.py_create(h5py.string_dtype("utf-8", dtype.itemsize) if is_text else dtype, logical=True)


def _space(shape: tuple[int, ...]) -> h5s.SpaceID:
    return h5s.create_simple(shape) if shape else h5s.create(h5s.SCALAR)
