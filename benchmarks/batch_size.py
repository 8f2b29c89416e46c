"""The automatic batch size against random sizes from 1 to 30, in the same number of rounds, on a folder of pools.

`any total` draws each size freely, as the paper does. `same total` also spends the same number of labels.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from autodal_mpi import api
from benchmarks.results import absolute, add_results_option, markdown_table, publish, stored
from benchmarks.saving import LOWEST_ERROR

BUDGET, LARGEST = 120, 30


def last_error(run: Path) -> float:
    with h5py.File(run) as file:
        return max(float(file["rounds/error"][-1]), LOWEST_ERROR)


def with_sizes(pool: Path, run: Path, seed: int, sizes: np.ndarray) -> float:
    for size, total in zip(sizes.tolist(), np.cumsum(sizes).tolist(), strict=True):
        api.simulate(pool, run, budget=total, batch=size, seed=seed, quiet=True)
    return last_error(run)


def compare(pool: Path, seed: int) -> list[float]:
    rng = np.random.default_rng([seed, *pool.stem.encode()])
    with tempfile.TemporaryDirectory() as scratch:
        automatic, free, equal = (Path(scratch, f"{name}.h5") for name in ("automatic", "free", "equal"))
        api.simulate(pool, automatic, budget=BUDGET, seed=seed, quiet=True)
        with h5py.File(automatic) as file:
            rounds = len(file["rounds/labels"]) - 1
        draws = rng.integers(1, LARGEST + 1, (1_000_000, rounds))
        matching = draws[np.abs(draws.sum(axis=1) - BUDGET).argmin()]
        errors = with_sizes(pool, free, seed, draws[0]), with_sizes(pool, equal, seed, matching)
        return [rounds, last_error(automatic), *errors]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.batch_size", description=__doc__)
    parser.add_argument("pools", type=absolute, help="a folder of HDF5 files with X and y")
    parser.add_argument("--seeds", type=int, default=2)
    add_results_option(parser)
    options = parser.parse_args()
    folder = options.results / "batch-size"
    figures = np.array(
        [
            stored(folder / f"{pool.stem}-{seed}.json", partial(compare, pool, seed))
            for pool in sorted(options.pools.glob("*.h5"))
            for seed in range(options.seeds)
        ]
    )
    ratios = np.log(figures[:, 1:2] / figures[:, 2:])
    rows = [
        [name, f"{np.exp(each.mean()):.2f}", f"{2 * each.std(ddof=1) / len(each) ** 0.5:.2f}"]
        for name, each in zip(("any total", "same total"), ratios.T, strict=True)
    ]
    table = markdown_table(["Random sizes", "Automatic error / theirs", "Two standard errors"], rows)
    publish(folder / "summary.md", f"{table}\nMean number of rounds: {figures[:, 0].mean():.1f}.\n")


if __name__ == "__main__":
    main()
