"""The pool file: HDF5 whose datasets are all contiguous, so that they are read and written without the library.

That lets threads read at once, needs no file locks, and turns a file that shrinks into an error, never a crash.
"""

import json
import os
import weakref
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsIndex

import h5py
import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.storage.hdf5 import creating, reading
from autodal_mpi.storage.schema import Schema
from autodal_mpi.storage.sorting import Stored
from autodal_mpi.storage.text import Text

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FORMAT = "autodal pool"
FORMAT_VERSION = 2
DatasetShapes = dict[str, tuple[Any, tuple[int, ...]]]  # dataset name: type and shape
NON_ZERO = np.dtype([("column", "<i4"), ("value", "<f4")])  # a sparse row's bytes are a series of these
BETWEEN_CELLS = "\x01"  # of a row's numbers as they were written

_OPTIONS_SINCE_2 = {"missing", "classes", "task", "group"}
_GAP_BYTES = 16 << 10  # reading this much costs less than a further read
_WINDOW_BYTES = 8 << 20


def open_hdf5(path: str | Path) -> h5py.File:
    try:
        return h5py.File(path, "r", locking=False)  # some cluster file systems have no locks
    except OSError:
        return h5py.File(path, "r")  # HDF5 insists on locks if this process already has the file open with them


def is_pool(path: str | Path) -> bool:
    try:
        with open_hdf5(path) as file:
            return str(file.attrs.get("format")) == FORMAT
    except (OSError, KeyError, RuntimeError):
        return False


def version_for(schema: Schema) -> int:
    """The oldest format that can hold this pool, so that older releases read whatever they rightly can."""
    spelt_anew = any(column.cycles or column.unit or column.first_year for column in schema.columns)
    new_options = schema.options.to_json().keys() & _OPTIONS_SINCE_2
    return 2 if spelt_anew or new_options or schema.digested else 1


def lay_out(path: Path, layout: DatasetShapes, descriptor: SupportsIndex, version: int) -> dict[str, Stored]:
    """Create the file, with room for each dataset. `descriptor` is open for writing to it."""
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    with creating(path) as file:
        file.attrs["format"], file.attrs["format_version"] = FORMAT, version
        for name, (dtype, shape) in layout.items():
            file.create_dataset(name, shape, dtype, dcpl=properties, fill_time="never")
        return _datasets(file, descriptor)


class PoolFile:
    """An open pool file, and how to tell whether the path still leads to it."""

    def __init__(self, path: Path) -> None:
        self.descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self.descriptor)
        self.signature = signature(os.fstat(self.descriptor))
        with reading(self.descriptor) as file:
            if str(file.attrs.get("format")) != FORMAT:
                raise InputError(f"{path} is not a pool file. Make one with `autodal import`.")
            if (version := file.attrs["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has pool format version {version}, and this autodal reads up to version "
                    f"{FORMAT_VERSION}. Upgrade autodal, or import the data again."
                )
            self.datasets = _datasets(file, self.descriptor)
        self.header = json.loads(self.datasets["header"].read()[0])
        self.fingerprints = [digest.decode() for digest in self.datasets["fingerprints"].read()]


def signature(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def gather(dataset: Stored, rows: np.ndarray) -> np.ndarray:
    found = np.empty((len(rows), *dataset.shape[1:]), dataset.dtype)
    for members, start, stop in _windows(rows, rows + 1, dataset.row_bytes):
        found[members] = dataset.read(start, stop)[rows[members] - start]
    return found


def gather_text(datasets: dict[str, Stored], name: str, rows: np.ndarray) -> list[str]:
    return [cell.decode(errors="replace") for cell in gather_bytes(datasets, name, rows)]


def gather_bytes(datasets: dict[str, Stored], name: str, rows: np.ndarray) -> list[bytes]:
    starts, stops = gather(datasets[f"{name}/start"], np.concatenate([rows, rows + 1])).reshape(2, -1)
    found = np.empty(len(rows), object)
    for members, start, stop in _windows(starts, stops, 1):
        data = datasets[f"{name}/bytes"].read(start, stop).tobytes()
        spans = zip((starts[members] - start).tolist(), (stops[members] - start).tolist(), strict=True)
        found[members] = np.array([data[first:last] for first, last in spans], object)
    return found.tolist()


def fetch(dataset: Stored, places: slice | np.ndarray) -> np.ndarray:
    return dataset.read(places.start, places.stop) if isinstance(places, slice) else gather(dataset, places)


def fetch_ragged(datasets: dict[str, Stored], name: str, places: slice | np.ndarray) -> Text:
    """Rows that each have their own number of bytes. A slice takes two reads."""
    if not isinstance(places, slice):
        return Text.of_bytes(gather_bytes(datasets, name, places))
    starts = datasets[f"{name}/start"].read(places.start, places.stop + 1).tolist() or [0]
    return Text(np.diff(starts), datasets[f"{name}/bytes"].read(starts[0], starts[-1]))


def sparse_from(schema: Schema, rows: Text) -> "csr_array":
    cells = rows.data.view(NON_ZERO)
    return schema.sparse_rows(rows.lengths // NON_ZERO.itemsize, cells["column"].copy(), cells["value"].copy())


def _windows(starts: np.ndarray, stops: np.ndarray, unit: int) -> Iterator[tuple[np.ndarray, int, int]]:
    """Group the spans that one read should fetch together: their positions, and that read's start and stop."""
    if not len(starts):
        return
    order = np.lexsort((stops, starts))
    starts, stops = starts[order], stops[order]
    apart = ((starts[1:] - stops[:-1]) * unit > _GAP_BYTES) | (np.diff(starts * unit // _WINDOW_BYTES) > 0)
    edges = [0, *(np.flatnonzero(apart) + 1).tolist(), len(order)]
    for first, last in pairwise(edges):
        yield order[first:last], int(starts[first]), int(stops[last - 1])


def _datasets(file: h5py.File, descriptor: SupportsIndex) -> dict[str, Stored]:
    datasets = {}

    def note(name: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Dataset):
            datasets[name] = Stored(descriptor, item.id.get_offset() or 0, np.dtype(item.dtype.str), item.shape)

    file.visititems(note)
    return datasets
