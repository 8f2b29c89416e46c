"""How well `export --doubts` lists wrong answers, against cleanlab on the same labels."""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from autodal_mpi import api
from benchmarks.process import ONE_THREAD, PEER_PYTHON, measure
from benchmarks.results import absolute, add_results_option, markdown_table, publish, stored
from data.arrays import read_arrays

LABELS, BATCH = 300, 30
QUERIES = ("random", "cover")
METHODS = ("autodal", "logistic", "forest")


def lists(pool: Path, query: str, noise: float, seed: int) -> dict[str, list[bool]]:
    """For each label: whether it is wrong, and whether each method lists it."""
    features, truth = read_arrays(pool)
    with tempfile.TemporaryDirectory() as scratch:
        run, given, theirs = (Path(scratch) / name for name in ("run.h5", "labels.npz", "cleanlab.json"))
        batch = LABELS if query == "random" else BATCH
        api.simulate(pool, run, budget=LABELS, batch=batch, query=query, noise=noise, seed=seed, quiet=True)
        with h5py.File(run) as file:
            rows, answers = file["labels/row"][:], file["classes"].asstr()[:][file["labels/class"][:]].astype(str)
        ours = np.isin(rows.astype(str), api.export(run, what="doubts")["id"])
        np.savez(given, X=features[rows], y=answers)
        measure([PEER_PYTHON, "-m", "benchmarks.peers.cleaning", given, theirs], run.with_suffix(".log"), ONE_THREAD)
        return {"wrong": (answers != truth[rows]).tolist(), "autodal": ours.tolist()} | json.loads(theirs.read_text())


def figures(clean: list[dict[str, Any]], noisy: list[dict[str, Any]], method: str) -> tuple[float, float, float]:
    """The share listed of clean labels; and among noisy ones, the list's precision and recall."""
    listed, wrong = (np.concatenate([run[name] for run in noisy]) for name in (method, "wrong"))
    caught = np.count_nonzero(listed & wrong)
    return float(np.mean([run[method] for run in clean])), caught / max(listed.sum(), 1), caught / max(wrong.sum(), 1)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.doubts", description=__doc__)
    parser.add_argument("pools", type=absolute, help="a folder of HDF5 files with X and y")
    parser.add_argument("--only", nargs="+", metavar="POOL")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--noise", type=float, default=0.1, help="the share of wrong answers")
    parser.add_argument("--again", action="store_true", help="measure again, though the results are stored")
    add_results_option(parser)
    options = parser.parse_args(arguments)
    pools = [path for path in sorted(options.pools.glob("*.h5")) if path.stem in (options.only or [path.stem])]
    if not pools:
        parser.error(f"{options.pools} holds no such pool; `make data` builds them")
    folder, text = options.results / "doubts" / options.pools.name, ""

    def runs(pool: Path, query: str, noise: float) -> list[dict[str, Any]]:
        paths = [folder / f"{pool.stem}-{query}-{noise:g}-{seed}.json" for seed in range(options.seeds)]
        return [
            stored(path, partial(lists, pool, query, noise, seed), options.again) for seed, path in enumerate(paths)
        ]

    for query in QUERIES:
        pairs = [(runs(pool, query, 0), runs(pool, query, options.noise)) for pool in pools]
        table = np.array([[figures(*pair, method) for method in METHODS] for pair in pairs])
        lines = zip([*(pool.stem for pool in pools), "Mean"], [*table, table.mean(axis=0)], strict=True)
        rows = [[name, *("{:.1%}; {:.0%}, {:.0%}".format(*each) for each in line)] for name, line in lines]
        text += markdown_table([f"--query {query}", "autodal", "cleanlab, logistic", "cleanlab, forest"], rows) + "\n"
    publish(folder / "doubts.md", f"{text}Listed of clean labels; precision, recall with {options.noise:.0%} wrong.\n")


if __name__ == "__main__":
    main(sys.argv[1:])
