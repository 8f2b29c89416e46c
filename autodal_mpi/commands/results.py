"""What the commands that only read a run share. Their results have always learnt from every recorded answer."""

import dataclasses
from pathlib import Path
from typing import Any

from autodal_mpi.campaign.fitting import Fitter
from autodal_mpi.commands.advancing import unrecorded_answers
from autodal_mpi.commands.overwriting import check_output
from autodal_mpi.commands.source import data_files, find_pool
from autodal_mpi.errors import InputError
from autodal_mpi.job import Job
from autodal_mpi.labels.audits import score_audits
from autodal_mpi.report.summary import warnings_about
from autodal_mpi.settings import Settings
from autodal_mpi.storage import runfile
from autodal_mpi.storage.model_file import SavedModel
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Run


def load_run(path: Path) -> Run:
    """With its audits scored on the answers in the journal too."""
    run = runfile.load(path)
    if run.journalled:
        score_audits(run)
    return run


def check_result(job: Job, run: Run, output: Path | None, inputs: list[Any]) -> None:
    if output is not None:
        check_output(output, [job.files.run, *data_files(job.files, run), *inputs])


def need_labels(job: Job, run: Run) -> None:
    if not len(run.labels):
        raise InputError(f"{job.files.run} has no labels yet, so there is nothing to predict from")
    job.say(*warnings_about(run), *unrecorded_answers(job, run))


def is_up_to_date(run: Run) -> bool:
    """Whether the results in the run file have learnt from every answer."""
    return run.predicted is not None and run.predicted.events == len(run.history)


def refitted(job: Job, run: Run, pool: Pool, everywhere: bool) -> Fitter:
    """Fit the present labels in memory. That needs no strategy and no search, so not a user's own either."""
    run.drop_unused_classes()
    settings = dataclasses.replace(run.settings, query=None, search=Settings.search)
    fitter = Fitter(job, dataclasses.replace(run, settings=settings), pool)
    fitter.restore(everywhere)
    return fitter


def model_of(job: Job, run: Run, moved: list[Any]) -> SavedModel:
    need_labels(job, run)
    if not (run.model and is_up_to_date(run)):
        run.model = refitted(job, run, find_pool(job, run, moved), everywhere=False).arrays()
    return SavedModel.of(run, warnings_about(run))
