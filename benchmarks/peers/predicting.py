"""Microseconds to predict a row in memory: `python -m benchmarks.peers.predicting POOL [MODEL.h5]`.

Without autodal's model file it times a forest of 100 trees, fitted to 1,000 random rows. Both may use all cores.
"""

import sys
import timeit
from pathlib import Path

import h5py
import numpy as np

from data.arrays import read_labels


def main(pool: str, model: str | None = None) -> None:
    with h5py.File(pool) as file:
        rows = file["X"][:].astype(np.float32)
    if model:
        from autodal_mpi import api

        predict = api.load(model).predict
    else:
        from sklearn.ensemble import RandomForestClassifier

        known = np.random.default_rng(0).permutation(len(rows))[:1000]
        predict = RandomForestClassifier(n_jobs=-1).fit(rows[known], read_labels(Path(pool))[known]).predict_proba
    print(1e6 * min(timeit.repeat(lambda: predict(rows), number=1, repeat=3)) / len(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
