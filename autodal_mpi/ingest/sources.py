"""The user's files and objects: the format of each, and its name in messages."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from autodal_mpi.errors import AutodalError, InputError
from autodal_mpi.storage.pool_file import is_pool

Source = Any  # a path, an array, a mapping of names to arrays, a data frame, or a list of texts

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


def format_of(source: Source) -> str:
    if not isinstance(source, str | os.PathLike):
        data = source.get("X") if isinstance(source, Mapping) else source
        return "frame" if is_frame(data) or _is_texts(data) else "mapping"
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


def is_frame(data: object) -> bool:
    return hasattr(data, "columns") and not isinstance(data, np.ndarray | Mapping)


def _is_texts(data: Any) -> bool:
    """Whether this is a list, an array or a series with one string for each row."""
    if not isinstance(data, list | tuple):
        shape = getattr(data, "shape", ())
        if not shape or shape[1:] not in ((), (1,)) or getattr(data.dtype, "kind", "O") not in "OUT":
            return False
        data = np.asarray(data).ravel()
    return isinstance(next((cell for cell in data if isinstance(cell, str) or np.ndim(cell)), None), str)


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
