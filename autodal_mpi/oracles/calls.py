"""Calls of a program as the oracle: once for a whole batch, or once per row, several at a time across the hosts."""

import itertools
import time
from collections import Counter, deque
from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np

from autodal_mpi.errors import InputError, Stopped
from autodal_mpi.labels.answers import batch_answers
from autodal_mpi.labels.audits import score_audits
from autodal_mpi.labels.class_names import resolve
from autodal_mpi.labels.lines import Line, read_sheet
from autodal_mpi.labels.precedence import COMMAND
from autodal_mpi.oracles.command import CommandOracle
from autodal_mpi.oracles.kept import keep_refused, record_outputs, stopped_by
from autodal_mpi.oracles.runner import LOG, OUTPUT, UNRECORDED, CallResult, unrecorded_result
from autodal_mpi.oracles.workers import Workers
from autodal_mpi.parallel.team import Team
from autodal_mpi.progress import Progress
from autodal_mpi.storage import runfile
from autodal_mpi.storage.atomic import write_failure
from autodal_mpi.storage.class_doubts import may_be_measured
from autodal_mpi.storage.class_names import ClassQuestion
from autodal_mpi.storage.lease import Lease
from autodal_mpi.storage.run import History, Labels, Questions, Run

ATTEMPTS = 2
FAILURES_IN_A_ROW = 5  # so many rows, ending in a batch with no answer at all, show that the oracle has broken
_LONGEST_PAUSE = 0.05


