"""The one matrix of numbers that every method gets for a data set."""

from pathlib import Path

import h5py
import numpy as np
from sklearn.preprocessing import scale

from benchmarks.reproduce.protocol import Protocol
from data import noisy
from data.arrays import as_float, write_arrays
from data.tables import table_arrays

FOLDS = 4


def input_path(folder: Path, name: str) -> Path:
    return folder / "inputs" / f"{'heartbeats' if name == 'patients' else name}.h5"


def sample(count: int, most: int | None) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def prepare(name: str, data: Path, folder: Path, protocol: Protocol) -> None:
    if (path := input_path(folder, name)).exists():
        return
    if name == "noisy":
        prepare("heartbeats", data, folder, protocol)
        noisy.build(input_path(folder, "heartbeats"), path)
    elif path.stem == "heartbeats":
        with h5py.File(data / "heartbeats.h5") as file:
            rows = sample(len(file["y"]), protocol.heartbeat_rows)
            arrays = {key: values[:][rows] for key, values in file.items()}
        write_arrays(path, as_float(arrays.pop("X")), arrays.pop("y"), **arrays)
    else:
        features, labels = table_arrays(data / f"{name}.csv")
        rows = sample(len(labels), protocol.small_rows)
        write_arrays(path, scale(features[rows].astype(float)).astype(np.float32), labels[rows])


def held_out_patients(pool: Path, run: int) -> np.ndarray:
    """The beats of every fourth patient, a different quarter in each run."""
    with h5py.File(pool) as file:
        if "record" not in file:
            raise ValueError("the Kaggle files name no patients: build the heartbeats from the WFDB records")
        records = file["record"][:]
    patients = np.unique(np.where(records == 202, 201, records), return_inverse=True)[1]  # two records, one person
    return patients % FOLDS == run % FOLDS
