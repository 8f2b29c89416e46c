"""`--labels`: bringing labels from an older run, or from a table of ids, to a pool that has grown or been reordered."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.labels.answers import this_user
from autodal_mpi.labels.audits import score_audits
from autodal_mpi.labels.class_names import SKIP, refuse, resolve
from autodal_mpi.labels.ids import IdIndex, find_rows, index_in
from autodal_mpi.labels.lines import Line, read_sheet
from autodal_mpi.labels.positions import check_positions
from autodal_mpi.labels.recognition import Recogniser
from autodal_mpi.labels.review import one_each
from autodal_mpi.storage import hdf5, runfile
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Rows, Run
from autodal_mpi.storage.schema import Schema
from autodal_mpi.storage.spellings import folded_name
from autodal_mpi.storage.text import listed

_MOST_LISTED = 1000
_NO_MATCH = "did not match and stayed behind, as "


@dataclass
class _Found:
    """What a file says, and the pool's row for each line of it: -1 if it has none."""

    lines: list[Line]
    rows: np.ndarray
    chosen: np.ndarray
    notes: list[str]
    exact_labels: bool = True
    sure: Collection[str] = ()  # names that were classes where they come from
    outdated: set[tuple[int, str]] = field(default_factory=set)  # (row, label) that the file is known to correct


def carry_labels(run: Run, pool: Pool, path: str | Path) -> list[str]:
    """Record the labels and skips in `path` as given, and return what the user should know.

    The model's own labels stay behind. A row's answer in this run stands, unless the old run had corrected that label.
    """
    is_run = runfile.is_hdf5(path) and not hdf5.has_dataset(path, "id")
    found = _from_run(run, pool, path) if is_run else _from_table(run, pool, path)
    matched = np.flatnonzero(found.rows >= 0)
    lines = [found.lines[index] for index in matched]
    names = resolve(run, lines, exact=found.exact_labels, sure=found.sure)
    answers = {row: names[at] or "" for row, at in one_each(lines, found.rows[matched].tolist(), names).items()}

    carried, disputed = {}, []
    for (row, name), last in zip(answers.items(), run.history.find(list(answers)), strict=True):
        if last < 0 or run.history.source[last] == "self" or run.history.action[last] in ("fail", "undo"):
            carried[row] = name
        elif (current := run.history.label[last]) != name:
            if run.history.source[last] == "given" and (row, current) in found.outdated:
                carried[row] = name
            else:
                disputed.append(row)
    if carried:
        rows = np.array(list(carried))
        chosen = np.isin(rows, found.rows[found.chosen])
        given = Rows.in_pool(pool, rows, chosen=chosen, source="given")
        run.record(given, list(carried.values()), this_user(), f"carried from {Path(path).name}")
        score_audits(run)

    labels = sum(map(bool, carried.values()))
    skips = f" and {len(carried) - labels:,} skips" if len(carried) > labels else ""
    disputes = _about(pool.ids(disputed), "stayed behind, as this run already has another answer")
    return [f"carried {labels:,} labels{skips} from {path}", *found.notes, *disputes]


def _from_run(run: Run, pool: Pool, path: str | Path) -> _Found:
    old = runfile.load(path)
    if old.numeric != run.numeric:
        raise InputError(f"{path} was started with --task {old.settings.task}, so its labels do not fit this run")
    labels = old.labels[old.labels.source != "self"]
    asked = old.unlabelled + old.pending
    skipped = asked[np.isin(asked.row, old.excluded)]
    skipped = skipped[old.history.action[old.history.find(skipped.row)] == "skip"]
    known = Rows.of(**vars(labels)) + Rows.of(**vars(skipped))
    names = [*map(_as_class, old.answers_in(labels)), *[SKIP] * len(skipped)]
    lines = [Line(f"{path}, id {id}", id, name) for id, name in zip(known.id, names, strict=True)]

    same = old.data.fingerprint == run.data.fingerprint or not len(known)
    rows, notes = (known.row, []) if same else _locate(known, Schema.from_json(old.data.schema), pool, path)
    history = old.history[known.find(old.history.row) >= 0]
    outdated = set(zip(rows[known.find(history.row)].tolist(), history.label, strict=True))
    return _Found(lines, rows, known.chosen, notes, sure=set(names), outdated=outdated)


def _as_class(name: str) -> str:
    """A class called skip must not be read as a skip."""
    return f"['{name}']" if folded_name(name) == "skip" else name


def _locate(known: Rows, schema: Schema, pool: Pool, path: str | Path) -> tuple[np.ndarray, list[str]]:
    """By id where both sides have an id column, else by the rows' values, since positions may have changed."""
    recogniser = Recogniser(schema, pool)
    if schema.id and pool.schema.id:
        rows = pool.find(known.id.tolist())
        notes, changed = _about(known.id[rows < 0], _NO_MATCH + "no row has that id"), rows >= 0
        changed[rows >= 0] = ~recogniser.unchanged(known[rows >= 0], rows[rows >= 0])
        notes += _about(
            known.id[changed],
            f"{_NO_MATCH}the row with that id now has other values (an export of {path} goes by id alone)",
        )
        return np.where(changed, -1, rows), notes
    if recogniser.lost_columns:
        raise InputError(
            f"the rows of {path} cannot be found in this data: there is no id column on both sides, and the columns "
            f"{listed(recogniser.lost_columns)} are no longer learnt from in the same way. If the rows are in the same "
            f"order, export {path}, and pass its labelled rows' id and label to --labels."
        )
    rows, arbitrary = recogniser.search(known)
    return rows, [
        *_about(known.id[rows < 0], _NO_MATCH + "no row has the same values"),
        *_about(known.id[arbitrary], "each went to one of several rows with the same values"),
    ]


def _from_table(run: Run, pool: Pool, path: str | Path) -> _Found:
    sheet = read_sheet(Path(path), str(path), run)
    labelled = [line for line in sheet.lines if line.label]
    lines = [line for line in labelled if not line.predicted]
    notes = [f"{len(labelled) - len(lines):,} stayed behind, as their source is the model"] * (lines != labelled)
    if not pool.schema.id:
        check_positions(run, pool, labelled, str(path))
        notes.append(f"the data has no id column, so the ids in {path} were taken as positions, from 0")
    rows, problems = find_rows(lines, IdIndex((), ()), (), lambda some: index_in(pool, some))
    refuse([*problems.values()])
    missing = [line.id for line, row in zip(lines, rows, strict=True) if row < 0]
    notes += _about(missing, _NO_MATCH + "no row has that id")
    sure = {line.label for line in lines if line.mark.page}
    lines = [
        line._replace(label=_as_class(line.label)) if line.label in sheet.exported_classes else line for line in lines
    ]
    return _Found(lines, rows, np.zeros(len(rows), bool), notes, sheet.exact_labels, sure | sheet.exported_classes)


def _about(ids: Collection[str], what: str) -> list[str]:
    return [f"{len(ids):,} {what}: id {listed(ids, _MOST_LISTED)}"] if len(ids) else []
