"""A sheet of answers, checked against the run: the row, the class and the age of each."""

import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.labels import wrong_files
from autodal_mpi.labels.annotators import people_named
from autodal_mpi.labels.class_names import refuse, resolve
from autodal_mpi.labels.ids import IdIndex, find_rows, index_in
from autodal_mpi.labels.lines import Line, Sheet
from autodal_mpi.labels.precedence import Age, Precedence, sheet_key
from autodal_mpi.storage.answered import Answered
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Readings, Rows, Run
from autodal_mpi.storage.spellings import is_rounding
from autodal_mpi.storage.text import listed
from autodal_mpi.storage.votes import weigh

PoolFinder = Callable[[], Pool]  # raises InputError if the data is not at hand
Key = TypeVar("Key", bound=Hashable)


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


def one_each(lines: Sequence[Line], rows: Sequence[Key], names: Sequence[str | None]) -> dict[Key, int]:
    """The position of the line that answers each row. Two lines about one row must agree."""
    first: dict[Key, int] = {}
    problems = []
    for at, row in enumerate(rows):
        if names[at] is not None and names[earlier := first.setdefault(row, at)] != names[at]:
            line, other = lines[at], lines[earlier]
            problems.append(
                f"{line.place}: two answers for id {line.id!r}: {line.label!r} here, {other.label!r} at {other.place}"
            )
    refuse(problems)
    return first


