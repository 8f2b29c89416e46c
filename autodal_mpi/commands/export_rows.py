"""The table of every row's label. Rank 0 alone reads the run file, which a job may replace; all ranks make text."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from autodal_mpi.commands.results import is_up_to_date, need_labels, refitted
from autodal_mpi.commands.source import find_pool
from autodal_mpi.commands.tables import Prepare, prediction_table, spans
from autodal_mpi.errors import InputError
from autodal_mpi.job import Job
from autodal_mpi.labels.marks import POOL_COLUMN, Mark, export_marks, value_checksums
from autodal_mpi.parallel.sharing import team_map
from autodal_mpi.report.recall import sought_class
from autodal_mpi.storage import runfile
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Estimates, Predictions, Run
from autodal_mpi.storage.schema import Schema

RowResults = Predictions | Estimates


class _StoredRows(NamedTuple):
    """Some rows, with all that the run file says of them."""

    rows: np.ndarray
    results: RowResults
    labelled: np.ndarray  # their places among these rows
    sources: np.ndarray
    checksums: dict[int, str]  # by place
    outputs: dict[str, list[str]]


def label_rows(
    job: Job, run: Run, stored: runfile.Reader, moved: list[Any], ranked: bool, prepare: Prepare
) -> Iterator[Any]:
    need_labels(job, run)
    if ranked and not run.numeric and sought_class(run) < 0:
        raise InputError("--ranked needs numbers, or a run that was started with --find CLASS and has found such a row")
    schema = Schema.from_json(run.data.schema)
    if is_up_to_date(run):
        # Without ids or kept columns, the run file has all that is needed.
        pool, blocks = find_pool(job, run, moved) if schema.id or schema.kept else None, stored.blocks()
    else:
        pool = find_pool(job, run, moved)
        blocks = refitted(job, run, pool, everywhere=True).learner.predictions()
    pieces = (_best_first if ranked else _in_order)(run, blocks, len(run.classes) + len(schema.kept) + 1)
    return team_map(job.team, partial(_table, run.classes, Mark.of(run), pool, prepare), _stored_rows(run, pieces))


def _in_order(_: Run, blocks: Iterable[RowResults], width: int) -> Iterator[tuple[np.ndarray, RowResults]]:
    start = 0
    for block in blocks:
        for span in spans(len(block), width):
            yield np.arange(start + span.start, start + span.stop), _part(block, span)
        start += len(block)


def _best_first(run: Run, blocks: Iterable[RowResults], width: int) -> Iterator[tuple[np.ndarray, RowResults]]:
    """This holds all rows' numbers at once, though not their text."""
    parts: list[Any] = list(blocks)
    names = [name for name, column in vars(parts[0]).items() if column is not None]
    whole = replace(parts[0], **{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})
    del parts
    if isinstance(whole, Predictions):
        order = np.argsort(-whole.probability[:, sought_class(run)], kind="stable")
    else:
        order = np.argsort(whole.value if run.settings.goal == "minimise" else -whole.value, kind="stable")
    return ((order[span], _part(whole, order[span])) for span in spans(len(order), width))


def _part(block: RowResults, which: slice | np.ndarray) -> RowResults:
    return replace(block, **{name: column[which] for name, column in vars(block).items() if column is not None})


def _stored_rows(run: Run, pieces: Iterable[tuple[np.ndarray, RowResults]]) -> Iterator[_StoredRows]:
    order = np.argsort(run.labels.row)
    labelled_rows = run.labels.row[order]
    for rows, results in pieces:
        slots = np.searchsorted(labelled_rows, rows).clip(max=len(order) - 1)
        places = np.flatnonzero(labelled_rows[slots] == rows)
        known = run.labels[order[slots[places]]]
        by_row = value_checksums(run, known)
        checksums = {place: by_row[rows[place]] for place in places.tolist() if by_row}
        yield _StoredRows(rows, results, places, known.source, checksums, run.outputs_at(rows))


def _table(classes: list[str], mark: Mark, pool: Pool | None, prepare: Prepare, stored: _StoredRows) -> Any:
    rows, results = stored.rows, stored.results
    sources = np.full(len(rows), "predicted", object)
    sources[stored.labelled] = stored.sources
    ids = pool.ids(rows) if pool else list(map(str, rows.tolist()))
    kept = pool.kept(rows) if pool else {}
    kept.pop(POOL_COLUMN, None)  # the data may itself have been made from an export
    marks = export_marks(mark, ids, stored.checksums, results.value if isinstance(results, Estimates) else None)
    return prepare(prediction_table(classes, ids, results, sources, stored.outputs, kept, {POOL_COLUMN: marks}))
