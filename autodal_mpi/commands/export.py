"""A run's results as files or tables. Nothing here changes the run file, so it is safe while a job is running."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from autodal_mpi.campaign.loop import doubts_of
from autodal_mpi.commands.export_rows import label_rows
from autodal_mpi.commands.overwriting import writing_result
from autodal_mpi.commands.results import check_result, is_up_to_date, load_run, model_of, refitted
from autodal_mpi.commands.source import find_pool
from autodal_mpi.commands.tables import deliver, deliver_whole, named
from autodal_mpi.errors import InputError
from autodal_mpi.job import Job
from autodal_mpi.labels.annotators import disputes
from autodal_mpi.labels.files import RunFiles
from autodal_mpi.labels.queries_file import answer_sheet
from autodal_mpi.report.summary import doubted
from autodal_mpi.report.wording import member_options
from autodal_mpi.storage import runfile
from autodal_mpi.storage.csv_writing import Cells
from autodal_mpi.storage.model_file import write_model
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Run
from autodal_mpi.storage.table_writing import NamedColumns


def export(job: Job, what: str, output: Path | None, moved: list[Any]) -> NamedColumns:
    with runfile.Reader(job.files.run) as stored:
        run = stored.load()
        check_result(job, run, output, moved)
        if what in ("labels", "ranked"):
            table = partial(label_rows, job, run, stored, moved, what == "ranked")
            return deliver(job.progress, table, output, lambda: run.data.rows)
    if what == "doubts":
        return deliver_whole(job.progress, _doubts(job, run, find_pool(job, run, moved)), output)
    if what == "disputes":
        sheet = answer_sheet(run, find_pool(job, run, moved), *disputes(run))
        return deliver_whole(job.progress, named(sheet), output)
    if what == "search":
        return deliver_whole(job.progress, _search(run), output)
    if what not in ("model", "optuna") or output is None:
        raise InputError(
            "export writes labels, ranked, doubts, disputes or search as a table, and model or optuna to a file"
        )
    if what == "model":
        _write_model(job, run, output, moved)
    else:
        _write_study(job, run, output)
    return {}


def report(job: Job, output: Path) -> None:
    from autodal_mpi.report.page import report_page

    run = load_run(job.files.run)
    check_result(job, run, output, [])
    with writing_result(output) as temporary:
        temporary.write_text(report_page(job.files.run, run), encoding="utf-8")
    job.say(f"wrote {output}")


def _doubts(job: Job, run: Run, pool: Pool) -> NamedColumns:
    """Labels that may be wrong, the likeliest first, as a file for `answer`."""
    if len(run.labels) and not is_up_to_date(run):
        run.doubts = doubts_of(run, refitted(job, run, pool, everywhere=True))
    doubts = doubted(run)
    rows = run.labels[run.labels.find([each["row"] for each in doubts])]
    hints: dict[str, Cells] = {
        "recorded": run.answers_in(rows),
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
