"""Doing one task: a method gets its labels and predicts every row, and the predictions are scored."""

import math
import os
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from sklearn.metrics import balanced_accuracy_score, precision_recall_curve

from autodal_mpi import api
from benchmarks.campaign import UNKNOWN, campaign, random_start, with_labels
from benchmarks.process import ONE_THREAD, PEER_PYTHON, ROOT, measure
from benchmarks.reproduce.inputs import held_out_patients, input_path
from benchmarks.reproduce.protocol import AUTOML, FREED, RECALLS, TUNED, Protocol, Task
from benchmarks.rivals.aer import Aer
from benchmarks.rivals.assl import Assl
from benchmarks.rivals.dal import drawn_settings
from benchmarks.rivals.usdm import Usdm
from benchmarks.scores import Outcome, read_outcome, score
from data.arrays import read_arrays, read_labels, write_arrays

GRAPH_RIVALS = {"aer": Aer, "assl": Assl, "usdm": Usdm}
AUTOML_PYTHONS = {"flaml": PEER_PYTHON, "auto-sklearn": ROOT / ".venv-autosklearn/bin/python"}
RIVAL_ROUNDS = 30


class Attempt:
    def __init__(self, task: Task, protocol: Protocol, pool: Path, scratch: Path) -> None:
        self.task, self.protocol, self.pool, self.scratch = task, protocol, pool, scratch
        self.labels = read_labels(pool)
        self.classes, self.truth = np.unique(self.labels, return_inverse=True)
        self.held_out = (
            held_out_patients(pool, task.run) if task.data == "patients" else np.zeros(len(self.truth), bool)
        )
        self.start, self.total = task.labels(np.count_nonzero(~self.held_out))
        self.batch = max(1, math.ceil((self.total - self.start) / (task.rounds or RIVAL_ROUNDS)))
        self.notes: dict[str, Any] = {}

    def outcome(self, probability: np.ndarray, known: np.ndarray) -> Outcome:
        probability = with_labels(probability, known)
        labelled = np.flatnonzero(known != UNKNOWN)
        return Outcome(self.classes, self.classes[probability.argmax(axis=1)], probability, labelled)

    def graph_rival(self) -> Outcome:
        learner = GRAPH_RIVALS[self.task.method](read_arrays(self.pool)[0], len(self.classes), self.task.run)
        known = random_start(self.truth, self.start, self.task.run)
        return self.outcome(campaign(learner, known, self.truth, self.total, self.batch), known)

    def automl(self) -> Outcome:
        task, known = self.task, np.full(len(self.truth), UNKNOWN)
        known[~self.held_out] = random_start(self.truth[~self.held_out], self.total, task.run)
        np.save(given := self.scratch / "known.npy", known)
        output = self.scratch / "predicted.npz"
        script = [AUTOML_PYTHONS[task.method], ROOT / "benchmarks/rivals/automl.py", task.method]
        limits = [
            "--seconds",
            self.protocol.automl_seconds,
            *["--evaluations", task.evaluations] * bool(task.evaluations),
        ]
        measure([*script, self.pool, given, output, "--seed", task.run, *limits], self.scratch / "log.txt", ONE_THREAD)
        probability = np.zeros((len(known), len(self.classes)), np.float32)
        with np.load(output) as predicted:
            probability[:, predicted["seen"]] = predicted["probability"]
            self.notes["refused"] = bool(predicted["refused"])
        return self.outcome(probability, known)

    def settings(self) -> dict[str, Any]:
        task, protocol = self.task, self.protocol
        settings: dict[str, Any] = {"evaluations": task.evaluations or None, "shards": task.shards or None}
        if task.rounds:
            settings["batch"] = self.batch
        if task.method == "default":
            return settings
        on_beats = None if task.data in protocol.sets else protocol.heartbeat_evaluations
        settings |= {"method": "paper", "evaluations": task.evaluations or on_beats or protocol.paper_evaluations}
        if task.data == "noisy":
            settings["shards"] = max(protocol.shards)  # the paper's machines
        drawn = drawn_settings(task.run) if task.method in FREED else {}
        fixed = {name: value for name, value in drawn.items() if name != FREED[task.method]}
        settings.setdefault("batch", fixed.pop("h", (1, 30)))
        return {**settings, "overrides": {"kernel": "rbf" if task.method == "paper-rbf" else "knn", **fixed}}

    def simulate(self, pool: Path) -> Path:
        run, budget = self.scratch / "run.h5", self.total - self.start
        api.simulate(pool, run, budget=budget, initial=self.start, seed=self.task.run, quiet=True, **self.settings())
        if self.task.method != "default":
            with h5py.File(run) as file:
                self.notes = {name: float(np.median(file[f"rounds/best/{name}"])) for name in TUNED}
        return run

    def on_new_patients(self) -> np.ndarray:
        """Their beats are in no pool and no graph."""
        if self.task.method in AUTOML:
            return self.automl().predicted[self.held_out]
        features, pool = read_arrays(self.pool)[0], self.scratch / "pool.h5"
        write_arrays(pool, features[~self.held_out], self.labels[~self.held_out])
        return np.array(api.predict(self.simulate(pool), features[self.held_out], quiet=True)["label"], str)

    def figures(self) -> dict[str, Any]:
        if self.task.data == "patients":
            predicted, truth = self.on_new_patients(), self.labels[self.held_out]
            balanced = balanced_accuracy_score(truth, predicted)
            return {"error": float(np.mean(predicted != truth)), "balanced_accuracy": balanced, **self.notes}
        if self.task.method in GRAPH_RIVALS:
            outcome = self.graph_rival()
        else:
            outcome = self.automl() if self.task.method in AUTOML else read_outcome(self.simulate(self.pool))
        if len(outcome.labelled) != self.total:
            raise RuntimeError(f"it used {len(outcome.labelled)} labels, where every method gets {self.total}")
        if self.task.data not in self.protocol.sets:
            self.notes |= {
                f"precision_{c}": precisions(self.labels == c, outcome.probability_of(c)) for c in self.classes
            }
        return {**score(outcome, self.labels), **self.notes}


def precisions(positive: np.ndarray, probability: np.ndarray) -> list[float]:
    """At the first threshold that reaches each of RECALLS."""
    precision, recall, _ = (values[-2::-1] for values in precision_recall_curve(positive, probability))
    return precision[np.searchsorted(recall, RECALLS)].round(4).tolist()


def cpu_seconds() -> float:
    """Of this process, and of the children that it has waited for."""
    return sum(os.times()[:4])


def perform(task: Task, protocol: Protocol, folder: Path) -> dict[str, Any]:
    started = cpu_seconds()
    with tempfile.TemporaryDirectory() as scratch:
        figures = Attempt(task, protocol, input_path(folder, task.data), Path(scratch)).figures()
    return {"task": task, "accuracy": 1 - figures["error"], **figures, "seconds": cpu_seconds() - started}
