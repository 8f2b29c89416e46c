"""How many labels autodal saves against scikit-activeml and GraphLearning, on a folder of pools.

Every run starts with no labels and asks in batches of 10. Options after `--` go to `autodal simulate`.
"""

import argparse
import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from scipy.stats import gmean

from autodal_mpi import api
from autodal_mpi.features.components import unit_rows
from autodal_mpi.model.fitted import model_from_arrays
from autodal_mpi.storage import runfile
from autodal_mpi.storage.inputs import Inputs
from benchmarks.plots import panels
from benchmarks.process import CORES, ONE_THREAD, PEER_PYTHON, autodal, measure
from benchmarks.results import absolute, add_again_option, add_results_option, markdown_table, publish, stored
from benchmarks.saving import (
    BATCH,
    BUDGET,
    LOWEST_ERROR,
    Curves,
    error_ratio,
    headline,
    read_curves,
    saving,
    write_curves,
)
from benchmarks.scores import read_outcome, score
from data.arrays import read_arrays, read_labels, write_arrays

PEERS = (
    "margin-forest",
    "herding-margin-forest",
    "herding-margin-svm",
    "herding-margin-linear",
    "laplace-margin",
    "herding-laplace-margin",
)
LABELS = np.arange(BATCH, BUDGET + 1, BATCH)


def with_our_features(pool: Path, folder: Path) -> Path:
    """The pool as the features that win a campaign on it, from 0 to 1 so that the peers leave their scale alone."""
    if not (path := folder / pool.name).exists():
        features, labels = read_arrays(pool)
        with tempfile.TemporaryDirectory() as scratch:
            run = Path(scratch, "run.h5")
            api.simulate({"X": features, "y": labels}, run, budget=BUDGET, batch=BATCH, quiet=True)
            encoder = model_from_arrays(runfile.load(run).model).encoder
        columns = encoder.extractor(Inputs(features))
        columns = encoder.scaling(unit_rows(columns) if encoder.cosine else columns)
        write_arrays(path, (columns - columns.min()) / np.ptp(columns), labels)
    return path


def peer_curves(options: argparse.Namespace, folder: Path, pool: Path) -> dict[str, np.ndarray]:
    folder = folder / "peers" / pool.stem
    settings = ["--peers", *options.peers, "--seeds", options.seeds, "--noise", options.noise]
    measure([PEER_PYTHON, "-m", "benchmarks.peers.curves", pool, folder, *settings], folder / "log.txt", ONE_THREAD)
    print(f"{pool.stem}: the peers are done", flush=True)
    return {
        peer: np.mean([json.loads((folder / f"{peer}-{seed}.json").read_text()) for seed in range(options.seeds)], 0)
        for peer in options.peers
    }


def simulate(pool: Path, seed: int, settings: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch) / "run.h5"
        command = autodal("simulate", pool, "-o", run, "--budget", BUDGET, "--batch", BATCH, "--seed", seed, *settings)
        usage = measure(command, run.with_suffix(".log"), ONE_THREAD)
        with h5py.File(run) as file:
            error_at = dict(zip(file["rounds/labels"][:], file["rounds/error"][:].tolist(), strict=True))
        scores = score(read_outcome(run), read_labels(pool))
    curve = [error_at[count] for count in LABELS]
    if abs(curve[-1] - scores["error"]) > 1e-6:
        raise RuntimeError(f"{pool}: the run reports an error of {curve[-1]}, its predictions have {scores['error']}")
    return {"curve": curve, **scores, **usage}


def our_runs(options: argparse.Namespace, folder: Path, settings: list[str], pool: Path) -> list[dict[str, Any]]:
    runs = [
        stored(folder / f"{pool.stem}-{seed}.json", partial(simulate, pool, seed, settings), options.again)
        for seed in range(options.seeds)
    ]
    print(f"{pool.stem}: autodal is done", flush=True)
    return runs


