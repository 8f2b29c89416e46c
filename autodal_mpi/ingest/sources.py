"""Choosing the reader for the user's files or objects. A format's library is imported only when it is needed."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from autodal_mpi.errors import AutodalError, InputError
from autodal_mpi.ingest.reader import DataReader
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.pool_file import is_pool
from autodal_mpi.storage.schema import Schema

Source = Any  # a path, an array, a mapping of names to arrays, or a data frame

_SUFFIXES = {
    "hdf5": (".h5", ".hdf5", ".hdf", ".he5"),
    "matlab": (".mat",),
    "npy": (".npy",),
    "npz": (".npz",),
    "parquet": (".parquet", ".pq"),
    "workbook": (".xlsx", ".xlsm", ".xls", ".ods"),
    "arff": (".arff", ".arff.gz"),
    "pickle": (".pkl", ".pickle", ".joblib", ".pt", ".pth", ".pkl.gz"),
    "other": (".json", ".jsonl", ".zip", ".tar", ".tar.gz", ".feather", ".rds", ".rdata", ".sav", ".dta"),
}
_ARRAY_FORMATS = ("hdf5", "matlab", "npy", "npz", "mapping")


def open_reader(sources: Sequence[Source], options: DataOptions, schema: Schema | None = None) -> DataReader:
    formats = [format_of(source) for source in sources]
    paths = [os.path.realpath(source) for source in sources if isinstance(source, str | os.PathLike)]
    if len(set(paths)) < len(paths):
        raise InputError("name each data file exactly once")
    if all(form in _ARRAY_FORMATS for form in formats):
        from autodal_mpi.ingest.array_reader import ArrayReader

        return ArrayReader(list(zip(sources, formats, strict=True)), options, schema)
    if any(form in _ARRAY_FORMATS for form in formats):
        raise InputError("files of arrays (HDF5, MATLAB, NumPy) and tables cannot make one pool together")
    from autodal_mpi.ingest.table_reader import TableReader

    return TableReader(list(zip(sources, formats, strict=True)), options, schema)


def format_of(source: Source) -> str:
    if not isinstance(source, str | os.PathLike):
        return "frame" if hasattr(source, "columns") and not isinstance(source, np.ndarray | Mapping) else "mapping"
    path = Path(source)
    if not path.is_file():
        cause = "is a folder: name the files in it" if path.is_dir() else "is not a regular file"
        raise InputError(f"{path} {cause if path.exists() else 'does not exist'}")
    with reading(path):
        if not path.stat().st_size:
            raise InputError(f"{path} is empty")
        if h5py.is_hdf5(path):
            return "pool" if is_pool(path) else "hdf5"
    form = next((form for form, ends in _SUFFIXES.items() if path.name.lower().endswith(ends)), "delimited")
    if form == "pickle":
        raise InputError(f"{path} is a pickle, and opening one can run any code. Save the data as Parquet or NPZ.")
    if form == "other":
        raise InputError(f"{path}: autodal reads CSV, TSV, xlsx, ARFF, Parquet, HDF5, MATLAB, NPY and NPZ files")
    return form


def name_of(source: Source) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else "the data"


@contextmanager
def reading(name: str | Path) -> Iterator[None]:
    """Turn a library's failure on a file into a message that names the file."""
    try:
        yield
    except (AutodalError, MemoryError):
        raise
    except UnicodeError as error:
        raise InputError(
            f"{name} is not text in the expected encoding ({getattr(error, 'encoding', error)}). Save it as CSV UTF-8 "
            "or, for data, name its encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from error
    except Exception as error:  # each library has its own exceptions for a damaged file
        raise InputError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from error
