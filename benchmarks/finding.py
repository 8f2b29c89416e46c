"""How many rows of a rare class `--find` finds, against a greedy forest, greedy logistic regression and ASReview.

Each task cuts one class of a pool to 40 rows. All ask in batches of 10.
"""

import argparse
import csv
import json
import sys
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from autodal_mpi import api
from benchmarks.needles import BATCH, BUDGET, RECALLED, Needles, classes_to_cut, cut, read_data
from benchmarks.process import ONE_THREAD, PEER_PYTHON, measure
from benchmarks.results import absolute, add_again_option, add_results_option, markdown_table, publish, stored

PEERS, TEXT_PEER = ("forest", "logistic"), "asreview"
COUNTED_AT = (100, BUDGET)

Hits = dict[str, list[list[int]]]  # by method and seed: after how many questions each positive was found


def written(path: Path, header: list[str], lines: Iterable[Iterable[object]]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *lines])
    return path


def search(task: Needles, seed: int) -> list[int]:
    answers, asked = np.where(task.positive, "yes", "no"), []

    def oracle(batch: Any) -> np.ndarray:
        asked.extend(batch.rows)
        return answers[batch.rows]

    with tempfile.TemporaryDirectory() as scratch:
        folder, run = Path(scratch), Path(scratch) / "run.h5"
        data = written(folder / "texts.csv", ["text"], task.rows[:, None]) if task.is_text else task.rows
        given = zip(task.given, answers[task.given], strict=True)
        labels = written(folder / "given.csv", ["id", "label"], given) if len(task.given) else None
        api.run(data, run, labels=labels, budget=BUDGET, batch=BATCH, find="yes", oracle=oracle, seed=seed, quiet=True)
        while not task.is_over(np.array(asked), to_recall=task.is_text):
            api.resume(run, budget=len(asked) + 5 * BATCH, oracle=oracle, quiet=True)
    return (1 + np.flatnonzero(task.positive[asked])).tolist()


def hits_on(path: Path, folder: Path, options: argparse.Namespace) -> Hits:
    peers, seeds = [*PEERS, *[TEXT_PEER] * (path.suffix == ".csv")], range(options.seeds)
    command = [PEER_PYTHON, "-m", "benchmarks.peers.greedy", path, folder, options.seeds, options.given, *peers]
    measure(command, folder / "log.txt", ONE_THREAD)
    ours = [
        stored(folder / f"autodal-{seed}.json", partial(search, cut(path, seed, options.given), seed), options.again)
        for seed in seeds
    ]
    print(f"{path.name} is done", flush=True)
    theirs = {peer: [json.loads((folder / f"{peer}-{seed}.json").read_text()) for seed in seeds] for peer in peers}
    return {"autodal": ours} | theirs


def mean_found(runs: list[list[int]]) -> np.ndarray:
    return np.mean([np.searchsorted(hits, COUNTED_AT, "right") for hits in runs], axis=0)


def summary(tasks: dict[str, Hits], given: int) -> str:
    methods = ["autodal", *PEERS]
    found = np.array([[mean_found(hits[method]) for method in methods] for hits in tasks.values()])
    lines = zip([*tasks, "Mean"], [*found, found.mean(axis=0)], strict=True)
    rows = [[name, *(f"{early:.1f}, {late:.1f}" for early, late in line)] for name, line in lines]
    text = markdown_table([f"Found in {COUNTED_AT[0]}, {COUNTED_AT[1]} labels", *methods], rows) + "\n"
    for labels, each in zip(COUNTED_AT, found.transpose(2, 0, 1), strict=True):
        gain, level = each[:, 0].sum() / each[:, 1:].sum(axis=0).max() - 1, each[:, 0] >= each[:, 1:].max(axis=1)
        text += f"At {labels} labels: {gain:+.0%} on the stronger peer; "
        text += f"as many as the better peer on {level.sum()} of {len(level)} pools.\n"
    recalled = [
        [
            name,
            *(
                f"{np.mean([run[RECALLED - given - 1] for run in runs]):.0f}"
                for runs in (hits["autodal"], hits[TEXT_PEER])
            ),
        ]
        for name, hits in tasks.items()
        if TEXT_PEER in hits
    ]
    return text + ("\n" + markdown_table(["Labels to 95% recall", "autodal", TEXT_PEER], recalled)) * bool(recalled)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.finding", description=__doc__)
    parser.add_argument(
        "folders", type=absolute, nargs="+", help="of HDF5 files with X and y, or CSVs with text, label"
    )
    parser.add_argument("--only", nargs="+", metavar="POOL")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--given", type=int, default=1, help="positives known at the start, with 9 negatives if any")
    add_again_option(parser)
    add_results_option(parser)
    options = parser.parse_args(arguments)
    paths = [
        path
        for folder in options.folders
        for path in sorted([*folder.glob("*.h5"), *folder.glob("*.csv")])
        if path.stem in (options.only or [path.stem]) and path.name != "peers.csv"
        if len(classes_to_cut(read_data(path)[1]))
    ]
    if not paths:
        parser.error("these folders hold no such pool with a class of 40 rows; `make data` builds some")
    results = options.results / "finding" / f"given-{options.given}"
    names = [f"{path.parent.name}/{path.stem}" for path in paths]
    tasks = {name: hits_on(path, results / name, options) for name, path in zip(names, paths, strict=True)}
    publish(results / "found.md", summary(tasks, options.given))


if __name__ == "__main__":
    main(sys.argv[1:])
