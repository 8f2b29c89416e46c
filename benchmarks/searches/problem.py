"""One search problem: the first tuning of `--method auto` on a pool, with some random labels."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from autodal_mpi.ingest.importing import import_pool
from autodal_mpi.learner.auto import space_of
from autodal_mpi.learner.auto_search import Objective
from autodal_mpi.learner.auto_space import GRAPH, TABLE_STARTS, USUAL
from autodal_mpi.learner.learner import Learner
from autodal_mpi.learner.plugins import Plugins
from autodal_mpi.learner.records import LabelledRows, LearnerState
from autodal_mpi.learner.shards import Sharding
from autodal_mpi.parallel.team import Team
from autodal_mpi.progress import Progress
from autodal_mpi.search.space import Params, Space
from autodal_mpi.settings import Settings
from autodal_mpi.storage.cache import Cache
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.pool import Pool
from benchmarks.results import absolute

COLUMNS = {"features": "raw"}  # every pool is taken as a table, so that all have one space
SPACE = Space(GRAPH)
STARTS = [USUAL, *(USUAL | other for other in TABLE_STARTS)]


def add_problem_options(parser: argparse.ArgumentParser) -> None:
    def pools(text: str) -> Path:
        if not any(absolute(text).glob("*.h5")):
            raise argparse.ArgumentTypeError(f"{text} holds no pool; `make data` builds them")
        return absolute(text)

    parser.add_argument("pools", type=pools, help="a folder of HDF5 files with X and y")
    parser.add_argument("--labels", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=5)


@contextmanager
def imported(path: Path) -> Iterator[Pool]:
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        yield import_pool([path], Path(scratch) / "pool.h5", DataOptions(), Progress(quiet=True))


class Problem:
    def __init__(self, pool: Pool, labels: int) -> None:
        self.pool = pool
        self.truth = pool.label_codes_at(np.arange(pool.rows))
        rows = np.random.default_rng(labels).choice(pool.rows, min(labels, pool.rows // 2), replace=False)
        classes = self.truth[rows].astype(np.int32)
        self.known = LabelledRows(rows, classes, np.zeros(len(rows), bool), len(pool.label_names))
        self.learner = self._fitted(Settings(evaluations=1, overrides=COLUMNS))
        self.evaluating_seconds = 0.0
        self._losses: dict[tuple[object, ...], float] = {}
        self._errors: dict[tuple[object, ...], float] = {}

    def losses(self, generation: list[Params]) -> list[float]:
        """A fresh objective for each setting prunes nothing, so a loss does not depend on who asked before."""
        began = time.process_time()
        for params in generation:
            if (key := SPACE.key(params)) not in self._losses:
                crew, space = self.learner.crew, space_of(self.learner.crew.worker)
                objective = Objective(
                    crew, Sharding.of(self.pool.rows, Settings()), replace(space, usual=space.usual | USUAL)
                )
                self._losses[key] = objective([space.usual | params])[0].loss
        self.evaluating_seconds += time.process_time() - began
        return [self._losses[SPACE.key(params)] for params in generation]

    def error(self, params: Params) -> float:
        """Of the whole blend with this setting, on the unlabelled rows."""
        if (key := SPACE.key(params)) not in self._errors:
            learner = self._fitted(Settings(overrides=COLUMNS | {name: str(value) for name, value in params.items()}))
            wrong = np.concatenate([block.classes for block in learner.predictions()]) != self.truth
            self._errors[key] = float(np.delete(wrong, self.known.rows).mean())
        return self._errors[key]

    def _fitted(self, settings: Settings) -> Learner:
        learner = Learner(Team(), self.pool, settings, Plugins(), Cache(None), Progress(quiet=True))
        learner.fit(self.known, 0, LearnerState(), (1, 1))
        return learner
