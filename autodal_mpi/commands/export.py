"""A run's results as files or tables. Nothing here changes the run file, so it is safe while a job is running."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from autodal_mpi.campaign.loop import doubts_of
from autodal_mpi.commands.overwriting import writing_result
from autodal_mpi.commands.results import check_result, is_up_to_date, model_of, need_labels, refitted
from autodal_mpi.commands.source import find_pool
from autodal_mpi.commands.tables import Prepare, deliver, deliver_whole, named, prediction_table, spans
from autodal_mpi.errors import InputError
from autodal_mpi.job import Job
from autodal_mpi.labels.files import RunFiles
from autodal_mpi.labels.marks import POOL_COLUMN, Mark, export_marks, value_checksums
from autodal_mpi.labels.queries_file import answer_sheet
from autodal_mpi.parallel.sharing import team_map
from autodal_mpi.report.summary import doubted
from autodal_mpi.report.wording import member_options
from autodal_mpi.storage import runfile
from autodal_mpi.storage.csv_writing import Cells
from autodal_mpi.storage.model_file import write_model
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Predictions, Run
from autodal_mpi.storage.schema import Schema
from autodal_mpi.storage.table_writing import NamedColumns


def export(job: Job, what: str, output: Path | None, moved: list[Any]) -> NamedColumns:
    with runfile.Reader(job.files.run) as stored:
        run = stored.load()
        check_result(job, run, output, moved)
        if what == "labels":
            return deliver(job.progress, partial(_labels, job, run, stored, moved), output, lambda: run.data.rows)
    if what == "doubts":
        return deliver_whole(job.progress, _doubts(job, run, find_pool(job, run, moved)), output)
    if what == "search":
        return deliver_whole(job.progress, _search(run), output)
    if what not in ("model", "optuna") or output is None:
        raise InputError("export writes labels, doubts or search as a table, and model or optuna to a file")
    if what == "model":
        _write_model(job, run, output, moved)
    else:
        _write_study(job, run, output)
    return {}


def report(job: Job, output: Path) -> None:
    from autodal_mpi.report.page import report_page

    check_result(job, runfile.load(job.files.run), output, [])
    with writing_result(output) as temporary:
        temporary.write_text(report_page(job.files.run), encoding="utf-8")
    job.say(f"wrote {output}")


class _StoredRows(NamedTuple):
    """Consecutive rows, with all that the run file says of them."""

    start: int
    predictions: Predictions
    labelled: np.ndarray  # their places among these rows
    sources: np.ndarray
    checksums: dict[int, str]


def _labels(job: Job, run: Run, stored: runfile.Reader, moved: list[Any], prepare: Prepare) -> Iterator[Any]:
    """Rank 0 alone reads the run file, which a running job may replace, and all ranks make text of it."""
    need_labels(job, run)
    schema = Schema.from_json(run.data.schema)
    if is_up_to_date(run):
        # Without ids or kept columns, the run file has all that is needed.
        pool, blocks = find_pool(job, run, moved) if schema.id or schema.kept else None, stored.predictions()
    else:
        pool = find_pool(job, run, moved)
        blocks = refitted(job, run, pool, everywhere=True).learner.predictions()
    tabulate = partial(_label_rows, run.classes, Mark.of(run), pool, prepare)
    return team_map(job.team, tabulate, _stored_rows(run, blocks, len(run.classes) + len(schema.kept) + 1))


def _stored_rows(run: Run, blocks: Iterable[Predictions], width: int) -> Iterator[_StoredRows]:
    labels, start = run.labels[np.argsort(run.labels.row)], 0
    for block in blocks:
        for span in spans(len(block), width):
            part = replace(block, **{name: each[span] for name, each in vars(block).items() if each is not None})
            known = labels[slice(*np.searchsorted(labels.row, [start, start + len(part)]))]
            yield _StoredRows(start, part, known.row - start, known.source, value_checksums(run, known, start))
            start += len(part)


def _label_rows(classes: list[str], mark: Mark, pool: Pool | None, prepare: Prepare, stored: _StoredRows) -> Any:
    rows = np.arange(stored.start, stored.start + len(stored.predictions))
    sources = np.full(len(rows), "predicted", object)
    sources[stored.labelled] = stored.sources
    ids = pool.ids(rows) if pool else list(map(str, rows.tolist()))
    kept = pool.kept(rows) if pool else {}
    kept.pop(POOL_COLUMN, None)  # the data may itself have been made from an export
    marks = export_marks(mark, ids, stored.checksums)
    return prepare(prediction_table(classes, ids, stored.predictions, sources, kept | {POOL_COLUMN: marks}))


def _doubts(job: Job, run: Run, pool: Pool) -> NamedColumns:
    """Labels that the model thinks more likely wrong than right, the likeliest first, as a file for `answer`."""
    if len(run.labels) and not is_up_to_date(run):
        run.doubts = doubts_of(run, refitted(job, run, pool, everywhere=True))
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


def _write_model(job: Job, run: Run, output: Path, moved: list[Any]) -> None:
    model = model_of(job, run, moved)
    with writing_result(output) as temporary:
        write_model(temporary, model)
    command = RunFiles(output).command("predict", "NEW", "-o", "labels.csv", *member_options(vars(run.settings)))
    job.say(f"wrote the model to {output}. Label new rows with: {command}")


def _write_study(job: Job, run: Run, output: Path) -> None:
    from autodal_mpi.search.study import write_study

    search = run.search
    with writing_result(output) as temporary:
        write_study(temporary, job.files.run.stem, search["round"], search["loss"], search.group("params"), _terms(run))
    job.say(f"wrote {len(search):,} trials to {output}. See them with: optuna-dashboard sqlite:///{output}")
