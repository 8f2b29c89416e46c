"""Whether an answer in a file is newer than the run's. What they hold decides, never a file's time."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from enum import Enum
from typing import NamedTuple

import numpy as np

from autodal_mpi.labels.lines import Sheet
from autodal_mpi.labels.marks import Mark
from autodal_mpi.storage.answered import history_of
from autodal_mpi.storage.columns import Table
from autodal_mpi.storage.run import Run

COMMAND = "command: "  # how a program's entries in /history/who begin
_NO_ANSWER = ("fail", "undo")


class Age(Enum):
    NEWER = "newer"
    OLDER = "older"
    UNCLEAR = "unclear"


class _Likeness(NamedTuple):
    """Of a sheet to the answers that were recorded at one time."""

    copy: bool  # it has all of them, or any that still stands, and so is no new file that takes a label back
    draft: bool  # it has some of them, and leaves others blank


def sheet_key(sheet: Sheet, mark: Mark) -> str:
    """Shared by all copies and edits of one file, and by all saves from one browser."""
    if mark.page:
        return f"page {mark.page}"
    return f"seen {mark.seen}" if mark.run else f"file {sheet.name}" if sheet.name else "Python"


class Precedence:
    """What the run has heard about the `rows` of a sheet. A named `person`'s answers compete only with their own."""

    def __init__(self, run: Run, sheet: Sheet, rows: Collection[int], person: str) -> None:
        self._history, self._seen = history_of(run, person)
        self._readings, self._sheet = run.readings[run.readings.who == person], sheet
        self._rows = set(rows)
        self._events, self._read = _by_row(self._history, rows), _by_row(self._readings, rows)
        # A file that was read under a person's name is no news without it.
        named = run.readings[(run.readings.who != "") & np.isin(run.readings.row, list(rows)) & (not person)]
        self._named = set(zip(named.row.tolist(), named.label, named.sheet, strict=True))
        self._compared: dict[float, _Likeness] = {}

    def current(self, row: int) -> str | None:
        """The run's answer, unless it is only a failure or the model's own."""
        events = self._events[row]
        real = (
            events and self._history.action[events[-1]] not in _NO_ANSWER and self._history.source[events[-1]] != "self"
        )
        return self._history.label[events[-1]] if real else None

    def describe(self, row: int) -> str:
        last = self._events[row][-1]
        return f"{self._history.label[last] or 'skip'!r} in the run ({self._history.why[last]})"

    def labels_so_far(self, row: int) -> list[str]:
        return [*self._history.label[self._events[row]], *self._readings.label[self._read[row]]]

    def has_heard(self, row: int, mark: Mark) -> bool:
        """Whether the run has read this answer of a page, or a later one."""
        return any(self._readings.order[at] >= mark.order for at in self._own(row, mark))

    def age(self, row: int, mark: Mark, answers: Mapping[int, str]) -> Age:
        """Of the answer for `row`. `answers` holds the sheet's class, or "", for each row."""
        if not self._sheet.name and not mark.pool:
            return Age.NEWER
        history, readings, events = self._history, self._readings, self._events[row]
        label, own = answers[row], self._own(row, mark)
        said = [readings.label[at] for at in own if readings.order[at] == mark.order]
        if any(readings.order[at] > mark.order for at in own) or said[-1:] == [label]:
            return Age.OLDER
        if (row, label, sheet_key(self._sheet, mark)) in self._named:
            return Age.OLDER
        if self.current(row) in (None, label) or self._seen[events[-1]] < mark.seen:
            return Age.NEWER

        same_file = history.why[events[-1]] == self._sheet.why
        repeated = Age.UNCLEAR if same_file else Age.OLDER  # an old copy of the file, or the file edited back?
        earlier = [at for at in events if history.label[at] == label and history.action[at] not in _NO_ANSWER]
        draft = not mark.page and self._likeness(events[-1], answers).draft
        newer = Age.UNCLEAR if draft else Age.NEWER
        if not mark.pool:
            return repeated if any(self._likeness(at, answers).copy for at in earlier) else newer
        seen = max((at for at in events if self._seen[at] < mark.seen), default=0)
        if label in said or (not mark.page and any(at >= seen for at in earlier)):
            return repeated
        if self._read[row]:
            follows = self._read[row][-1] in own and self.current(row) in readings.label[own]
        else:
            by_nobody = history.source[events[-1]] == "given" or history.who[events[-1]].startswith(COMMAND)
            follows = by_nobody or (same_file and not mark.run)
        return newer if follows else Age.UNCLEAR

    def _own(self, row: int, mark: Mark) -> list[int]:
        return [at for at in self._read[row] if self._readings.sheet[at] == sheet_key(self._sheet, mark)]

    def _likeness(self, event: int, answers: Mapping[int, str]) -> _Likeness:
        time = self._history.time[event]
        if time not in self._compared:
            then = self._history[self._history.time == time]
            rows = then.row.tolist()
            shared = [row for row, label in zip(rows, then.label, strict=True) if answers.get(row) == label]
            self._compared[time] = _Likeness(
                copy=len(shared) == len(then) or any(self.current(row) == answers[row] for row in shared),
                draft=bool(shared) and any(row in self._rows and row not in answers for row in rows),
            )
        return self._compared[time]


def _by_row(table: Table, rows: Collection[int]) -> dict[int, list[int]]:
    positions = defaultdict(list)
    for at in np.flatnonzero(np.isin(table.row, list(rows))).tolist():
        positions[int(table.row[at])].append(at)
    return positions
