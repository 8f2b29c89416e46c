"""`--refill`: a worker gets a new row as soon as it is free, and the model is refitted while the others run.

Rows wait in reserve beside the workers, best first, so none is idle during a fit. Each fit replaces the reserve.
"""

from collections.abc import Callable

import numpy as np

from autodal_mpi.campaign.stopping import reason_to_stop
from autodal_mpi.oracles.calls import FAILURES_IN_A_ROW, Calls
from autodal_mpi.storage.plan import Plan
from autodal_mpi.storage.run import Questions

# A row that is never begun costs only its selection, so the reserve is ample: the first fit also loads the libraries.
LEAST_RESERVE = 40
RESERVE_ROUNDS = 3  # it holds so many times the answers of the longest round, as a round that searches takes longer
JUDGED_TOGETHER = 10  # answers that may be measurements

FitAndAsk = Callable[[Callable[[], Questions]], None]  # fits, then asks about what the given function returns
Select = Callable[[int, int, np.ndarray], Questions]  # new rows, away from those that are running


class Refilling:
    def __init__(self, calls: Calls, plan: Plan, batch: tuple[int, int], round: FitAndAsk, select: Select) -> None:
        self._calls, self._run, self._plan, self._round, self._select = calls, calls.run, plan, round, select
        self._jobs = calls.oracle.jobs or 1
        self._answers_per_fit, self._most_failures = batch[0], max(batch[1], FAILURES_IN_A_ROW)
        self._spent_at_fit, self._most_in_a_round = self._run.spent, 0

    def keep_workers_busy(self) -> None:
        """Until nothing is running and nothing more is to be asked."""
        calls, first = self._calls, True
        while True:
            self._deal()
            if self._has_choice() and (first or self._is_fit_due()):
                self._round(self._replace_reserve)
                calls.save()  # first, so that a killed run knows every call that has begun
                self._deal()
            if not calls.open:
                return calls.finish()
            first = False
            while not calls.take_results():
                self._deal()
            if len(calls.held) >= JUDGED_TOGETHER:
                calls.record_held()

    def _deal(self) -> None:
        """Put every open row beside a worker, and move those that wait at a busy rank while another is free."""
        calls = self._calls
        if calls.workers.free > len(calls.queue) and calls.workers.overbooked:
            calls.queue += calls.exchange(withdraw=True)
        if calls.queue:
            calls.give_out(len(calls.queue))
            calls.exchange()

    def _has_choice(self) -> bool:
        """Whether a fit could change which rows are begun. An oracle that only fails gets no more."""
        calls = self._calls
        if len(calls.given_up) >= self._most_failures:
            return False
        may_add = self._plan.room(self._run) > len(self._run.waiting) and not reason_to_stop(self._plan, self._run)
        return may_add or calls.open > self._jobs

    def _is_fit_due(self) -> bool:
        return self._run.spent - self._spent_at_fit >= self._answers_per_fit or self._calls.open <= self._jobs

    def _replace_reserve(self) -> Questions:
        run, calls = self._run, self._calls
        room = 0 if reason_to_stop(self._plan, run) else self._plan.room(run)
        begun = self._without(run.waiting, calls.exchange())
        self._most_in_a_round = max(self._most_in_a_round, run.spent - self._spent_at_fit)
        # Calls that are faster than a fit do wait, or one early model would spend the whole budget.
        reserve = max(LEAST_RESERVE, self._jobs, min(RESERVE_ROUNDS * self._most_in_a_round, run.spent))
        count = min(room - len(begun), calls.workers.free + reserve)
        new = self._select(count, count, begun.row) if count > 0 else begun[:0]
        withdrawn = calls.exchange(withdraw=True)  # more may have been begun during the selection
        calls.queue += filter(self._is_retry, withdrawn)
        run.pending = self._without(run.pending, withdrawn)
        begun = run.waiting
        new = new[begun.find(new.row) < 0][: max(room - len(begun), 0)]
        calls.add(new)
        self._spent_at_fit = run.spent
        return begun + new

    def _without(self, questions: Questions, unbegun: list[Questions]) -> Questions:
        return questions[~np.isin(questions.row, [each.row[0] for each in unbegun if not self._is_retry(each)])]

    def _is_retry(self, call: Questions) -> bool:
        return self._calls.failures[call.row[0]] > 0
