"""A run's results as files or tables. Nothing here changes the run file, so it is safe while a job is running."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from autodal_mpi.campaign.loop import doubts_of
from autodal_mpi.campaign.model import Model
from autodal_mpi.commands.advancing import unrecorded_answers
from autodal_mpi.commands.overwriting import check_output, writing_result
from autodal_mpi.commands.source import data_files, find_pool
from autodal_mpi.commands.tables import deliver, named, prediction_table
from autodal_mpi.errors import InputError
from autodal_mpi.job import Job
from autodal_mpi.labels.marks import POOL_COLUMN, export_marks
from autodal_mpi.labels.queries_file import answer_sheet
from autodal_mpi.report.summary import doubted, warnings_about
from autodal_mpi.storage import runfile
from autodal_mpi.storage.csv_writing import Cells
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Run
from autodal_mpi.storage.schema import Schema
from autodal_mpi.storage.table_writing import NamedColumns


def export(job: Job, what: str, output: Path | None, moved: list[Any]) -> NamedColumns:
    with runfile.Reader(job.files.run) as stored:
        run = stored.load()
        check_result(job, run, output, moved)
        if what == "labels":
            return deliver(job, _labels(job, run, stored, moved), output, lambda: run.data.rows)
    if what == "doubts":
        doubts = _doubts(job, run, find_pool(job, run, moved))
        return deliver(job, [doubts], output, lambda: len(doubts["id"]))
    if what == "search":
        return deliver(job, [_search(run)], output, lambda: len(run.search))
    if what != "optuna" or output is None:
        raise InputError("export writes labels, doubts or search as a table, and optuna to a file")
    _write_study(job, run, output)
    return {}


def report(job: Job, output: Path) -> None:
    from autodal_mpi.report.page import report_page

    check_result(job, runfile.load(job.files.run), output, [])
    with writing_result(output) as temporary:
        temporary.write_text(report_page(job.files.run), encoding="utf-8")
    job.say(f"wrote {output}")


def check_result(job: Job, run: Run, output: Path | None, inputs: list[Any]) -> None:
    if output is not None:
        check_output(output, [job.files.run, *data_files(job.files, run), *inputs])


def need_labels(job: Job, run: Run) -> None:
    if not len(run.labels):
        raise InputError(f"{job.files.run} has no labels yet, so there is nothing to predict from")
    job.say(*warnings_about(run), *unrecorded_answers(job, run))


def _is_up_to_date(run: Run) -> bool:
    """Whether the run file holds predictions and doubts that have learnt from every answer."""
    return run.predicted is not None and run.predicted.events == len(run.history)


def _refitted(job: Job, run: Run, pool: Pool) -> Model:
    model = Model(job, run, pool)
    model.restore(everywhere=True)
    return model


def _labels(job: Job, run: Run, stored: runfile.Reader, moved: list[Any]) -> Iterator[NamedColumns]:
    need_labels(job, run)
    if _is_up_to_date(run):
        # Without ids or kept columns, the run file has all that is needed.
        schema = Schema.from_json(run.data.schema)
        pool, blocks = find_pool(job, run, moved) if schema.id or schema.kept else None, stored.predictions()
    else:
        pool = find_pool(job, run, moved)
        blocks = _refitted(job, run, pool).learner.predictions()
    labels, start = run.labels[np.argsort(run.labels.row)], 0
    for block in blocks:
        rows = np.arange(start, start + len(block.classes))
        known = labels[slice(*np.searchsorted(labels.row, [start, start + len(rows)]))]
        sources = np.full(len(rows), "predicted", object)
        sources[known.row - start] = known.source
        ids = pool.ids(rows) if pool else list(map(str, rows.tolist()))
        kept = pool.kept(rows) if pool else {}
        kept.pop(POOL_COLUMN, None)  # the data may itself have been made from an export
        yield prediction_table(run.classes, ids, block, sources, kept | {POOL_COLUMN: export_marks(run, rows, ids)})
        start += len(rows)


def _doubts(job: Job, run: Run, pool: Pool) -> NamedColumns:
    """Labels that the model thinks more likely wrong than right, the likeliest first, as a file for `answer`."""
    if len(run.labels) and not _is_up_to_date(run):
        run.doubts = doubts_of(run, _refitted(job, run, pool))
    doubts = doubted(run)
    rows = run.labels[run.labels.find([each["row"] for each in doubts])]
    hints: dict[str, Cells] = {
        "recorded": run.names(rows.class_),
        "suggested": [each["suggested"] for each in doubts],
        "doubt": np.array([each["doubt"] for each in doubts]),
    }
    return named(answer_sheet(run, pool, rows, hints))


def _search(run: Run) -> NamedColumns:
    first = [(name, run.search[name]) for name in ("round", "loss")]
    params = [(f"params/{name}", values) for name, values in run.search.group("params").items()]
    return named([*first, *_terms(run).items(), *params])


def _terms(run: Run) -> NamedColumns:
    columns = sorted(run.search.columns.items())
    return {name: values for name, values in columns if name not in ("round", "loss") and "params/" not in name}


def _write_study(job: Job, run: Run, output: Path) -> None:
    from autodal_mpi.search.study import write_study

    search = run.search
    with writing_result(output) as temporary:
        write_study(temporary, job.files.run.stem, search["round"], search["loss"], search.group("params"), _terms(run))
    job.say(f"wrote {len(search):,} trials to {output}. See them with: optuna-dashboard sqlite:///{output}")
