"""Label saving: how many times fewer labels one learning curve needs than another to reach the same error."""

import csv
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.stats import gmean

BATCH, BUDGET = 10, 300
CHECKPOINTS = (50, 100, 200)
LOWEST_ERROR = 0.005  # differences below this are a handful of rows
Curves = dict[str, dict[str, np.ndarray]]  # pool, then method: the error at 10, 20, ... labels


def labels_needed(falling: np.ndarray, error: float) -> float:
    """Interpolated between rounds. A curve that never gets there counts as twice the budget."""
    rounds_above = np.count_nonzero(falling > error)
    if rounds_above == len(falling):
        return 2 * BUDGET
    if rounds_above == 0:
        return BATCH
    above, below = falling[rounds_above - 1 : rounds_above + 1]
    return BATCH * (rounds_above + (above - error) / (above - below))


def saving(ours: np.ndarray, peer: np.ndarray) -> float:
    ours, peer = map(_smoothed, (ours, peer))
    targets = peer[np.array(CHECKPOINTS) // BATCH - 1]
    return float(gmean([labels_needed(peer, error) / labels_needed(ours, error) for error in targets]))


def error_ratio(ours: np.ndarray, peers: Iterable[np.ndarray]) -> float:
    """Our error over the best peer's, from the third round on. Unlike a saving, it is steady where curves are flat."""
    return float(max(gmean(((ours + LOWEST_ERROR) / (peer + LOWEST_ERROR))[2:]) for peer in peers))


def _smoothed(curve: np.ndarray) -> np.ndarray:
    return isotonic_regression(curve, increasing=False).x.clip(LOWEST_ERROR)


def headline(savings: np.ndarray) -> dict[str, float]:
    """From a pools × peers table of savings."""
    return {
        "strongest peer": gmean(savings, axis=0).min(),
        "best per pool": gmean(savings.min(axis=1)),
        "worst pool": savings.min(),
    }


def write_curves(path: Path, curves: Curves) -> None:
    rows = [[pool, name, *np.round(curve, 5)] for pool, methods in curves.items() for name, curve in methods.items()]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["pool", "peer", *(BATCH * np.arange(1, len(rows[0]) - 1))], *rows])


def read_curves(path: Path) -> Curves:
    curves: Curves = {}
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            pool, peer = row.pop("pool"), row.pop("peer")
            curves.setdefault(pool, {})[peer] = np.array(list(row.values()), float)
    return curves