def summary(ours: dict[str, np.ndarray], calibration: list[float], peers: Curves) -> str:
    names = list(peers[next(iter(ours))])
    savings = np.array([[saving(curve, peers[pool][name]) for name in names] for pool, curve in ours.items()])
    header = ["Pool", "Error at 50 labels", "100", "300", "Calibration error", "Saving", "Against its best peer"]
    rows = [
        [pool, *(f"{curve[i]:.2%}" for i in (4, 9, -1)), f"{gap:.3f}", f"{row.min():.2f}", names[row.argmin()]]
        for (pool, curve), gap, row in zip(ours.items(), calibration, savings, strict=True)
    ]
    figures = ", ".join(f"{name} {value:.2f}" for name, value in headline(savings).items())
    ratios = [error_ratio(curve, peers[pool].values()) for pool, curve in ours.items()]
    figures += f". Error ratio: mean {gmean(ratios):.2f}, worst {max(ratios):.2f}"
    return f"{markdown_table(header, rows)}\nSaving: {figures}. Mean calibration error: {np.mean(calibration):.3f}.\n"


def draw(path: Path, ours: dict[str, np.ndarray], peers: Curves) -> None:
    with panels(path, list(ours), columns=4) as axes:
        for panel, (pool, curve) in zip(axes, ours.items(), strict=True):
            panel.plot(LABELS, curve.clip(LOWEST_ERROR), color="black", linewidth=2.2, label="autodal", zorder=3)
            for name, errors in peers[pool].items():
                panel.plot(LABELS, errors.clip(LOWEST_ERROR), linewidth=1, label=name)
            panel.set(xlabel="labels", ylabel="error", yscale="log")
            panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
            panel.yaxis.set_major_formatter(FuncFormatter(lambda error, _: f"{100 * error:g}%"))
            panel.yaxis.set_minor_formatter(NullFormatter())


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.labels", description=__doc__)
    parser.add_argument("pools", type=absolute, help="a folder of HDF5 files with X and y")
    parser.add_argument("--only", nargs="+", metavar="POOL")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--curves", type=Path, metavar="CSV", help="use these peers' curves instead of running them")
    parser.add_argument("--peers-only", action="store_true", help="write peers.csv, and do not run autodal")
    parser.add_argument("--our-features", action="store_true", help="give the peers the features that autodal chooses")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--noise", type=float, default=0.0, help="the share of wrong answers, the same for all")
    parser.add_argument("--jobs", type=int, default=CORES)
    add_again_option(parser)
    add_results_option(parser)
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options, settings = parser.parse_args(arguments[:split]), arguments[split + 1 :]
    pools = {
        path.stem: path for path in sorted(options.pools.glob("*.h5")) if path.stem in (options.only or [path.stem])
    }
    if not pools:
        parser.error(f"{options.pools} holds no such pool; `make data` builds them")
    folder = options.results / "labels" / f"{options.pools.name}-noise-{options.noise:g}"
    with ThreadPoolExecutor(options.jobs) as workers:
        if options.our_features:
            folder /= "our-features"
        theirs = [with_our_features(each, folder) if options.our_features else each for each in pools.values()]
        if options.curves:
            peers = read_curves(options.curves)
        else:
            peers = dict(zip(pools, workers.map(partial(peer_curves, options, folder), theirs), strict=True))
            write_curves(folder / "peers.csv", peers)
        if options.peers_only:
            return
        folder /= "_".join(["autodal", *settings])
        settings = [*settings, "--noise", str(options.noise)]
        runs = list(workers.map(partial(our_runs, options, folder, settings), pools.values()))
    ours = {pool: np.mean([run["curve"] for run in seeds], axis=0) for pool, seeds in zip(pools, runs, strict=True)}
    calibration = [float(np.mean([run["calibration_error"] for run in seeds])) for seeds in runs]
    draw(folder / "learning-curves.png", ours, peers)
    publish(folder / "saving.md", summary(ours, calibration, peers))


if __name__ == "__main__":
    main(sys.argv[1:])