class Review:
    """A line is known by its position, `at`."""

    def __init__(self, run: Run, sheet: Sheet, find_pool: PoolFinder | None, typed: bool, person: str) -> None:
        self._run, self._sheet, self._find_pool = run, sheet, find_pool
        self._pool: Pool | None = None
        self._no_pool = "this run has not asked about it"
        self._known = run.known_rows
        foreign = wrong_files.foreign_marks(run, sheet.lines)
        if any(line.label for line in sheet.lines):  # a blank batch that another run left behind does no harm
            refuse(foreign)
        self._lines = lines = [line for line in sheet.lines if not line.predicted and not foreign]
        own = IdIndex(self._known.id.tolist(), self._known.row.tolist())
        found, problems = find_rows(lines, own, set(run.waiting.id.tolist()), self._in_pool)
        rows = self._rows = found.tolist()
        refuse([*problems.values(), *wrong_files.misplaced_labels(run, lines, rows)])

        self._people = people = people_named(run, [line.person or person for line in lines])
        precedence = {name: Precedence(run, sheet, rows, name) for name in set(people)}
        self._heard = [precedence[name] for name in people]
        self._names = names = self._classes(typed)
        answered = [at for at, name in enumerate(names) if name is not None]
        why = "the data has no such row" if self._pool else self._no_pool
        refuse([f"{lines[at].place}: unknown id {lines[at].id!r}: {why}" for at in answered if rows[at] < 0])
        if any(people):
            refuse(
                [f"{lines[at].place}: no annotator is named, as on other lines" for at in answered if not people[at]]
            )
        unasked = self._known.find(found) < 0
        refuse(wrong_files.foreign_rows(run, [lines[at] for at in answered if unasked[at]], names))

        positions = one_each(lines, list(zip(people, rows, strict=True)), names).values()
        answers = {name: {rows[at]: names[at] or "" for at in positions if people[at] == name} for name in precedence}
        self._ages = {at: self._heard[at].age(rows[at], lines[at].mark, answers[people[at]]) for at in positions}
        self._differing = [at for at in positions if names[at] != self._current(at)]

    def has_news(self) -> bool:
        return any(self._ages[at] != Age.OLDER for at in self._differing)

    def outcome(self, prefer: str | None, user: str) -> tuple[Answered, Receipt]:
        """What is to be recorded. The run is not changed."""
        run, ages, names = self._run, self._ages, self._names
        unclear = [at for at in self._differing if ages[at] == Age.UNCLEAR]
        if unclear and not prefer:
            advice = "Add --prefer file to take the file's answers, or --prefer run to keep the run's."
            people = "If they are another person's, name that person with --by."
            refuse([*map(self._conflict, unclear[:10]), f"{len(unclear)} such in all. {advice} {people}"])
        taken = [at for at in self._differing if ages[at] == Age.NEWER or (ages[at], prefer) == (Age.UNCLEAR, "file")]
        kept = sorted(set(self._differing) - set(taken))
        # This refuses a name that a row once had, if the classes have been closed without it.
        resolve(run, [self._lines[at] for at in taken if run.classes_fixed and names[at] not in ("", *run.classes)])
        disputed = set(weigh(run).disputed)
        settling = [at for at in ages if ages[at] == Age.NEWER and not self._people[at] and self._rows[at] in disputed]
        rows, order = self._in_the_runs_order(sorted({*taken, *settling}))
        labels, people_of = [names[at] for at in order], [self._people[at] for at in order]
        answered = Answered(rows, labels, people_of, self._readings(), user, self._sheet.why, time.time())

        skipped, corrected = (
            sum(not names[at] for at in taken),
            sum(bool(names[at] and self._current(at)) for at in taken),
        )
        return answered, Receipt(
            labelled=len(taken) - skipped - corrected,
            corrected=corrected,
            skipped=skipped,
            unchanged=len(ages) - len(self._differing),
            outdated=len(kept),
            blank=names.count(None),
            predicted=sum(line.predicted for line in self._sheet.lines),
            notes=self._notes(order, kept),
        )

    def _current(self, at: int) -> str | None:
        return self._heard[at].current(self._rows[at])

    def _in_pool(self, lines: Sequence[Line]) -> IdIndex:
        """Positions need no pool to tell them apart, so it is opened only for one that the run does not hold."""
        if self._find_pool and (self._run.data.schema.get("id") or {line.id for line in lines} - set(self._known.id)):
            try:
                self._pool = self._find_pool()
            except InputError as error:
                self._no_pool += f", and {error}"
        return index_in(self._pool, lines) if self._pool else IdIndex((), ())

    def _classes(self, typed: bool) -> list[str | None]:
        """An answer that a row has had is read as it was then, though it is no class now, or has been rounded."""
        had = list(map(self._earlier_answer, range(len(self._lines))))
        fresh = [line._replace(label="") if old else line for line, old in zip(self._lines, had, strict=True)]
        sure = {line.label for line in fresh if line.mark.page}  # the page has asked
        names = resolve(self._run, fresh, typed=typed, exact=self._sheet.exact_labels, sure=sure)
        return [old or name for old, name in zip(had, names, strict=True)]

    def _earlier_answer(self, at: int) -> str:
        label, earlier = self._lines[at].label, self._heard[at].labels_so_far(self._rows[at])[::-1]
        if self._run.numeric and not self._sheet.exact_labels:
            return next((old for old in earlier if is_rounding(label, old, digits=6)), "")
        return label if label in earlier and label not in self._run.classes else ""

    def _conflict(self, at: int) -> str:
        line, other = self._lines[at], self._heard[at].describe(self._rows[at])
        return f"{line.place}: id {line.id!r} is {line.label!r} here and {other}, and nothing shows which is newer"

    def _in_the_runs_order(self, taken: list[int]) -> tuple[Rows, list[int]]:
        """So that sorting a file changes nothing. Rows of the user's choosing cost no budget."""
        run, wanted = self._run, np.array([self._rows[at] for at in taken], np.int64)
        rows = as_answered(run, self._known[np.isin(self._known.row, wanted)])
        if self._pool and len(unasked := np.setdiff1d(wanted, rows.row)):
            rows += Rows.in_pool(self._pool, unasked, round=max(len(run.rounds) - 1, 0), source="given")
        order = np.argsort(places := rows.find(wanted), kind="stable")
        return rows[places[order]], [taken[each] for each in order]

    def _readings(self) -> Readings:
        """What the run has not heard from this sheet before, answers undone on the page included."""
        lines, rows = self._lines, self._rows
        heard = [at for at, age in self._ages.items() if age != Age.OLDER]
        undone = [at for at, line in enumerate(lines) if line.mark.page and not line.label and rows[at] >= 0]
        heard += [at for at in undone if not self._heard[at].has_heard(rows[at], lines[at].mark)]
        return Readings.of(
            [rows[at] for at in heard],
            label=[self._names[at] or "" for at in heard],
            sheet=[sheet_key(self._sheet, lines[at].mark) for at in heard],
            order=[lines[at].mark.order for at in heard],
            who=[self._people[at] for at in heard],
        )

    def _notes(self, taken: list[int], kept: list[int]) -> list[str]:
        lines, names = self._lines, self._names
        corrections = [
            f"id {lines[at].id} from {old!r} to {names[at] or 'skip'!r}"
            for at in taken
            if (old := self._current(at)) and old != names[at]
        ]
        marks = dict.fromkeys(
            line.label for line, name in zip(lines, names, strict=True) if line.label and name is None
        )
        going_back = "to go back, change it in a new export and answer with that"
        declaring = "; --classes can make it a class" * (not self._run.numeric)
        notes = {
            "changed the label of {}": corrections,
            f"kept the run's later answer for id {{}}; {going_back}": [lines[at].id for at in kept],
            f"rows labelled {{}} stay open, as that marks a missing value{declaring}": list(marks),
        }
        return [note.format(listed(items, 20)) for note, items in notes.items() if items]


def as_answered(run: Run, rows: Rows) -> Rows:
    """A correction belongs to the present round, and nothing that a person says is the model's own or given."""
    rounds = np.where(run.is_open(rows.row), rows.round, max(len(run.rounds) - 1, 0))
    return Rows.of(**vars(rows) | {"round": rounds, "source": np.where(rows.source == "audit", "audit", "oracle")})
