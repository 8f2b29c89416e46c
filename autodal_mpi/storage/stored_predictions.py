"""The group /predictions of a run file, written and read in blocks of rows."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator

import h5py
import numpy as np

from autodal_mpi.storage import hdf5
from autodal_mpi.storage.run import Estimates, Predicted, Predictions, Run

GROUP = "predictions/"
BLOCK_CELLS = 1 << 20  # probabilities read at a time

_TYPES = {"classes": np.int32, "probability": np.float32, "unreached": np.bool_, "failing": np.float32}


def write_blocks(
    file: h5py.File,
    run: Run,
    blocks: Iterable[Predictions | Estimates],
    predicted: Predicted,
    checksums: dict[str, int],
) -> Predicted:
    """Adds their `checksums`, and returns `predicted` with its counts filled in."""
    width, start, unreached = len(run.classes), 0, 0
    counts = np.zeros(width + 1, np.int64)
    datasets: dict[str, h5py.Dataset] = {}
    for block in blocks:
        if isinstance(block, Predictions):
            probability = block.probability[:, :width]
            if missing := width - probability.shape[1]:  # classes named since these predictions were made
                probability = np.pad(probability, ((0, 0), (0, missing)))
            block = dataclasses.replace(block, probability=probability)
            counts += np.bincount(block.classes + 1, minlength=width + 1)
            unreached += int(np.count_nonzero(block.unreached))
        for field, values in vars(block).items():
            if values is None:
                continue
            name = _dataset(field)
            array: np.ndarray = np.ascontiguousarray(values, _TYPES.get(field, np.float64))
            if not start:
                datasets[name] = file.create_dataset(name, (run.data.rows, *array.shape[1:]), array.dtype)
            if array.size:
                datasets[name][start : start + len(array)] = array
            checksums[name] = hdf5.checksum(array, checksums.get(name, 0))
        start += len(block)
    assert start == run.data.rows, f"predictions for {start} of {run.data.rows} rows"
    file[GROUP].attrs["round"] = predicted.round
    by_name = predicted.counts or dict(zip(run.classes, counts[1:].tolist(), strict=True))
    return Predicted(predicted.round, predicted.events, by_name, unreached)


def read_blocks(file: h5py.File, checksums: dict[str, int]) -> Iterator[Predictions | Estimates | None]:
    """None stands in place of the last block if any was damaged."""
    kind = Estimates if _dataset("value") in checksums else Predictions
    names = {field.name: _dataset(field.name) for field in dataclasses.fields(kind)}
    datasets = {field: file[name] for field, name in names.items() if name in checksums}
    rows = len(next(iter(datasets.values())))
    step = BLOCK_CELLS // max(4, *(dataset.size // rows for dataset in datasets.values()))
    sums = Counter[str]()
    for start in range(0, rows, step):
        arrays = {field: dataset[start : start + step] for field, dataset in datasets.items()}
        for field, array in arrays.items():
            sums[field] = hdf5.checksum(array, sums[field])
        damaged = start + step >= rows and any(sums[field] != checksums[names[field]] for field in arrays)
        yield None if damaged else kind(**arrays)


def _dataset(field: str) -> str:
    return GROUP + ("class" if field == "classes" else field)
