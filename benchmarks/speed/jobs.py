"""The timed jobs. Each gets an empty folder, so that no run finds an earlier one's neighbours."""

import csv
import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from autodal_mpi import api
from benchmarks.process import CORES, ONE_THREAD, PEER_PYTHON, autodal, measure
from benchmarks.scores import read_outcome, score
from benchmarks.speed.inputs import Inputs, Mixture
from data.arrays import read_labels, write_arrays

Figures = dict[str, Any]
Job = Callable[[Path], Figures]
BATCH = 50
HEAVY_LIBRARIES = ("numba", "sklearn", "mpi4py")


def scored(command: list[object], pool: Path, folder: Path, variables: Mapping[str, str] | None = None) -> Figures:
    usage = measure([*command, "-o", folder / "run.h5"], folder / "log.txt", variables)
    return {**usage, **score(read_outcome(folder / "run.h5"), read_labels(pool))}


def round_costs(folder: Path) -> Figures:
    summary = api.inspect(folder / "run.h5")
    return {"rounds": {name: summary[name] for name in ("data", "seconds", "alone", "phases", "bytes")}}


def peer(name: str, pool: Path, *settings: object) -> list[object]:
    return [PEER_PYTHON, "-m", "benchmarks.peers.timed", name, pool, *settings]


def hide_labels(pool: Path, kept: int, path: Path) -> np.ndarray:
    """Copy a pool with all but `kept` random labels blank, and return the true labels."""
    labels = read_labels(pool)
    with h5py.File(pool) as file:
        write_arrays(path, file["X"][:], np.where(np.random.default_rng(0).permutation(len(labels)) < kept, labels, ""))
    return labels


def fill_in(run: Path, labels: np.ndarray) -> Path:
    """Answer a run's waiting batch, as its labeller would."""
    answers = run.with_suffix(".answers.csv")
    with run.with_suffix(".queries.csv").open(newline="", encoding="utf-8-sig") as queries:
        rows = [int(line["id"]) for line in csv.DictReader(queries)]
    answers.write_text("id,label\n" + "".join(f"{row},{labels[row]}\n" for row in rows))
    return answers


class Jobs:
    """A job whose name starts with `autodal` is the product's."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.budget = inputs.scaled(1000, least=2 * BATCH)
        clean, noisy = inputs.heartbeats, inputs.noisy_heartbeats
        self.by_name: dict[str, Job] = {
            "autodal-campaign": partial(self.campaign, clean),
            "forest": partial(self.peer_campaign, "forest", clean),
            "graph": partial(self.peer_campaign, "graph", clean),
            "autodal-tuned": partial(self.one_percent, []),
            "tuned": partial(self.peer_one_percent, "tuned"),
            "autodal-one-fit": partial(self.one_percent, ["--evaluations", 1, "--set", "members=spreading"]),
            "label-spreading": partial(self.peer_one_percent, "label-spreading"),
            "faiss-graphlearning": partial(self.peer_one_percent, "graph"),
            "autodal-noisy": partial(self.campaign, noisy),
            "forest-noisy": partial(self.peer_campaign, "forest", noisy),
            "autodal-noisy-1-rank": partial(self.campaign, noisy, ranks=1, variables=ONE_THREAD),
            "autodal-noisy-2-ranks": partial(self.campaign, noisy, ranks=2, variables=ONE_THREAD),
            "autodal-idle": partial(self.campaign, lambda: inputs.mixture(Mixture(1100, 2)), ranks=2),
            "autodal-answer": self.answer,
            "forest-round": self.forest_round,
            "autodal-help": partial(self.imports, autodal("--help")),
            "autodal-inspect": self.inspect,
            "autodal-first-run": self.first_run,
            "pynndescent-first-call": self.first_call,
            "autodal-1-million": partial(self.capped, 1_000_000),
            "autodal-10-million": partial(self.capped, 10_000_000),
        }

    def campaign(
        self, pool: Callable[[], Path], folder: Path, ranks: int = CORES, variables: Mapping[str, str] | None = None
    ) -> Figures:
        command = autodal("simulate", pool(), "--budget", self.budget, "--batch", BATCH, ranks=ranks)
        if ranks < CORES:  # or reading the data would spill onto the idle cores
            command = ["taskset", "--cpu-list", ",".join(map(str, sorted(os.sched_getaffinity(0))[:ranks])), *command]
        return scored(command, pool(), folder, variables) | round_costs(folder)

    def peer_campaign(self, name: str, pool: Callable[[], Path], folder: Path) -> Figures:
        return scored(peer(name, pool(), "--start", BATCH, "--labels", self.budget, "--batch", BATCH), pool(), folder)

    def one_percent(self, settings: list[object], folder: Path) -> Figures:
        pool = self.inputs.heartbeats()
        return scored(autodal("simulate", pool, "--initial", "1%", "--budget", 0, *settings, ranks=CORES), pool, folder)

    def peer_one_percent(self, name: str, folder: Path) -> Figures:
        pool = self.inputs.heartbeats()
        return scored(peer(name, pool, "--start", round(len(read_labels(pool)) / 100)), pool, folder)

    def capped(self, rows: int, folder: Path) -> Figures:
        pool = self.inputs.mixture(Mixture(self.inputs.scaled(rows), 32))
        settings = ["--budget", self.budget, "--batch", BATCH, "--memory", "1G"]
        return scored(autodal("simulate", pool, *settings, ranks=CORES), pool, folder) | round_costs(folder)

    def answer(self, folder: Path) -> Figures:
        """The round that takes a campaign from half its budget to one batch more."""
        pool, run, log = folder / "pool.h5", folder / "run.h5", folder / "log.txt"
        labels = hide_labels(self.inputs.heartbeats(), self.budget // 2, pool)
        measure(autodal("run", pool, "-o", run, "--batch", BATCH), log)
        return measure(autodal("answer", run, fill_in(run, labels)), log)

    def forest_round(self, folder: Path) -> Figures:
        settings = ["--start", self.budget // 2 + BATCH, "--batch", BATCH, "-o", folder / "queries.txt"]
        return measure(peer("forest-round", self.inputs.heartbeats(), *settings), folder / "log.txt")

    def imports(self, command: list[object], folder: Path) -> Figures:
        log = folder / "imports.txt"
        usage = measure(command, log, {"PYTHONPROFILEIMPORTTIME": "1"})
        imported = re.findall(r"^import time:.*\| +(\w+)", log.read_text(), re.MULTILINE)
        return {**usage, "heavy_imports": len(set(imported) & set(HEAVY_LIBRARIES))}

    def inspect(self, folder: Path) -> Figures:
        self.campaign(self.inputs.heartbeats, folder)
        return self.imports(autodal("inspect", folder / "run.h5"), folder)

    def first_run(self, folder: Path) -> Figures:
        return self.campaign(self.inputs.heartbeats, folder, variables={"NUMBA_CACHE_DIR": str(folder / "numba")})

    def first_call(self, folder: Path) -> Figures:
        command = peer("pynndescent", self.inputs.heartbeats(), "-o", folder / "neighbours.npy")
        return measure(command, folder / "log.txt", {"NUMBA_CACHE_DIR": str(folder / "numba")})
