"""A program as the oracle: once for a whole batch, or once per row, several at a time across the ranks' hosts."""

import os
import re
import shlex
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from autodal_mpi.errors import InputError, Stopped
from autodal_mpi.labels.answers import batch_answers
from autodal_mpi.labels.audits import score_audits
from autodal_mpi.labels.class_names import resolve
from autodal_mpi.labels.lines import Line, read_sheet
from autodal_mpi.labels.precedence import COMMAND
from autodal_mpi.oracles import processes
from autodal_mpi.oracles.kept import keep_refused, record_outputs, stopped_by
from autodal_mpi.oracles.processes import LOG, OUTPUT, CallResult, Order
from autodal_mpi.parallel.team import Team
from autodal_mpi.progress import Progress
from autodal_mpi.storage import runfile
from autodal_mpi.storage.class_doubts import may_be_measured
from autodal_mpi.storage.class_names import ClassQuestion
from autodal_mpi.storage.lease import Lease
from autodal_mpi.storage.run import History, Labels, Questions, Run

ATTEMPTS = 2
FAILURES_IN_A_ROW = 5  # so many rows, ending in a batch with no answer at all, show that the oracle has broken
_LONGEST_PAUSE = 0.05
_SCRIPTS = (".py", ".sh", ".bash", ".sbatch", ".r", ".jl", ".m", ".pl", ".rb", ".js", ".awk", ".jar")
_SHELL_WORD = re.compile(r"""(>\s*)?(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\;&|<>()])+""", re.DOTALL)


@dataclass(frozen=True)
class CommandOracle:
    command: str  # for sh -c; no data is ever put into it
    jobs: int | None  # None: one call for the whole batch
    seconds: float | None  # time limit of one call
    directory: str  # where the command was given


def ask_command(
    team: Team, run: Run, lease: Lease, oracle: CommandOracle, csv_of: Callable[[Questions], str], progress: Progress
) -> None:
    """Answer all of `run.waiting`, saving answers as they arrive. The result does not depend on their order."""
    try:
        _Batch(team, run, lease, oracle, csv_of, progress).ask()
        team.everywhere(processes.close)
    finally:
        processes.close(team)


