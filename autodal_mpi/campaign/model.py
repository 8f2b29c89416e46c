"""The learner as a run uses it. It is started only when needed, as loading it takes longer than most commands."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from autodal_mpi.campaign.job import Job
from autodal_mpi.errors import InputError
from autodal_mpi.learner.records import Fit, Known
from autodal_mpi.storage.cache import Cache
from autodal_mpi.storage.plan import Plan
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Run

if TYPE_CHECKING:
    from autodal_mpi.learner.learner import Learner

_RANKS_LISTED = 32
_SHARDS_LISTED = 12


class Model:
    def __init__(self, job: Job, run: Run, pool: Pool) -> None:
        self._job, self._run, self._pool = job, run, pool
        self.batch = Plan.of(run).batch_range(pool.rows, job.asks_person(Plan.of(run)))
        self.scored_everywhere = False

    @cached_property
    def learner(self) -> "Learner":
        from autodal_mpi.learner.learner import Learner

        job = self._job
        cache = Cache(job.files.cache.absolute())
        learner = Learner(
            job.team, self._pool, self._run.settings, cache, job.progress, job.memory, sampler=job.sampler
        )
        job.say(*_placement_lines(learner.placement, learner.shard_sizes))
        return learner

    def start(self) -> "Learner":
        """Loading is no part of any round's time."""
        return self.learner

    def fit(self, round: int, state: dict[str, Any], everywhere: bool) -> Fit:
        fit = self.learner.fit(self._known(), round, state, self.batch, everywhere=everywhere)
        self.scored_everywhere = everywhere
        return fit

    def restore(self, everywhere: bool) -> None:
        """Fit the current labels with the last round's hyperparameters. There is no search, and no new round."""
        run = self._run
        if run.fit is None:
            raise InputError(
                f"{self._job.files.run} has not been fitted yet. First: {self._job.files.command('resume')}"
            )
        round = len(run.rounds) - 1
        self.learner.fit(self._known(), round, run.fit.state, self.batch, everywhere=everywhere, search=False)
        self.scored_everywhere = everywhere

    def confusion(self) -> np.ndarray:
        from autodal_mpi.oracles.truth import confusion

        return confusion(self.learner)

    def _known(self) -> Known:
        labels = self._run.labels
        features = labels.features.reshape(len(labels), self._pool.columns)
        # The learner may keep these, and a correction changes the run's classes in place.
        return Known(labels.row, labels.class_.copy(), features, labels.chosen, len(self._run.classes))


def _placement_lines(placement: list[list[int]], sizes: list[int]) -> list[str]:
    lines = []
    for rank, shards in enumerate(placement[:_RANKS_LISTED]):
        numbers = ", ".join(map(str, shards[:_SHARDS_LISTED])) + ", ..." * (len(shards) > _SHARDS_LISTED)
        rows = sum(sizes[shard] for shard in shards)
        held = f"shard{'s' * (len(shards) > 1)} {numbers} of {len(sizes)} ({rows:,} rows)" if shards else "no shard"
        lines.append(f"rank {rank} holds {held}")
    if len(placement) > _RANKS_LISTED:
        most = max(map(len, placement[_RANKS_LISTED:]))
        lines.append(f"ranks {_RANKS_LISTED} to {len(placement) - 1} hold up to {most} each")
    return lines
