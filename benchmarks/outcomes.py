"""`--task number` against scikit-learn's Gaussian process: labels needed, and time. Each process has one core."""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.stats import gmean

from benchmarks.process import CORES, ONE_THREAD, PEER_PYTHON, autodal, measure
from benchmarks.results import absolute, add_again_option, add_results_option, markdown_table, publish, stored
from benchmarks.saving import BATCH, BUDGET, error_ratio, saving

METHODS = ("autodal", "process")


def campaign(pool: Path, method: str, seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run.h5")
        settings = ["--task", "number", "--budget", BUDGET, "--batch", BATCH, "--seed", seed]
        ours, theirs = autodal("simulate", pool, "-o", run, *settings), ["benchmarks.peers.process", pool, run, seed]
        command = ours if method == "autodal" else [PEER_PYTHON, "-m", *theirs]
        usage = measure(command, run.with_suffix(".log"), ONE_THREAD)
        with h5py.File(run) as file, h5py.File(pool) as data:
            return {"curve": (file["rounds/error"][1:] / data["y"][:].std()).tolist(), **usage}


def measured(options: argparse.Namespace, pool: Path, method: str, seed: int) -> dict[str, Any]:
    path = options.results / "outcomes" / options.pools.name / f"{pool.stem}-{method}-{seed}.json"
    return stored(path, partial(campaign, pool, method, seed), options.again and method == "autodal")


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.outcomes", description=__doc__)
    parser.add_argument("pools", type=absolute, help="a folder of HDF5 files with X and a numeric y")
    parser.add_argument("--seeds", type=int, default=3)
    add_again_option(parser)
    add_results_option(parser)
    options = parser.parse_args(arguments)
    if not (pools := sorted(options.pools.glob("*.h5"))):
        parser.error(f"{options.pools} holds no pool; `make data` builds some")
    with ThreadPoolExecutor(CORES) as workers:
        tasks = zip(*product(pools, METHODS, range(options.seeds)), strict=True)
        runs = list(workers.map(partial(measured, options), *tasks))
    curves, seconds = (
        np.reshape([run[key] for run in runs], (len(pools), len(METHODS), options.seeds, -1)).mean(axis=2)
        for key in ("curve", "seconds")
    )
    figures = [
        [saving(ours, theirs), error_ratio(ours, [theirs]), *times, times[1] / times[0]]
        for (ours, theirs), times in zip(curves, seconds[..., 0], strict=True)
    ]
    lines = zip([*(pool.stem for pool in pools), "Geometric mean"], [*figures, gmean(figures)], strict=True)
    header = ["Pool", "Saving", "Error ratio", "Seconds", "The peer's", "Times as fast"]
    table = markdown_table(header, ([name, *(f"{each:.2f}" for each in line)] for name, line in lines))
    publish(options.results / "outcomes" / options.pools.name / "outcomes.md", table)


if __name__ == "__main__":
    main(sys.argv[1:])
