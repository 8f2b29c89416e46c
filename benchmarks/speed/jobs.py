"""The timed jobs. Each gets an empty folder, so that no run finds an earlier one's neighbours."""

import csv
import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from autodal_mpi import api
from benchmarks.process import CORES, ONE_THREAD, PEER_PYTHON, autodal, measure
from benchmarks.scores import read_outcome, score
from benchmarks.speed.inputs import Inputs
from benchmarks.speed.synthetic import GIGABYTE, Mixture
from data.arrays import read_labels, write_arrays

Figures = dict[str, Any]
Job = Callable[[Path], Figures]
BATCH = 50
CRITICAL_PATH = ONE_THREAD | {"AUTODAL_THREADS": "1", "AUTODAL_CRITICAL_PATH": "1"}
RANK_COUNTS = (1, 2, 8, 32)
SHARED_COMMANDS = ("import", "predict", "export")
HEAVY_LIBRARIES = ("numba", "sklearn", "mpi4py")


def scored(command: list[object], pool: Path, folder: Path, variables: Mapping[str, str] | None = None) -> Figures:
    usage = measure([*command, "-o", folder / "run.h5"], folder / "log.txt", variables)
    return {**usage, **score(read_outcome(folder / "run.h5"), read_labels(pool))}


def on_own_cores(command: list[object], ranks: int) -> list[object]:
    """Or reading the data would spill onto idle cores."""
    return ["taskset", "--cpu-list", ",".join(map(str, sorted(os.sched_getaffinity(0))[:ranks])), *command]


def timed_prediction(command: list[object], folder: Path) -> Figures:
    usage = measure(command, folder / "log.txt")
    return usage | {"microseconds": float((folder / "log.txt").read_text().split()[-1])}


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
            "autodal-to-peers-error": self.to_peers_error,
            **{f"autodal-noisy-on-{ranks}": partial(self.critical_path, ranks) for ranks in RANK_COUNTS},
            **{f"autodal-{name}-on-{n}": partial(self.shared, name, n) for name in SHARED_COMMANDS for n in (1, 2)},
            "autodal-predict": self.predict,
            "forest-predict": self.forest_predict,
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
        return scored(on_own_cores(command, ranks), pool(), folder, variables) | round_costs(folder)

    def to_peers_error(self, folder: Path) -> Figures:
        """A campaign that ends at the first round whose error is as low as the forest's last."""
        pool = self.inputs.heartbeats
        goal = self.peer_campaign("forest", pool, folder / "peer")["error"]
        self.campaign(pool, folder / "whole")
        with h5py.File(folder / "whole/run.h5") as file:
            budget = min(file["rounds/labels"][:][file["rounds/error"][:] <= goal], default=self.budget)
        return scored(autodal("simulate", pool(), "--budget", budget, "--batch", BATCH, ranks=CORES), pool(), folder)

    def critical_path(self, ranks: int, folder: Path) -> Figures:
        figures = self.campaign(self.inputs.noisy_heartbeats, folder, ranks, CRITICAL_PATH)
        return figures | {"critical": float(re.findall(r"critical path: (\S+)", (folder / "log.txt").read_text())[0])}

    def shared(self, name: str, ranks: int, folder: Path) -> Figures:
        """With one thread and one core for each rank. `export` writes a gigabyte, and the others read one."""
        mixture, suffix = (Mixture(9_000_000, 2), ".h5") if name == "export" else (GIGABYTE, ".csv")
        data = self.inputs.mixture(replace(mixture, rows=self.inputs.scaled(mixture.rows)), suffix)
        sources = [] if name == "import" else [self.fitted(data, 250 if name == "export" else self.budget)]
        sources += [] if name == "export" else [data]
        output = folder / ("pool.h5" if name == "import" else "out.csv")
        command = autodal(name, *sources, "-o", output, ranks=ranks)
        return measure(on_own_cores(command, ranks), folder / "log.txt", CRITICAL_PATH)

    def fitted(self, data: Path, budget: int) -> Path:
        """A finished run, kept beside the inputs."""
        run = self.inputs.folder / f"run-{data.stem}.h5"
        measure(autodal("simulate", data, "-o", run, "--budget", budget, "--batch", 250), run.with_suffix(".log"))
        return run

    def predict(self, folder: Path) -> Figures:
        pool, model = self.inputs.heartbeats(), folder / "model.h5"
        api.export(self.fitted(pool, self.budget), model, what="model", quiet=True)
        return timed_prediction([sys.executable, "-m", "benchmarks.peers.predicting", pool, model], folder)

    def forest_predict(self, folder: Path) -> Figures:
        return timed_prediction([PEER_PYTHON, "-m", "benchmarks.peers.predicting", self.inputs.heartbeats()], folder)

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
