"""The campaign as rank 0 runs it: fit, select, ask, save, until it is done or has to wait for a person.

Each step is decided by the run alone, so a command that starts from any save goes on as an unbroken one would.
"""

import platform
import sys
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from autodal_mpi.campaign.asking import Oracles
from autodal_mpi.campaign.auditing import start_audit
from autodal_mpi.campaign.figures import fit_figures, round_line
from autodal_mpi.campaign.fitting import Fitter
from autodal_mpi.campaign.refilling import Refilling
from autodal_mpi.campaign.sampling import draw_rows, has_run_dry
from autodal_mpi.campaign.stopping import reason_to_stop
from autodal_mpi.campaign.testing import HeldOutRows
from autodal_mpi.errors import InputError, Stopped
from autodal_mpi.job import Job
from autodal_mpi.labels import queries_file
from autodal_mpi.labels.audits import score_audits
from autodal_mpi.oracles.hidden_numbers import compared, number_figures
from autodal_mpi.storage import journal, runfile
from autodal_mpi.storage.lease import Lease
from autodal_mpi.storage.plan import SELF, Plan
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Doubts, LastFit, Map, Questions, Run

SAVE_SECONDS = 2.0  # between saves of answers that can be replayed
_LIBRARIES = ("autodal_mpi", "numpy", "scipy", "numba", "sklearn", "h5py", "mpi4py", "optuna")


