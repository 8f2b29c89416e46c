"""Taking answers into a run: all of them or none, and without the pool."""

import getpass
import re
import socket
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.labels.answer_tables import read_cells
from autodal_mpi.labels.audits import score_audits
from autodal_mpi.labels.class_names import refuse, resolve
from autodal_mpi.storage.class_names import class_name
from autodal_mpi.storage.run import Rows, Run
from autodal_mpi.storage.text import listed

POOL_COLUMN = "autodal_pool"


class Line(NamedTuple):
    place: str  # for messages
    id: str
    label: str  # "" if the row was left unanswered
    pool: str = ""
    source: str = ""  # in an export


@dataclass
class Receipt:
    labelled: int = 0
    corrected: int = 0
    skipped: int = 0
    unchanged: int = 0
    blank: int = 0
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        others = {
            "corrected": self.corrected,
            "skipped": self.skipped,
            "already recorded": self.unchanged,
            "left blank": self.blank,
        }
        parts = [f"{count} {what}" for what, count in others.items() if count]
        return ", ".join([f"recorded {self.labelled} new label{'s' * (self.labelled != 1)}", *parts])


def pool_mark(run: Run) -> str:
    """Tells this pool's files from others with the same ids. The letters keep a spreadsheet from seeing a number."""
    return f"pool-{run.data.fingerprint[-10:]}"


def this_user() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # containers run as users with no name
        user = "unknown"
    return f"{user}@{socket.gethostname()}"


def read_lines(source: str | Path | bytes, name: str) -> list[Line]:
    return [
        Line(f"{name}, line {line}", row["id"], _label(row["label"]), row.get(POOL_COLUMN, ""), row.get("source", ""))
        for line, row in read_cells(source, name, optional=(POOL_COLUMN, "source"))
    ]


def record_answers(run: Run, answers: str | Path | Mapping[Any, Any]) -> Receipt:
    """Record a person's answers, from a file or by id. On InputError the run is as it was."""
    if isinstance(answers, Mapping):
        lines = [Line(f"id {id}", str(id).strip(), _label(label)) for id, label in answers.items()]
        why = "answered from Python"
    else:
        lines, why = read_lines(answers, str(answers)), f"answered in {Path(answers).name}"
    rows, names, notes = match(run, lines, _answerable(run))
    corrections = _describe_corrections(run, rows, names)

    # A correction belongs to the present round, and nothing that a person says is the model's own or given.
    rows.round[run.history.find(rows.row) >= 0] = max(len(run.rounds) - 1, 0)
    rows.source[rows.source != "audit"] = "oracle"
    actions = run.record(rows, names, this_user(), why).action.tolist()
    score_audits(run)
    return Receipt(
        labelled=actions.count("label"),
        corrected=actions.count("correct"),
        skipped=actions.count("skip"),
        unchanged=len(rows) - len(actions),
        blank=sum(not line.label for line in lines),
        notes=notes + [f"changed the label of {listed(corrections, 20)}"] * bool(corrections),
    )


def has_unrecorded(run: Run, path: str | Path) -> bool:
    """Whether overwriting this file could lose an answer. One that was recorded and later corrected is not lost."""
    if not Path(path).exists():
        return False
    try:
        lines = [line for line in read_lines(path, str(path)) if line.label]
        if not lines:
            return False
        rows, names, _ = match(run, lines, _answerable(run))
    except InputError:
        return True
    history = run.history[(rows.find(run.history.row) >= 0) & (run.history.action != "fail")]
    recorded = set(zip(history.row.tolist(), history.label, strict=True))
    return not recorded.issuperset(zip(rows.row.tolist(), names, strict=True))


def match(run: Run, lines: Sequence[Line], candidates: Rows) -> tuple[Rows, list[str], list[str]]:
    """The candidates that `lines` answer, their classes ("" for a skip), and notes; or InputError, by line.

    They come in the candidates' order, so that sorting a file changes nothing.
    """
    mark = pool_mark(run)
    if foreign := next((line for line in lines if line.pool not in ("", mark)), None):
        refuse([f"{foreign.place}: this file is about another pool ({POOL_COLUMN} is {foreign.pool!r}, not {mark!r})"])
    ids = _Ids(candidates.id.tolist(), set(run.pending.id.tolist()), lines)
    answered = [line for line in lines if line.label]
    positions = [ids.position(line) for line in answered]
    refuse([position for position in positions if isinstance(position, str)])
    names, notes = resolve(run, [line.label for line in answered], lambda index: answered[index].place)
    chosen = one_each(answered, positions, names)
    order = sorted(chosen)
    return candidates[np.array(order, int)], [chosen[position] for position in order], notes


def one_each(lines: Sequence[Line], keys: Sequence[Any], names: Sequence[str]) -> dict[Any, str]:
    """The name for each key. Two lines about one row must agree."""
    first: dict[Any, int] = {}
    problems = []
    for index, key in enumerate(keys):
        if names[earlier := first.setdefault(key, index)] != names[index]:
            line, other = lines[index], lines[earlier]
            problems.append(
                f"{line.place}: two answers for id {line.id!r}: {line.label!r} here, {other.label!r} at {other.place}"
            )
    refuse(problems)
    return {key: names[index] for key, index in first.items()}


class _Ids:
    """Finds ids, also after a spreadsheet has turned 007 into 7, but never where that could hit the wrong row."""

    def __init__(self, ids: list[str], pending: set[str], lines: Sequence[Line]) -> None:
        self._positions = {id: position for position, id in enumerate(ids)}
        self._missing = pending - {line.id for line in lines}
        self._respelled = defaultdict(list)
        for id in ids:
            if (number := _as_number(id)) != id:
                self._respelled[number].append(id)

    def position(self, line: Line) -> int | str:
        """The position among the ids, or what is wrong."""
        number = _as_number(line.id)
        if line.id in self._positions:
            twins = [id for id in self._respelled.get(line.id, ()) if line.pool and id in self._missing]
            matches = [line.id, *twins]
        else:
            matches = [id for id in (number, *self._respelled.get(number, ())) if id in self._positions]
        if len(matches) == 1:
            return self._positions[matches[0]]
        if matches:
            return (
                f"{line.place}: id {line.id!r} could be {' or '.join(map(repr, matches))}, as spreadsheets drop "
                "zeros. Open the file with the id column as text."
            )
        if re.fullmatch(r"\d[.,]\d+E\+\d+", line.id):
            return f"{line.place}: unknown id {line.id!r}; a spreadsheet has rounded it. Open the id column as text."
        return f"{line.place}: unknown id {line.id!r}: this run has not asked about it"


def _label(cell: object) -> str:
    return str(cell) if cell is not None and class_name(str(cell)) else ""


def _as_number(id: str) -> str:
    """An id as a spreadsheet or a data frame may write it back: 007 and 7.0 both become 7."""
    digits = re.fullmatch(r"(\d+)(?:\.0+)?", id)
    return (digits[1].lstrip("0") or "0") if digits else id


def _answerable(run: Run) -> Rows:
    """Every row that the run has asked about or holds a label for, once each, the pending batch first."""
    others = run.labels[run.pending.find(run.labels.row) < 0]
    return Rows.of(**vars(run.pending)) + Rows.of(**vars(run.unlabelled)) + Rows.of(**vars(others))


def _describe_corrections(run: Run, rows: Rows, names: list[str]) -> list[str]:
    slots = run.labels.find(rows.row)
    return [
        f"id {id} from {old!r} to {new or 'skip'!r}"
        for id, slot, new in zip(rows.id, slots, names, strict=True)
        if slot >= 0 and (old := run.classes[run.labels.class_[slot]]) != new
    ]
