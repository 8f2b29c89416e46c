"""Meta-learning: start from the settings that won on the most similar data sets."""

import json
import math
from collections.abc import Sequence
from importlib.resources import files
from typing import TypedDict

import numpy as np

from autodal_mpi.search.space import Params

NEAREST = 2
SAMPLE_ROWS = 500
SAMPLE_COLUMNS = 256


class Entry(TypedDict):
    name: str
    meta: dict[str, float]
    best: Params


def meta_features(sample: np.ndarray, rows: int) -> dict[str, float]:
    """Describe a pool of `rows` rows from a random sample of its features. No label is needed."""
    columns = sample.shape[1]
    x = np.asarray(sample[:SAMPLE_ROWS, :: math.ceil(columns / SAMPLE_COLUMNS)], np.float64)
    x = x[:, np.ptp(x, axis=0) > 0]
    sizes = {"log_rows": math.log(rows), "log_columns": math.log(columns)}
    if not x.size:
        return sizes
    spread = x.std(axis=0)
    z = (x - x.mean(axis=0)) / spread
    correlation = z.T @ z / len(z)
    return sizes | {
        "two_valued": float(((x == x.min(axis=0)) | (x == x.max(axis=0))).all(axis=0).mean()),
        "unit_spread": math.log1p(np.log(spread).std()),  # near 0 when the columns share a unit
        "log_kurtosis": float(np.log(np.square(z * z).mean(axis=0)).mean()),
        "log_dimension": math.log(len(correlation) ** 2 / np.square(correlation).sum()),
    }


def shipped_table() -> list[Entry]:
    return json.loads(files("autodal_mpi.search").joinpath("warm_start.json").read_text())


def similar_settings(meta: dict[str, float], table: Sequence[Entry] | None = None) -> list[Params]:
    """The winners of the nearest data sets, nearest first, by L1 distance between standardised meta-features."""
    table = shipped_table() if table is None else table
    known = np.array([[entry["meta"][name] for name in meta] for entry in table])
    spread = known.std(axis=0)
    distances = (np.abs(known - list(meta.values())) / np.where(spread > 1e-9, spread, np.inf)).sum(axis=1)
    return [dict(table[index]["best"]) for index in np.argsort(distances, kind="stable")[:NEAREST]]