class Campaign:
    def __init__(self, job: Job, lease: Lease, run: Run, pool: Pool) -> None:
        self.job, self.lease, self.run, self.pool = job, lease, run, pool
        self.plan = Plan.of(run)
        self.oracles = Oracles(job, lease, run, pool)
        self.fitter = Fitter(job, run, pool)
        self._by_person = job.asks_person(self.plan)
        self._saved = time.monotonic()

    @cached_property
    def _test(self) -> HeldOutRows | None:
        sources = self.job.test or self.plan.test
        return HeldOutRows(self.run, self.pool, sources) if sources else None

    def advance(self) -> None:
        """Run rounds until the run is done or waits for a person, then store its predictions."""
        self._saving_on_stop(self._rounds)
        self._saving_on_stop(self._finish)

    def audit(self, size: int, per_class: bool, per_group: bool) -> None:
        """Put a sample to the oracle. The run is advanced only where that spends none of its budget."""
        if not (self.run.fit_is_current and self.run.predicted) and (
            self._by_person or reason_to_stop(self.plan, self.run)
        ):
            self.advance()
        displaced = np.count_nonzero(self.run.waiting.source == "oracle")
        with runfile.Reader(self.lease.path) as stored:
            start_audit(self.run, self.pool, stored.blocks(), size, per_class, per_group)
        self._save()
        later = f"; the {displaced:,} that were waiting come back after it" if displaced else ""
        self.job.say(f"the audit asks about {len(self.run.waiting):,} random rows{later}")
        if not self.oracles.can_answer():
            queries_file.write(self.job.files, self.run, self.pool)
            return
        self._saving_on_stop(self.oracles.answer)
        self._save()
        if reason_to_stop(self.plan, self.run):
            self.advance()

    def catch_up(self) -> bool:
        """Take in the answers that were recorded while this job has run. Returns whether there were any."""
        if news := journal.catch_up(self.lease.path, self.run):
            score_audits(self.run)
        return news

    def _rounds(self) -> None:
        run = self.run
        self._withdraw_unwanted()
        while True:
            self.catch_up()
            if self.oracles.can_answer():
                if not self.oracles.replayable:
                    self._save()
                if self.oracles.refills():
                    self._refill()
                else:
                    self.oracles.answer()
                if time.monotonic() - self._saved >= SAVE_SECONDS:
                    self._save()
            elif run.fit_is_current and (len(run.waiting) or reason_to_stop(self.plan, run)):
                return
            else:
                self._round()

    def _refill(self) -> None:
        def round(choose: Callable[[], Questions]) -> None:
            self.catch_up()
            self._round(choose)

        with self.oracles.calls() as calls:
            Refilling(calls, self.plan, self.fitter.batch, round, self._select).keep_workers_busy()

    def _round(self, choose: Callable[[], Questions] | None = None) -> None:
        run = self.run
        if self._by_person:
            queries_file.refuse_unrecorded(self.job.files, run)
        self.fitter.start()
        before = self._meters()
        everywhere = self.plan.simulated or self._by_person or not self.plan.room(run)
        run.finished = ""
        if run.fit_is_current:  # it was stopped before selecting, or the budget has been raised
            self.fitter.restore(everywhere)
        else:
            self._fit(everywhere)
        fitted = time.perf_counter()
        run.ask(choose() if choose else self._next_batch(*self.fitter.batch))
        costs = {"phase/select": time.perf_counter() - fitted}
        costs |= {name: reading - before[name] for name, reading in self._meters().items()}
        earlier = run.rounds.entry(-1)
        totals = {name: float(earlier.get(name, 0)) + cost for name, cost in costs.items()}
        run.rounds.amend({"batch": len(run.pending)} | totals)
        self.job.progress.line(round_line(run))

    def _meters(self) -> dict[str, float]:
        team, now = self.job.team, time.perf_counter()
        clocks = {"seconds": now, "alone": now - team.shared_seconds, "critical": team.critical_seconds}
        return clocks | {"bytes": team.bytes_exchanged, "waited": team.waited_seconds}

    def _fit(self, everywhere: bool) -> None:
        run = self.run
        run.drop_unused_classes()
        before = run.fit.state if run.fit else {}
        fit = self.fitter.fit(len(run.rounds), before, everywhere)
        figures = fit_figures(run, fit)
        if self.oracles.simulation and run.numeric:
            figures |= number_figures(run, self.pool, self.fitter.squared_error())
        elif self.oracles.simulation:
            figures |= self.oracles.simulation.figures(self.fitter.confusion())
        if self._test and (model := self.fitter.model()):
            figures |= self._test.figures(model)
        last = LastFit(len(run.history), fit.best, before, vars(fit.state))
        run.add_round(last, figures, fit.evaluations, fit.sample_classes)
        loaded = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
        run.versions = {"python": platform.python_version(), **loaded}

    def _next_batch(self, low: int, high: int) -> Questions:
        """Rows left blank are asked again before any new one, so that late answers cannot pass the budget."""
        run, room = self.run, self.plan.room(self.run)
        if "audit" in run.waiting.source:
            return run.waiting
        if reason_to_stop(self.plan, run):
            return Questions.of()
        own = self.plan.oracle == SELF
        low, high = min(low, room), min(high, room)
        earlier = run.unlabelled + run.pending
        blank = earlier[run.is_open(earlier.row) & (earlier.source == "oracle")][: 0 if own else high]
        if len(blank) >= low:
            return blank
        if self.plan.recall and not len(blank) and has_run_dry(run, self.plan.recall):
            return Questions.in_pool(self.pool, draw_rows(run, high), round=len(run.rounds) - 1, source="oracle")
        return blank + self._select(low - len(blank), high - len(blank), blank.row)

    def _select(self, low: int, high: int, open_rows: np.ndarray) -> Questions:
        run = self.run
        batch = self.fitter.learner.select(low, high, run.excluded, running=open_rows)
        assert len(batch.rows), "rows are left, but the learner selected none"
        return Questions.in_pool(
            self.pool,
            batch.rows,
            round=len(run.rounds) - 1,
            chosen=True,
            source="self" if self.plan.oracle == SELF else "oracle",
            guess=(guesses := run.names(batch.guesses)),
            confidence=np.where(guesses == "", np.nan, batch.confidence),
        )

    def _withdraw_unwanted(self) -> None:
        """A lowered budget, or a change to the model's own labels, applies to a batch that is already waiting."""
        waiting = self.run.waiting
        wanted = 0 if self.plan.oracle == SELF else self.plan.room(self.run)
        if len(waiting) > wanted and "audit" not in waiting.source:
            self.run.ask(waiting[:wanted])

    def _finish(self) -> None:
        run = self.run
        predictions: Any = None
        if not self._predictions_are_stored():
            if not self.fitter.scored_everywhere:
                self.fitter.restore(everywhere=True)
            run.doubts = doubts_of(run, self.fitter)
            run.model = self.fitter.arrays()
            if run.model and (new_groups := self.fitter.learner.new_groups()):
                run.rounds.amend({"new_groups_accuracy": new_groups.accuracy})
            overview = self.fitter.learner.overview()
            shown = (
                {"value": overview.classes, "deviation": overview.doubt}
                if run.numeric
                else {"class_": overview.classes}
            )
            run.overview = Map.of(overview.rows, position=overview.positions, **shown)
            predictions = self.fitter.learner.predictions()
            if self.oracles.simulation and run.numeric:
                predictions = compared(run, self.pool, predictions)
            elif self.oracles.simulation:
                predictions = self.oracles.simulation.tallied(predictions)
        run.finished = "" if len(run.waiting) else reason_to_stop(self.plan, run)
        runfile.save(self.lease, run, predictions)
        queries_file.write(self.job.files, run, self.pool)

    def _predictions_are_stored(self) -> bool:
        if self.run.predicted is None:
            return False
        try:
            with runfile.Reader(self.lease.path) as stored:
                return sum(len(block) for block in stored.blocks()) == self.run.data.rows
        except InputError:  # they are damaged
            return False

    def _saving_on_stop(self, step: Callable[[], None]) -> None:
        try:
            step()
        except Stopped as stop:
            self.run.finished = ""
            self._save()
            raise Stopped(f"{stop}\nThe run is saved. Continue it with: {self.job.files.command('resume')}") from None

    def _save(self) -> None:
        runfile.save(self.lease, self.run)
        self._saved = time.monotonic()


def doubts_of(run: Run, fitter: Fitter) -> Doubts:
    doubt, suggested = fitter.learner.doubts()
    return Doubts.of(run.labels.row, label=run.answers_in(run.labels), doubt=doubt, suggested=run.names(suggested))
