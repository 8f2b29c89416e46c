"""Signs that a file of answers belongs to another run, or that its labels stand in the wrong column."""

from collections.abc import Sequence

from autodal_mpi.labels.class_names import SKIP
from autodal_mpi.labels.lines import Line
from autodal_mpi.labels.marks import POOL_COLUMN, Mark
from autodal_mpi.labels.numbers import shown_guesses
from autodal_mpi.storage.run import Run
from autodal_mpi.storage.spellings import could_be_saved_as, folded_name, is_missing, is_rounding, number_of

_FEW_ROWS = 20
_CARRY = "Record it in its own run; `autodal run DATA -o RUN.h5 --labels FILE` carries labels from one to another."


def foreign_marks(run: Run, lines: Sequence[Line]) -> list[str]:
    own = Mark.of(run)
    for line in lines:
        if line.mark.pool not in ("", own.pool):
            return [f"{line.place}: this file is about another pool, as its column {POOL_COLUMN} shows. {_CARRY}"]
        if line.mark.run not in ("", own.run):
            return [f"{line.place}: this file is from another run on the same data. {_CARRY}"]
    return []


def foreign_rows(run: Run, unasked: Sequence[Line], names: Sequence[str | None]) -> list[str]:
    """Judge a file by its lines about rows that were never asked about, and by the classes of all its lines."""
    if len(unasked) > _FEW_ROWS and len(names) - names.count(None) >= run.data.rows:
        return [f"{unasked[0].place}: this file labels every row, as predictions do. True labels go in by --labels."]
    unmarked = [line for line in unasked if not line.mark.run]
    if line := next((line for line in unmarked if line.from_a_run), None):
        return [
            f"{line.place}: unknown id {line.id!r}: this file seems to come from a run that asked about it. {_CARRY}"
        ]
    classes = set(filter(None, names))
    if unmarked and min(len(classes), len(run.classes)) > 1 and classes.isdisjoint(run.classes):
        return [
            f"{unmarked[0].place}: the run has not asked about id {unmarked[0].id!r}, and has none of this file's "
            "classes. If it is the right file, add them with --classes."
        ]
    return []


def misplaced_labels(run: Run, lines: Sequence[Line], rows: Sequence[int]) -> list[str]:
    """Labels typed over `guess`, or into another column. Whether the other guesses were approved is anyone's guess."""
    asked = run.unlabelled + run.pending
    asked = asked[(asked.source == "oracle") & (run.history.find(asked.row) < 0)]
    guesses = dict(zip(asked.row.tolist(), shown_guesses(run, asked), strict=True))
    labels, none_filled = {*map(folded_name, run.classes), "skip", SKIP}, not any(line.label for line in lines)

    def is_label(cell: str) -> bool:
        return folded_name(cell) in labels or (run.numeric and number_of(cell) is not None)

    problems = []
    for line, row in zip(lines, rows, strict=True):
        typed = {
            name: cell
            for name, cell in line.added.items()
            if line.from_a_run and not line.label and (none_filled or is_label(cell))
        }
        meant = (guesses.get(row, line.guess), line.label)
        if not is_missing(line.guess) and not any(_is_same(run, each, line.guess) for each in meant):
            typed["guess"] = line.guess
        problems += [
            f"{line.place}: {cell!r} is written in the column {name!r}, but only the column label is read. "
            "Move it there, or remove it."
            for name, cell in typed.items()
        ]
    return problems


def _is_same(run: Run, written: str, saved: str) -> bool:
    if run.numeric:
        return written == saved or is_rounding(saved, written, digits=3)
    return folded_name(written) == folded_name(saved) or could_be_saved_as(written, saved)
