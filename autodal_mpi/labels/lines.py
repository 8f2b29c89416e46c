"""Answers as they arrive, from a file, a program or Python, before anything in them is looked up."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.labels.answer_tables import read_cells
from autodal_mpi.labels.marks import POOL_COLUMN, Mark
from autodal_mpi.labels.sheet_columns import HINTS, SheetColumns
from autodal_mpi.storage.run import Run
from autodal_mpi.storage.spellings import could_be_saved_as, is_fragile, list_items

_SOURCES = ("given", "oracle", "audit", "self", "predicted")


class Indexed(Protocol):
    """A data frame with a column `label`, or a pandas Series of labels by id."""

    def __getitem__(self, name: Any, /) -> Any: ...


Answers = str | os.PathLike[str] | Mapping[Any, Any] | Indexed


class Line(NamedTuple):
    place: str  # for messages
    id: str
    label: str  # "" if the row was left unanswered
    mark: Mark = Mark()  # its own, or else the file's
    exact_id: bool = False  # no spreadsheet can have changed it
    from_a_run: bool = False  # autodal wrote this line, in a batch or a result
    predicted: bool = False  # the model's label in an export, which nobody has changed
    guess: str = ""
    added: Mapping[str, str] = {}  # by column
    person: str = ""  # who answered, if the line says
    further: Mapping[str, str] = {}  # of a program's line


@dataclass(frozen=True)
class Sheet:
    name: str  # of the file; "" for Python
    lines: list[Line]
    exact_labels: bool  # no spreadsheet or number type can have changed them
    exported_classes: frozenset[str] = frozenset()  # an export has a column for each

    @property
    def why(self) -> str:
        return f"answered in {self.name}" if self.name else "answered from Python"


def sheet_of(answers: Answers, run: Run) -> Sheet:
    if isinstance(answers, str | os.PathLike):
        return read_sheet(Path(answers), str(answers), run)
    table: Any = answers
    if not hasattr(table, "columns"):
        if not hasattr(table, "items"):
            raise InputError("answers must be a file, a data frame, a Series or {id: label}")
        pairs = list(table.items())
        columns = {"id": [id for id, _ in pairs], "label": [label for _, label in pairs]}
    else:
        if "id" not in table.columns and hasattr(table, "index"):
            table = table.assign(id=table.index)
        if not {"id", "label"} <= set(table.columns):
            raise InputError("a data frame of answers needs the columns id and label")
        exported = [name for name in table.columns if name in HINTS or str(name).startswith("p_")]
        columns = {name: list(table[name]) for name in ("id", "label", *exported)}
    rows = (dict(zip(columns, map(cell_text, row), strict=True)) for row in zip(*columns.values(), strict=True))
    lines = _lines(((f"id {cells['id']}", cells) for cells in rows), SheetColumns(columns, run))
    lines = [
        line._replace(exact_id=line.exact_id or isinstance(id, str))
        for line, id in zip(lines, columns["id"], strict=True)
    ]
    labels = (label for label, line in zip(columns["label"], lines, strict=True) if line.label)
    return Sheet("", lines, run.numeric or all(isinstance(label, str) for label in labels))


def read_sheet(source: Path | bytes, name: str, run: Run) -> Sheet:
    """Bytes are a program's output, which has seen no spreadsheet."""
    rows, by_program = read_cells(source, name, HINTS, others=True), isinstance(source, bytes)
    first = list(islice(rows, 1))
    columns = SheetColumns(first[0][1] if first else (), run)
    exported = frozenset(columns.classes.values())
    placed = ((f"{name}, line {number}", cells) for number, cells in chain(first, rows))
    lines = [_program_line(*row, columns) for row in placed] if by_program else _lines(placed, columns)
    # One name that a spreadsheet would have changed shows that none has.
    written = {cell for line in lines for cell in (line.label, line.guess)}
    exact = (
        by_program or any(map(is_fragile, written & {*run.classes, *exported})) or any(line.mark.page for line in lines)
    )
    return Sheet(Path(name).name, lines, exact, exported)


def cell_text(value: object) -> str:
    """A Python value as a file would hold it."""
    if hasattr(value, "tolist") and not isinstance(value, np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | set):
        return cell_text(*value) if len(value) == 1 else str([cell_text(item) for item in value])
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, str):
        return value.strip()
    return "" if str(value) in ("None", "nan", "<NA>", "NaT") else str(value).removesuffix(".0")


def _lines(rows: Iterable[tuple[str, dict[str, str]]], columns: SheetColumns) -> list[Line]:
    lines = [_line(place, cells, columns) for place, cells in rows]
    shared = next((Mark(*line.mark[:3]) for line in lines if line.mark.pool), Mark())
    # A column of distinct numbers is a data frame's index.
    added = {name: [line.added.get(name, "") for line in lines] for name in (lines[0].added if lines[1:] else ())}
    index = [name for name, cells in added.items() if all(map(str.isdigit, cells)) and len({*cells}) == len(cells)]
    return [
        line._replace(
            mark=line.mark if line.mark.pool else shared,
            added={name: cell for name, cell in line.added.items() if name not in index[:1]},
        )
        for line in lines
    ]


def _program_line(place: str, cells: dict[str, str], columns: SheetColumns) -> Line:
    return _line(place, cells, columns)._replace(exact_id=True, further=columns.further(cells))


def _line(place: str, cells: dict[str, str], columns: SheetColumns) -> Line:
    mark, guess = Mark.parse(cells.get(POOL_COLUMN, "")), columns.hint(cells, "guess")
    id, exact = cells["id"], bool(mark.run) and not mark.id
    if mark.id and (id == mark.id or could_be_saved_as(mark.id, id)):
        id, exact = mark.id, True
    elif len(items := list_items(id) or []) == 1 and id[1] in "'\"":
        id, exact = items[0], True
    from_a_run = bool(mark.pool or guess) or columns.hint(cells, "source") in _SOURCES
    predicted = columns.is_prediction(cells, mark)
    return Line(
        place,
        id,
        cells["label"],
        mark,
        exact,
        from_a_run,
        predicted,
        guess,
        columns.added(cells),
        columns.hint(cells, "annotator"),
    )