@dataclass
class _Batch:
    team: Team
    run: Run
    lease: Lease
    oracle: CommandOracle
    csv_of: Callable[[Questions], str]
    progress: Progress

    def __post_init__(self) -> None:
        self.who = (COMMAND + self.oracle.command)[:120]
        self.failures: Counter[int] = Counter()
        self.given_up: list[tuple[Questions, str]] = []
        self.held: dict[int, Line] = {}  # single answers that may be measurements, which only their batch can show
        self.last_failure = ""
        waiting = self.run.waiting
        step = 1 if self.oracle.jobs else max(len(waiting), 1)
        self.queue = deque(waiting[start : start + step] for start in range(0, len(waiting), step))
        # Slots go round the hosts before a host gets its second.
        hosts = [seat.host for seat in self.team.seats]
        self.ranks = sorted(range(self.team.size), key=lambda rank: hosts[:rank].count(hosts[rank]))

    def ask(self) -> None:
        active: dict[int, Questions] = {}
        pause, left = 0.0, len(self.run.waiting)
        with self.progress.bar("asking the oracle", left) as bar:
            while self.queue or active:
                orders = []
                for slot in range(min(self.oracle.jobs or 1, len(active) + len(self.queue))):
                    if self.queue and slot not in active:
                        active[slot] = self.queue.popleft()
                        orders.append(self._order(slot, active[slot]))
                results = [each for part in self.team.everywhere(processes.poll, orders) for each in part]
                if not results:
                    pause = min(1.2 * pause + 0.001, _LONGEST_PAUSE)
                    time.sleep(pause)
                    continue
                try:
                    for result in results:
                        self._take(active.pop(result.slot), result)
                finally:
                    self._save()
                done = left - len(self.run.waiting)
                bar.advance(done)
                pause, left = 0.0, left - done
        if self.held:
            self._record_held()
        if self.given_up:
            self._stop_if_broken()
            self._save(with_failures=True)

    def _order(self, slot: int, questions: Questions) -> Order:
        directory, folder = Path(self.oracle.directory), self.lease.path.absolute().with_suffix(".oracle")
        if self.oracle.jobs:
            command, name = _anchored(self.oracle.command, directory), f"row-{questions.row[0]}"
        else:
            command, name = self.oracle.command, f"round-{questions.round[0]}"
        return Order(
            slot,
            self.ranks[slot % len(self.ranks)],
            command,
            self.csv_of(questions),
            folder / name,
            None if self.oracle.jobs else directory,
            {"AUTODAL_DIRECTORY": str(directory)},
            self.oracle.seconds,
        )

    def _take(self, questions: Questions, result: CallResult) -> None:
        """Record what a call answered, and queue or give up the rest."""
        failure, detail = result.failure, ""
        if not failure:
            try:
                questions, failure = self._left_open(questions, result), "gave no label"
            except ClassQuestion as question:  # asking again would not settle it
                raise stopped_by(question, result.folder / OUTPUT) from None
            except InputError as error:
                failure, detail = "printed something unusable", f" ({error})"
        if not len(questions):
            return
        self.last_failure = f"{failure}{detail}. Its log is {result.folder / LOG}{_last_lines(result.folder / LOG)}"
        self.failures.update(questions.row.tolist())
        if self.failures[questions.row[0]] < ATTEMPTS:
            self.queue.append(questions)
        else:
            self.given_up.append((questions, f"{failure} in {result.folder.name}"))

    def _left_open(self, questions: Questions, result: CallResult) -> Questions:
        run = self.run
        lines = batch_answers(run, read_sheet(result.output, str(result.folder / OUTPUT), run), questions)
        new = (
            []
            if run.classes_fixed or run.numeric
            else [line.label for line in lines.values() if line.label not in run.classes]
        )
        if self.oracle.jobs and any(map(may_be_measured, new)):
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
        return questions[~answered]

    def _record_held(self) -> None:
        try:
            self._record(self.run.waiting, self.held, "its row's folder")
        except InputError as error:
            answers = {line.id: line.label for line in self.held.values()}
            raise keep_refused(error, answers, self.run, self.lease.path) from None
        self._save()

    def _save(self, with_failures: bool = False) -> None:
        run = self.run
        # Until the oracle has answered something, the fault may be its own and not the rows'.
        if with_failures or self._answered_some():
            for questions, why in self.given_up:
                run.record(questions, [""] * len(questions), self.who, why, blank="fail")
                which = f"id {questions.id[0]}" if len(questions) == 1 else f"{len(questions)} rows"
                self.progress.line(f"the oracle failed twice on {which}, recorded as failed: it {why}")
            self.given_up.clear()
        _put_in_batch_order(run)
        score_audits(run)
        runfile.save(self.lease, run)

    def _answered_some(self) -> bool:
        history = self.run.history
        answers = history[(history.action != "fail") & (history.source != "self")]
        return bool((self.run.pending.find(answers.row) >= 0).any())

    def _stop_if_broken(self) -> None:
        actions = self.run.history.action[self.run.history.who == self.who]
        answers = np.flatnonzero(actions != "fail")
        count = len(self.run.waiting)
        # Whole batches are counted, as the order within one depends on timing.
        rounds = self.run.history.round[self.run.history.who == self.who]
        if len(answers) and count + np.count_nonzero(rounds > rounds[answers[-1]]) < FAILURES_IN_A_ROW:
            return
        if self.oracle.jobs:
            hint = 'Each row runs in its own folder: name data files as "$AUTODAL_DIRECTORY"/FILE or by full path.'
        else:
            hint = "With --oracle-jobs 1, one bad row cannot fail the others."
        raise Stopped(
            f"the oracle failed twice on every row of the batch ({count}); the last call {self.last_failure}\n"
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


def _anchored(command: str, directory: Path) -> str:
    """Let `python sim.py` work from a row's own folder, by giving the programs that it names their full paths.

    Other files keep their names: one left by a trial of the command would be shared by all rows as their output.
    """

    def anchor(word: re.Match[str]) -> str:
        name = word[0].strip("'\"")
        path = directory / name
        program = path.suffix.lower() in _SCRIPTS or ("/" in name and os.access(path, os.X_OK))
        return shlex.quote(str(path)) if program and os.path.isfile(path) else word[0]

    return _SHELL_WORD.sub(anchor, command)


def _last_lines(log: Path) -> str:
    try:
        with log.open("rb") as file:
            file.seek(max(0, log.stat().st_size - 500))
            lines = file.read().decode(errors="replace").splitlines()[-3:]
    except OSError:
        return ""
    return "".join(f"\n  | {line}" for line in lines)
