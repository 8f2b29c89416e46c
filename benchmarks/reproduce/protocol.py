"""Which runs make up each part of the reproduction, and the order in which they are done."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from data.openml import SMALL_SETS

AUTOML = ("flaml", "auto-sklearn")
RIVALS = ("aer", "assl", "usdm", "dal", *AUTOML)
KERNELS = ("paper-knn", "paper-rbf")
TUNED = ("sigma", "mu", "h")
FREED = {"dal": None, **{f"tune-{name}": name for name in TUNED}}  # all else is drawn at random
METHODS = ("default", *KERNELS, *RIVALS, *list(FREED)[1:])
SEARCHING = ("default", "paper-knn", *AUTOML)
RANDOM_START = 0.2  # of the labels; the rest are queries
ABNORMAL = "SVFQ"
RECALLS = [step / 100 for step in range(1, 101)]

# Run r of a part is done in stage r + its delay, so that a reproduction cut short has some of every cheap part.
DELAYS = {"cells": 0, "heartbeats": 1, "patients": 1, "ablation": 1, "iterations": 2, "shards": 2, "noisy": 10}


class Task(NamedTuple):
    data: str
    method: str
    share: float  # of the rows, labelled in the end
    rounds: int = 0  # 0: the method chooses its batches
    evaluations: int = 0  # per search; 0: the method's own budget
    shards: int = 0  # 0: autodal's own choice
    run: int = 0

    @property
    def name(self) -> str:
        return "_".join(map(str, self))

    def labels(self, rows: int) -> tuple[int, int]:
        """How many are drawn at random, and how many there are in the end."""
        total = max(2, round(self.share * rows))
        return total if self.method in AUTOML else max(1, round(RANDOM_START * total)), total


@dataclass(frozen=True)
class Protocol:
    """All that a result depends on besides its task. Results of two protocols never share a folder."""

    sets: tuple[str, ...] = tuple(SMALL_SETS)
    shares: tuple[float, ...] = (0.001, 0.01, 0.05, 0.1, 0.2)
    heartbeat_shares: tuple[float, ...] = (0.001, 0.01, 0.05)
    iterations: tuple[int, ...] = (3, 10, 25, 50)
    shards: tuple[int, ...] = (1, 5, 25, 139)
    small_rows: int | None = None  # a random sample of at most this many
    heartbeat_rows: int | None = None
    heartbeat_rounds: int = 10
    noisy_rounds: int = 3
    paper_evaluations: int | None = None
    heartbeat_evaluations: int | None = None  # the same, for the heartbeats and their variants alone
    automl_seconds: int = 60

    def cells(self, part: str) -> list[Task]:
        """Run 0 of a part, cheapest first."""
        few, some = self.heartbeat_shares[:2]
        rounds, everyone = self.heartbeat_rounds, ("default", *KERNELS, *RIVALS)
        one_kernel = [method for method in everyone if method != "paper-rbf"]
        ablated = ("paper-knn", *FREED)
        tasks = {
            "cells": (Task(name, m, share) for share, name, m in product(self.shares, self.sets, everyone)),
            "heartbeats": (
                Task("heartbeats", m, share, rounds) for share, m in product(self.heartbeat_shares, one_kernel)
            ),
            "patients": (Task("patients", method, some, rounds) for method in SEARCHING),
            "ablation": (
                Task(name, method, few if name == "heartbeats" else 0.1)
                for name, method in product((*self.sets, "heartbeats"), ablated)
            ),
            "iterations": (
                Task(name, method, 0.1, evaluations=count)
                for count, name, method in product(self.iterations[::-1], self.sets, SEARCHING)
            ),
            "shards": (Task("heartbeats", m, some, rounds, shards=n) for m, n in product(SEARCHING[:2], self.shards)),
            "noisy": (
                Task("noisy", method, few, self.noisy_rounds) for method in ("default", "aer", *AUTOML, "paper-knn")
            ),
        }
        return list(tasks[part])


QUICK = Protocol(
    sets=("diabetes",),
    shares=(0.001, 0.1),
    heartbeat_shares=(0.01, 0.05),
    iterations=(2, 4),
    shards=(1, 25),
    small_rows=200,
    heartbeat_rows=400,
    heartbeat_rounds=2,
    noisy_rounds=2,
    paper_evaluations=3,
    automl_seconds=1,
)


def schedule(protocol: Protocol, parts: list[str], methods: list[str], runs: int, slow_runs: int) -> list[Task]:
    """The AutoML rivals and everything on the heartbeats get `slow_runs` runs."""
    staged = [
        (run + DELAYS[part], task._replace(run=run))
        for part in parts
        for task in protocol.cells(part)
        if task.method in methods
        for run in range(runs if task.data in protocol.sets and task.method not in AUTOML else min(runs, slow_runs))
    ]
    return list(dict.fromkeys(task for _, task in sorted(staged, key=lambda pair: pair[0])))
