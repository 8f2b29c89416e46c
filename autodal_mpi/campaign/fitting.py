"""The learner as a run uses it. It is started only when needed, as loading it takes longer than most commands."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.job import Job
from autodal_mpi.learner.records import Fit, LabelledRows, LearnerState
from autodal_mpi.parallel.balance import idle_notes
from autodal_mpi.report.recall import sought_class
from autodal_mpi.storage.cache import Cache
from autodal_mpi.storage.columns import from_fields
from autodal_mpi.storage.plan import Plan
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.records import to_arrays
from autodal_mpi.storage.run import Run

if TYPE_CHECKING:
    from autodal_mpi.learner.learner import Learner
    from autodal_mpi.model.fitted import FittedModel

_RANKS_LISTED = 32
_SHARDS_LISTED = 12


class Fitter:
    def __init__(self, job: Job, run: Run, pool: Pool) -> None:
        self._job, self._run, self._pool = job, run, pool
        self.batch = Plan.of(run).batch_range(pool.rows, job.asks_person(Plan.of(run)))
        self.scored_everywhere = False

    @cached_property
    def learner(self) -> "Learner":
        from autodal_mpi.learner.learner import Learner

        job = self._job
        cache = Cache(job.files.cache.absolute())
        learner = Learner(job.team, self._pool, self._run.settings, job.plugins, cache, job.progress, job.memory)
        sharding, _ = learner.plan(int(np.count_nonzero(self._run.class_counts)), len(self._run.labels))
        placement = [list(sharding.held_by(rank, job.team.size)) for rank in range(job.team.size)]
        job.say(*_placement_lines(placement, list(map(sharding.size, range(sharding.count)))))
        job.say(*idle_notes(sharding.count, job.team.size))
        return learner

    def start(self) -> "Learner":
        """Loading is no part of any round's time."""
        return self.learner

    def fit(self, round: int, state: dict[str, Any], everywhere: bool) -> Fit:
        fit = self.learner.fit(
            self._labelled(), round, from_fields(LearnerState, state), self.batch, everywhere=everywhere
        )
        self.scored_everywhere = everywhere
        return fit

    def restore(self, everywhere: bool) -> None:
        """Fit the current labels with the last round's hyperparameters. There is no search, and no new round."""
        run = self._run
        if run.fit is None:
            raise InputError(
                f"{self._job.files.run} has not been fitted yet. First: {self._job.files.command('resume')}"
            )
        round, state = len(run.rounds) - 1, from_fields(LearnerState, run.fit.state)
        self.learner.fit(self._labelled(), round, state, self.batch, everywhere=everywhere, search=False)
        self.scored_everywhere = everywhere

    def confusion(self) -> np.ndarray:
        from autodal_mpi.oracles.truth import confusion

        return confusion(self.learner, self._pool)

    def squared_error(self) -> float:
        from autodal_mpi.oracles.truth import squared_error

        return squared_error(self.learner)

    def model(self) -> "FittedModel | None":
        """The last fit, ready to predict; nothing while there is no label."""
        fitted = self.learner.model()
        return fitted and fitted.with_members(self._job.plugins.own_members(self._run.settings))

    def arrays(self) -> dict[str, np.ndarray]:
        """The last fit as `Run.model` holds it; nothing while there is no label."""
        fitted = self.learner.model()
        return to_arrays(fitted) if fitted else {}

    def _labelled(self) -> LabelledRows:
        run, labels, excluded = self._run, self._run.labels, self._run.excluded
        failed = excluded[run.history.action[run.history.find(excluded)] == "fail"]
        # The learner keeps these, and a correction changes the run's answers in place.
        classes, values = labels.class_.copy(), labels.value.copy() if run.numeric else None
        return LabelledRows(labels.row, classes, labels.chosen, len(run.classes), values, failed, sought_class(run))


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
