"""Who answers the waiting rows: hidden labels, the model itself, a Python function, a command, or else a person."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.job import Job, OracleFunction, Queries
from autodal_mpi.labels.answers import record_answers
from autodal_mpi.labels.class_names import SKIP
from autodal_mpi.labels.lines import cell_text
from autodal_mpi.labels.queries_file import csv_text
from autodal_mpi.oracles.calls import Calls
from autodal_mpi.oracles.command import CommandOracle
from autodal_mpi.oracles.kept import keep_refused, record_outputs
from autodal_mpi.oracles.simulation import Simulation
from autodal_mpi.storage import runfile
from autodal_mpi.storage.lease import Lease
from autodal_mpi.storage.plan import SELF, Plan
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Questions, Run


class Oracles:
    def __init__(self, job: Job, lease: Lease, run: Run, pool: Pool) -> None:
        self._job, self._lease, self._run, self._pool = job, lease, run, pool
        plan = Plan.of(run)
        self.simulation = Simulation(run, pool) if plan.simulated else None
        self.replayable = plan.simulated or plan.oracle == SELF
        self._command, self._refill = None, plan.refill
        if plan.oracle and plan.oracle != SELF:
            self._command = CommandOracle(plan.oracle, plan.oracle_jobs, plan.oracle_timeout, plan.oracle_directory)

    def can_answer(self) -> bool:
        """Whether rows are waiting that need no person. The model cannot audit itself."""
        sources = self._run.waiting.source
        return len(sources) > 0 and bool(sources[0] == SELF or self.simulation or self._job.function or self._command)

    def answer(self) -> None:
        """Answers that cannot be replayed are on disk when this returns."""
        job, run, waiting = self._job, self._run, self._run.waiting
        if waiting.source[0] == SELF:
            run.record(waiting, waiting.guess, "the model", "its own prediction")
        elif self.simulation:
            self.simulation.answer(waiting)
        elif job.function:
            self._call(job.function, waiting)
        elif self._command:
            with self.calls() as calls:
                calls.answer_batch()

    def refills(self) -> bool:
        """Whether the waiting rows start `--refill`. An audit's rows are a fixed sample, so they are a batch."""
        return self._refill and not self._job.function and self._run.waiting.source[0] == "oracle"

    def calls(self) -> Calls:
        assert self._command
        csv_of = partial(csv_text, self._run, self._pool, guarded=False)
        return Calls(self._job.team, self._run, self._lease, self._command, csv_of, self._job.progress)

    def _call(self, function: OracleFunction, waiting: Questions) -> None:
        ids = waiting.id.tolist()
        returned: Any = function(Queries(waiting.row, ids, waiting.features, waiting.guess.tolist()))
        columns = _columns(returned, ids)
        answers = columns.pop("label")
        answers = {id: SKIP if label is None else label for id, label in answers.items()}
        try:
            receipt = record_answers(self._run, answers, typed=False)
        except InputError as error:
            raise keep_refused(error, answers, self._run, self._lease.path) from None
        # A simulation that has crashed gives NaN, and would give it again.
        crashed = [
            self._run.numeric and len(self._run.labels) > 0 and id in map(str, answers) for id in self._run.waiting.id
        ]
        failed = self._run.waiting[np.array(crashed, bool)]
        self._run.record(failed, [""] * len(failed), "the oracle function", "it returned NaN", blank="fail")
        further = {name: {str(id): cell_text(cell) for id, cell in cells.items()} for name, cells in columns.items()}
        asked = zip(waiting.row.tolist(), ids, strict=True)
        record_outputs(
            self._run, {row: {name: own[id] for name, own in further.items() if own.get(id)} for row, id in asked}
        )
        runfile.save(self._lease, self._run)
        self._job.say(*receipt.notes)
        if len(self._run.waiting) == len(waiting):
            raise InputError(f"the oracle function gave no label for id {ids[0]}; return None to skip a row")


def _columns(returned: Any, ids: list[str]) -> dict[str, Mapping[Any, Any]]:
    """What a function returned, by column and id. Only a data frame has more columns than the label."""
    if not hasattr(returned, "columns"):
        return {"label": _by_id(returned, ids)}
    if "label" not in returned.columns:
        raise InputError("the oracle function returned a data frame with no column label")
    names = [name for name in returned.columns if name != "id"]
    if "id" in returned.columns:
        return {str(name): dict(zip(returned["id"], returned[name], strict=True)) for name in names}
    return {str(name): _by_id(returned[name], ids) for name in names}


def _by_id(returned: Any, ids: list[str]) -> Mapping[Any, Any]:
    """A pandas Series goes by its index if that holds the ids asked about, and like a list otherwise."""
    if isinstance(returned, Mapping):
        return returned
    labels = list(returned)
    index = list(map(str, returned.keys())) if hasattr(returned, "keys") else []
    if index and set(index) <= set(ids) and index != list(map(str, range(len(index)))):
        return dict(zip(index, labels, strict=True))
    if len(labels) != len(ids):
        raise InputError(f"the oracle function returned {len(labels)} labels for {len(ids)} rows")
    return dict(zip(ids, labels, strict=True))