class Calls:
    """`with Calls(...) as calls:` puts the waiting rows to the oracle, and saves the answers as they arrive."""

    def __init__(
        self,
        team: Team,
        run: Run,
        lease: Lease,
        oracle: CommandOracle,
        csv_of: Callable[[Questions], str],
        progress: Progress,
    ) -> None:
        self.run, self.lease, self.oracle, self.csv_of, self.progress = run, lease, oracle, csv_of, progress
        self.who = (COMMAND + oracle.command)[:120]
        self.workers = Workers(team, oracle.jobs or 1)
        self.queue: deque[Questions] = deque()
        self.given_out: dict[int, Questions] = {}
        self.ended: deque[CallResult] = deque()
        self.given_up: list[tuple[Questions, str]] = []
        self.held: dict[int, Line] = {}  # single answers that may be measurements, which only several can show
        self.failures: Counter[int] = Counter()
        self._failed_since_an_answer: set[int] = set()  # for the first time
        self._keys = itertools.count()
        self._taken: list[Path] = []
        self._last_failure = ""
        self._pause = 0.0

    def __enter__(self) -> Self:
        self.add(self.run.waiting)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.workers.close(everywhere=failure is None)

    @property
    def open(self) -> int:
        """The number of calls to come, running, or ended and not yet read."""
        return len(self.queue) + len(self.given_out)

    def answer_batch(self) -> None:
        """The result does not depend on the order in which the calls end."""
        with self.progress.bar("asking the oracle", left := len(self.run.waiting)) as bar:
            while self.open:
                self.give_out(self.workers.free)
                if self.take_results():
                    bar.advance(left - (left := len(self.run.waiting)))
        # Whole batches are counted, as the order within one depends on timing.
        own = self.run.history[self.run.history.who == self.who]
        self.finish(failed_before=len(own[own.round > own.round[own.action != "fail"].max(initial=-1)]))

    def add(self, questions: Questions) -> None:
        step = 1 if self.oracle.jobs else max(len(questions), 1)
        self.queue += (questions[start : start + step] for start in range(0, len(questions), step))

    def give_out(self, count: int) -> None:
        """From the front of the queue. A call that an earlier job saw through, but did not record, is not repeated."""
        for _ in range(min(count, len(self.queue))):
            key, questions = next(self._keys), self.queue.popleft()
            order = self.oracle.order(key, self.run, self.lease.path, questions, self.csv_of(questions))
            self.given_out[key] = questions
            if not self.failures[questions.row[0]] and (result := unrecorded_result(order)):
                self.ended.append(result)
            else:
                self.workers.give(order)

    def exchange(self, withdraw: bool = False) -> list[Questions]:
        """Send the orders and fetch the results. Returns the calls not yet begun, which `withdraw` takes back."""
        ended, queued = self.workers.exchange(withdraw)
        self.ended += ended
        return [self.given_out.pop(key) if withdraw else self.given_out[key] for key in queued]

    def take_results(self) -> bool:
        """Record and save what has ended. If nothing has, pause and return False."""
        self.exchange()
        if not self.ended:
            self._pause = min(1.2 * self._pause + 0.001, _LONGEST_PAUSE)
            time.sleep(self._pause)
            return False
        self._pause = 0.0
        try:
            while self.ended:
                result = self.ended.popleft()
                self._take(self.given_out.pop(result.key), result)
        finally:
            self.save()
        return True

    def record_held(self) -> None:
        held, self.held = self.held, {}
        try:
            self._record(self.run.waiting, held, "its row's folder")
        except InputError as error:
            raise keep_refused(
                error, {line.id: line.label for line in held.values()}, self.run, self.lease.path
            ) from None
        finally:
            self.save()

    def finish(self, failed_before: int = 0) -> None:
        """Once no call is open. `failed_before` rows have failed in earlier batches since the oracle last answered."""
        if self.held:
            self.record_held()
        if self.given_up:
            self._stop_if_broken(failed_before)
            self.save(with_failures=True)

    def _take(self, questions: Questions, result: CallResult) -> None:
        """Record what a call answered, and queue or give up the rest."""
        failure, detail = result.failure, ""
        if isinstance(failure, OSError):
            raise write_failure(result.folder, failure)
        self._taken += [] if failure else [result.folder]
        questions = questions[self.run.waiting.find(questions.row) >= 0]  # a person may have answered meanwhile
        if len(questions) and not failure:
            try:
                questions, failure = self._left_open(questions, result), "gave no label"
            except ClassQuestion as question:  # asking again would not settle it
                (result.folder / UNRECORDED).unlink(missing_ok=True)
                raise stopped_by(question, result.folder / OUTPUT) from None
            except InputError as error:
                failure, detail = "printed something unusable", f" ({error})"
        if not len(questions):
            return
        self._last_failure = f"{failure}{detail}. Its log is {result.folder / LOG}{_last_lines(result.folder / LOG)}"
        self.failures.update(questions.row.tolist())
        if self.failures[questions.row[0]] < ATTEMPTS:
            self._failed_since_an_answer.update(questions.row.tolist())
            self.queue.append(questions)
        else:
            self.given_up.append((questions, f"{failure} in {result.folder.name}"))

    def _left_open(self, questions: Questions, result: CallResult) -> Questions:
        run = self.run
        lines = batch_answers(run, read_sheet(result.output, str(result.folder / OUTPUT), run), questions)
        new = [line.label for line in lines.values() if line.label not in run.classes]
        if self.oracle.jobs and not (run.classes_fixed or run.numeric) and any(map(may_be_measured, new)):
            self.held |= lines
            return questions[:0]
        return self._record(questions, lines, result.folder.name)

    def _record(self, questions: Questions, lines: dict[int, Line], where: str) -> Questions:
        """Returns the questions that got no answer."""
        names = dict(zip(lines, resolve(self.run, list(lines.values())), strict=True))
        answered = np.isin(questions.row, [row for row, name in names.items() if name is not None])
        answers = [names[row] or "" for row in questions.row[answered].tolist()]
        self.run.record(questions[answered], answers, self.who, f"answered in {where}")
        record_outputs(self.run, {row: line.further for row, line in lines.items()})
        if answered.any():
            self._failed_since_an_answer.clear()
        return questions[~answered]

    def save(self, with_failures: bool = False) -> None:
        run = self.run
        # Until the oracle has answered something else, the fault may be its own and not the rows'.
        in_doubt = set() if with_failures or self._answered_some() else self._failed_since_an_answer
        for questions, why in self.given_up:
            if questions.row[0] not in in_doubt:
                run.record(questions, [""] * len(questions), self.who, why, blank="fail")
                which = f"id {questions.id[0]}" if len(questions) == 1 else f"{len(questions)} rows"
                self.progress.line(f"the oracle failed twice on {which}, recorded as failed: it {why}")
        self.given_up = [each for each in self.given_up if each[0].row[0] in in_doubt]
        _put_in_batch_order(run)
        score_audits(run)
        runfile.save(self.lease, run)
        while self._taken and not self.held:
            (self._taken.pop() / UNRECORDED).unlink(missing_ok=True)

    def _answered_some(self) -> bool:
        history = self.run.history
        answers = history[(history.action != "fail") & (history.source != "self")]
        return bool((self.run.pending.find(answers.row) >= 0).any())

    def _stop_if_broken(self, failed_before: int) -> None:
        history, count = self.run.history, len(self.run.waiting)
        has_answered = np.any((history.who == self.who) & (history.action != "fail"))
        if has_answered and count + failed_before < FAILURES_IN_A_ROW:
            return
        if self.oracle.jobs:
            hint = 'Each row runs in its own folder: name data files as "$AUTODAL_DIRECTORY"/FILE or by full path.'
        else:
            hint = "With --oracle-jobs 1, one bad row cannot fail the others."
        raise Stopped(
            f"the oracle failed twice on every row of the batch ({count}); the last call {self._last_failure}\n"
            f"No row was marked as failed. Mend the oracle, or answer `skip` for rows that it cannot do. {hint}"
        )


def _put_in_batch_order(run: Run) -> None:
    """Make labels and new classes stand as if the batch had been answered from top to bottom."""

    def place_in_batch(table: Labels | History) -> np.ndarray:
        place = run.pending.find(table.row)
        return np.where(run.pending.round[place] == table.round, place, -1)  # an audit may ask about a row again

    place = place_in_batch(run.labels)
    slots = np.flatnonzero(place >= 0)
    order = np.arange(len(run.labels))
    order[slots] = slots[np.argsort(place[slots])]
    run.labels = run.labels[order]
    if not run.classes_fixed and not run.numeric:
        older = set(run.history.label[place_in_batch(run.history) < 0].tolist())
        new = [name for name in dict.fromkeys(run.names(run.labels.class_[slots]).tolist()) if name not in older]
        run.set_classes([name for name in run.classes if name not in new] + new)


def _last_lines(log: Path) -> str:
    try:
        with log.open("rb") as file:
            file.seek(max(0, log.stat().st_size - 500))
            lines = file.read().decode(errors="replace").splitlines()[-3:]
    except OSError:
        return ""
    return "".join(f"\n  | {line}" for line in lines)
