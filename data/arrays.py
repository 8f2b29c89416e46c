"""HDF5 files with features `X` and text labels `y`, as the recipes write them and the benchmarks read them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from autodal_mpi.storage.atomic import replacing


@contextmanager
def creating(path: Path) -> Iterator[h5py.File]:
    """The file appears only when it is complete, so one that exists never needs building again."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary, h5py.File(temporary, "w") as file:
        yield file


def write_arrays(
    path: Path, features: np.ndarray, labels: np.ndarray, classes: bool = True, **per_row: np.ndarray
) -> None:
    with creating(path) as file:
        file.update({"X": features, "y": labels.astype("S") if classes else labels, **per_row})


def as_float(features: np.ndarray) -> np.ndarray:
    """Bytes stand for values from 0 to 1."""
    return features / np.float32(255) if features.dtype == np.uint8 else features.astype(np.float32, copy=False)


def read_labels(path: Path) -> np.ndarray:
    with h5py.File(path) as file:
        return file["y"][:].astype(str)


def read_arrays(path: Path) -> tuple[np.ndarray, np.ndarray]:
    with h5py.File(path) as file:
        return as_float(file["X"][:]), read_labels(path)
