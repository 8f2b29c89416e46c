"""How well `inspect` foretells the gain from doubling the labels: `python -m benchmarks.forecast POOL.h5...`."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from autodal_mpi import api
from autodal_mpi.report.forecast import forecast_from
from autodal_mpi.storage import runfile

BATCH, BUDGET, CHECKED = 20, 320, (40, 80, 160)


def measure(pool: Path) -> list[tuple[float, float, float]]:
    """At each checked number of labels: the predictions changed since half as many, the error, and its later fall."""
    with tempfile.TemporaryDirectory() as folder:
        api.simulate(pool, Path(folder, "run.h5"), budget=BUDGET, batch=BATCH, quiet=True)
        rounds = runfile.load(Path(folder, "run.h5")).rounds
    error = rounds["error"]
    checked = [count // BATCH for count in CHECKED if 2 * count // BATCH < len(error)]
    return [(rounds["changed"][at], error[at], error[at] - error[2 * at]) for at in checked]


def main() -> None:
    changed, _, gain = np.array([line for pool in sys.argv[1:] for line in measure(Path(pool))]).T
    expected, low, high = np.array([forecast_from(each) for each in changed]).T
    print(f"{len(gain)} forecasts; the true gain was {gain.mean():.2%} on average")
    print(f"mean absolute error {np.abs(expected - gain).mean():.2%}, bias {(expected - gain).mean():+.2%}")
    print(f"the range held the true gain in {np.mean((low <= gain) & (gain <= high)):.0%}")


if __name__ == "__main__":
    main()
