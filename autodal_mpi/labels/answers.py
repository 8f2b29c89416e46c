"""Taking a person's answers into a run: all of them or none, and where possible without the pool."""

import getpass
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.labels import wrong_files
from autodal_mpi.labels.audits import score_audits
from autodal_mpi.labels.class_names import refuse, resolve
from autodal_mpi.labels.ids import IdIndex, find_rows, index_in
from autodal_mpi.labels.lines import Answers, Line, Sheet, sheet_of
from autodal_mpi.labels.precedence import Age, Precedence, sheet_key
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Readings, Rows, Run
from autodal_mpi.storage.spellings import is_rounding
from autodal_mpi.storage.text import listed

PoolFinder = Callable[[], Pool]  # raises InputError if the data is not at hand


@dataclass
class Receipt:
    labelled: int = 0
    corrected: int = 0
    skipped: int = 0
    unchanged: int = 0
    outdated: int = 0
    blank: int = 0
    predicted: int = 0
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        others = {
            "corrected": self.corrected,
            "skipped": self.skipped,
            "already recorded": self.unchanged,
            "older than the run's": self.outdated,
            "left blank": self.blank,
            "left out as the model's own": self.predicted,
        }
        parts = [f"{count} {what}" for what, count in others.items() if count]
        return ", ".join([f"recorded {self.labelled} new label{'s' * (self.labelled != 1)}", *parts])


def this_user() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # containers run as users with no name
        user = "unknown"
    return f"{user}@{socket.gethostname()}"


def record_answers(
    run: Run, answers: Answers, find_pool: PoolFinder | None = None, prefer: str | None = None, typed: bool = True
) -> Receipt:
    """Record the answers that are newer than the run's. On InputError the run is as it was.

    `find_pool` gives the rows that the run has not asked about. `prefer` is "file" or "run", where that is unclear.
    """
    if prefer not in (None, "file", "run"):
        raise InputError(f"--prefer takes file or run, not {prefer!r}")
    return _Review(run, sheet_of(answers, run), find_pool, typed).record(prefer)


def has_unrecorded(run: Run, path: str | Path, if_refused: bool = True) -> bool:
    """Whether overwriting this file could lose an answer. One that was recorded and later corrected is not lost."""
    try:
        return Path(path).exists() and _Review(run, sheet_of(path, run), None, typed=False).has_news()
    except InputError:
        return if_refused


def batch_answers(run: Run, sheet: Sheet, batch: Rows) -> dict[int, Line]:
    """A program's line for each row of `batch` that it answered."""
    refuse(wrong_files.foreign_marks(run, sheet.lines))
    lines, ids = [line for line in sheet.lines if line.label], batch.id.tolist()
    rows, problems = find_rows(lines, IdIndex(ids, batch.row.tolist()), ids, lambda _: IdIndex((), ()))
    unknown = [line for at, line in enumerate(lines) if rows[at] < 0 and at not in problems]
    refuse([*problems.values(), *(f"{line.place}: unknown id {line.id!r}: it was not asked about" for line in unknown)])
    return {row: lines[at] for row, at in one_each(lines, rows.tolist(), [line.label for line in lines]).items()}


def one_each(lines: Sequence[Line], rows: Sequence[int], names: Sequence[str | None]) -> dict[int, int]:
    """The position of the line that answers each row. Two lines about one row must agree."""
    first: dict[int, int] = {}
    problems = []
    for at, row in enumerate(rows):
        if names[at] is not None and names[earlier := first.setdefault(row, at)] != names[at]:
            line, other = lines[at], lines[earlier]
            problems.append(
                f"{line.place}: two answers for id {line.id!r}: {line.label!r} here, {other.label!r} at {other.place}"
            )
    refuse(problems)
    return first


