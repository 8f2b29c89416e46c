"""`--labels`: bringing labels from an older run, or from a table of ids, to a pool that has grown or been reordered."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.labels.answers import Line, one_each, pool_mark, read_lines, this_user
from autodal_mpi.labels.audits import score_audits
from autodal_mpi.labels.class_names import SKIP, resolve
from autodal_mpi.labels.recognition import Recogniser
from autodal_mpi.storage import runfile
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Rows, Run
from autodal_mpi.storage.schema import Schema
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
    outdated: set[tuple[int, str]] = field(default_factory=set)  # (row, label) that the file is known to correct


def carry_labels(run: Run, pool: Pool, path: str | Path) -> list[str]:
    """Record the labels and skips in `path` as given, and return what the user should know.

    The model's own labels stay behind. A row's answer in this run stands, unless the old run had corrected that label.
    """
    found = _from_run(run, pool, path) if runfile.is_hdf5(path) else _from_table(run, pool, path)
    matched = np.flatnonzero(found.rows >= 0)
    lines = [found.lines[index] for index in matched]
    names, notes = resolve(run, [line.label for line in lines], lambda index: lines[index].place)
    answers = one_each(lines, found.rows[matched].tolist(), names)

    carried, disputed = {}, []
    for (row, name), last in zip(answers.items(), run.history.find(list(answers)), strict=True):
        if last < 0 or run.history.source[last] == "self" or run.history.action[last] == "fail":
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
    return [f"carried {labels:,} labels{skips} from {path}", *found.notes, *disputes, *notes]


def _from_run(run: Run, pool: Pool, path: str | Path) -> _Found:
    old = runfile.load(path)
    labels = old.labels[old.labels.source != "self"]
    asked = old.unlabelled + old.pending
    skipped = asked[np.isin(asked.row, old.excluded)]
    skipped = skipped[old.history.action[old.history.find(skipped.row)] == "skip"]
    known = Rows.of(**vars(labels)) + Rows.of(**vars(skipped))
    names = [*old.names(labels.class_), *[SKIP] * len(skipped)]
    lines = [Line(f"{path}, id {id}", id, name) for id, name in zip(known.id, names, strict=True)]

    same = old.data.fingerprint == run.data.fingerprint or not len(known)
    rows, notes = (known.row, []) if same else _locate(known, Schema.from_json(old.data.schema), pool, path)
    history = old.history[known.find(old.history.row) >= 0]
    outdated = set(zip(rows[known.find(history.row)].tolist(), history.label, strict=True))
    return _Found(lines, rows, known.chosen, notes, outdated)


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
            f"order, export {path} and pass that CSV to --labels."
        )
    rows, arbitrary = recogniser.search(known)
    return rows, [
        *_about(known.id[rows < 0], _NO_MATCH + "no row has the same values"),
        *_about(known.id[arbitrary], "each went to one of several rows with the same values"),
    ]


def _from_table(run: Run, pool: Pool, path: str | Path) -> _Found:
    labelled = [line for line in read_lines(path, str(path)) if line.label]
    lines = [line for line in labelled if line.source not in ("predicted", "self")]
    notes = [f"{len(labelled) - len(lines):,} stayed behind, as their source is the model"] * (lines != labelled)
    if not pool.schema.id:
        if foreign := next((line for line in lines if line.pool not in ("", pool_mark(run))), None):
            raise InputError(
                f"{foreign.place}: this file is about another pool, and its ids are positions in that one. "
                "Record it in its own run with `autodal answer`, then pass that run file to --labels."
            )
        notes.append(f"the data has no id column, so the ids in {path} were taken as positions, from 0")
    rows = pool.find([line.id for line in lines])
    missing = [line.id for line, row in zip(lines, rows, strict=True) if row < 0]
    return _Found(lines, rows, np.zeros(len(rows), bool), notes + _about(missing, _NO_MATCH + "no row has that id"))


def _about(ids: Collection[str], what: str) -> list[str]:
    return [f"{len(ids):,} {what}: id {listed(ids, _MOST_LISTED)}"] if len(ids) else []