class _Review:
    """A sheet, checked against the run: the row, class and age of each answer in it."""

    def __init__(self, run: Run, sheet: Sheet, find_pool: PoolFinder | None, typed: bool) -> None:
        self._run, self._sheet, self._find_pool = run, sheet, find_pool
        self._pool: Pool | None = None
        self._no_pool = "this run has not asked about it"
        self._known = _answerable(run)
        foreign = wrong_files.foreign_marks(run, sheet.lines)
        if any(line.label for line in sheet.lines):  # a blank batch that another run left behind does no harm
            refuse(foreign)
        self._all = lines = [line for line in sheet.lines if not line.predicted and not foreign]
        own = IdIndex(self._known.id.tolist(), self._known.row.tolist())
        found, problems = find_rows(lines, own, set(run.waiting.id.tolist()), self._in_pool)
        rows = self._rows = found.tolist()
        refuse([*problems.values(), *wrong_files.misplaced_labels(run, lines, rows)])

        self._precedence = Precedence(run, sheet, rows)
        self._names = names = self._classes(lines, rows, typed)
        answered = [at for at, name in enumerate(names) if name is not None]
        why = "the data has no such row" if self._pool else self._no_pool
        refuse([f"{lines[at].place}: unknown id {lines[at].id!r}: {why}" for at in answered if rows[at] < 0])
        unasked = self._known.find(found) < 0
        refuse(wrong_files.foreign_rows(run, [lines[at] for at in answered if unasked[at]], names))
        self._positions = one_each(lines, rows, names)
        self._answers = {row: names[at] or "" for row, at in self._positions.items()}
        self._ages = {row: self._precedence.age(row, self._line(row).mark, self._answers) for row in self._answers}

    def has_news(self) -> bool:
        return any(self._ages[row] != Age.OLDER for row in self._differing())

    def record(self, prefer: str | None) -> Receipt:
        run, differing = self._run, self._differing()
        unclear = [row for row in differing if self._ages[row] == Age.UNCLEAR]
        if unclear and not prefer:
            advice = "Add --prefer file to take the file's answers, or --prefer run to keep the run's."
            refuse([*map(self._conflict, unclear[:10]), f"{len(unclear)} such in all. {advice}"])
        taken = [row for row in differing if self._ages[row] in (Age.NEWER, Age.UNCLEAR if prefer == "file" else None)]
        kept = sorted(set(differing) - set(taken))
        rows = self._answered_rows(taken)
        names = [self._answers[row] for row in rows.row.tolist()]
        new = [self._line(row) for row in taken if run.classes_fixed and self._answers[row] not in ("", *run.classes)]
        resolve(run, new)  # refuses them: a name that a row once had is no class any more
        notes = self._notes(rows, kept)

        run.readings += self._readings()
        actions = run.record(rows, names, this_user(), self._sheet.why).action.tolist()
        score_audits(run)
        labelled, corrected, skipped = map(actions.count, ("label", "correct", "skip"))
        unchanged, predicted = len(self._answers) - len(differing), sum(line.predicted for line in self._sheet.lines)
        return Receipt(labelled, corrected, skipped, unchanged, len(kept), self._names.count(None), predicted, notes)

    def _in_pool(self, lines: Sequence[Line]) -> IdIndex:
        """Positions need no pool to tell them apart, so it is opened only for one that the run does not hold."""
        if self._find_pool and (self._run.data.schema.get("id") or {line.id for line in lines} - set(self._known.id)):
            try:
                self._pool = self._find_pool()
            except InputError as error:
                self._no_pool += f", and {error}"
        return index_in(self._pool, lines) if self._pool else IdIndex((), ())

    def _classes(self, lines: list[Line], rows: list[int], typed: bool) -> list[str | None]:
        """An answer that a row has had is read as it was then, though it is no class now, or has been rounded."""
        had = list(map(self._earlier_answer, lines, rows))
        fresh = [line._replace(label="") if old else line for line, old in zip(lines, had, strict=True)]
        sure = {line.label for line in lines if line.mark.page}  # the page has asked
        names = resolve(self._run, fresh, typed=typed, exact=self._sheet.exact_labels, sure=sure)
        return [old or name for old, name in zip(had, names, strict=True)]

    def _earlier_answer(self, line: Line, row: int) -> str:
        earlier = self._precedence.labels_so_far(row)[::-1]
        if self._run.numeric and not self._sheet.exact_labels and self._sheet.name:
            return next((old for old in earlier if is_rounding(line.label, old, digits=6)), "")
        return line.label if line.label in earlier and line.label not in self._run.classes else ""

    def _differing(self) -> list[int]:
        return [row for row, name in self._answers.items() if name != self._precedence.current(row)]

    def _line(self, row: int) -> Line:
        return self._all[self._positions[row]]

    def _conflict(self, row: int) -> str:
        line, history = self._line(row), self._run.history
        last = history.find([row])[0]
        return (
            f"{line.place}: id {line.id!r} is {line.label!r} here and {history.label[last] or 'skip'!r} in the run "
            f"({history.why[last]}), and nothing shows which is newer"
        )

    def _answered_rows(self, taken: list[int]) -> Rows:
        """In the run's order, so that sorting a file changes nothing. Rows of the user's choosing cost no budget."""
        run, rows = self._run, self._known[np.isin(self._known.row, taken)]
        # A correction belongs to the present round, and nothing that a person says is the model's own or given.
        rows.round[run.history.find(rows.row) >= 0] = present = max(len(run.rounds) - 1, 0)
        rows.source[rows.source != "audit"] = "oracle"
        if self._pool and len(unasked := np.setdiff1d(taken, rows.row).astype(np.int64)):
            rows += Rows.in_pool(self._pool, unasked, round=present, source="given")
        return rows

    def _readings(self) -> Readings:
        """What the run has not heard from this sheet before, answers undone on the page included."""
        heard = {row: self._line(row).mark for row, age in self._ages.items() if age != Age.OLDER}
        for line, row in zip(self._all, self._rows, strict=True):
            if line.mark.page and not line.label and row >= 0 and not self._precedence.has_heard(row, line.mark):
                heard.setdefault(row, line.mark)
        labels, marks = [self._answers.get(row, "") for row in heard], heard.values()
        sheets = [sheet_key(self._sheet, mark) for mark in marks]
        return Readings.of(list(heard), label=labels, sheet=sheets, order=[mark.order for mark in marks])

    def _notes(self, rows: Rows, kept: list[int]) -> list[str]:
        corrections = [
            f"id {id} from {old!r} to {self._answers[row] or 'skip'!r}"
            for id, row in zip(rows.id, rows.row.tolist(), strict=True)
            if (old := self._precedence.current(row))
        ]
        marks = dict.fromkeys(line.label for line, name in zip(self._all, self._names, strict=True) if name is None)
        notes = {
            "changed the label of {}": corrections,
            "kept the run's later answer for id {}; to go back, change it in a new export and answer with that": [
                self._line(row).id for row in kept
            ],
            "rows labelled {} stay open, as that marks a missing value"
            + "; --classes can make it a class" * (not self._run.numeric): [*filter(None, marks)],
        }
        return [note.format(listed(items, 20)) for note, items in notes.items() if items]


def _answerable(run: Run) -> Rows:
    """Every row that the run has asked about or holds a label for, once each, the pending batch first."""
    others = run.labels[run.pending.find(run.labels.row) < 0]
    return Rows.of(**vars(run.pending)) + Rows.of(**vars(run.unlabelled)) + Rows.of(**vars(others))
