"""Labelling rows that were not in the pool, with the model of a run file or of a model file."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from autodal_mpi.campaign.grouped import ready_for
from autodal_mpi.commands.overwriting import check_output
from autodal_mpi.commands.results import model_of
from autodal_mpi.commands.source import data_files
from autodal_mpi.commands.tables import Prepare, block_rows, deliver, prediction_table
from autodal_mpi.errors import InputError
from autodal_mpi.job import Job
from autodal_mpi.parallel.team import Team
from autodal_mpi.progress import Progress
from autodal_mpi.storage import runfile
from autodal_mpi.storage.model_file import SavedModel, is_model_file, read_model
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.table_writing import NamedColumns

if TYPE_CHECKING:
    from autodal_mpi.ingest.new_rows import NewRows
    from autodal_mpi.model.fitted import FittedModel


@dataclass(frozen=True)
class OpenModel:
    saved: SavedModel
    fitted: "FittedModel"
    origins: list[Any]  # the files behind it, which no output may replace

    def rows(self, sources: list[Any], reading: DataOptions, labelled: bool = False) -> Iterator["NewRows"]:
        from autodal_mpi.ingest.new_rows import encode_rows

        return encode_rows(sources, self.saved.schema, reading, labelled=labelled)

    def fitted_for(self, sources: list[Any], reading: DataOptions) -> tuple["FittedModel", list[str]]:
        return ready_for(self.fitted, self.saved.schema, self.rows(sources, reading))

    def write(
        self, team: Team, progress: Progress, sources: list[Any], reading: DataOptions, output: Path | None
    ) -> NamedColumns:
        """Predict the rows of `sources` into `output`, or else return the table."""
        if output is not None:
            check_output(output, [*self.origins, *sources])

        def table(prepare: Prepare) -> Iterator[Any]:
            from autodal_mpi.ingest.new_rows import map_new_rows

            schema, classes = self.saved.schema, self.saved.classes
            width = len(classes) + len(schema.kept) + len(reading.keep) + 1
            fitted, warnings = self.fitted_for(sources, reading)
            for warning in warnings:
                progress.line(warning)
            predicted = partial(_predicted_rows, fitted, classes, prepare)
            for notes, rows in map_new_rows(team, sources, schema, reading, predicted, block_rows(width), width):
                for note in notes:
                    progress.line(note)
                yield rows

        return deliver(progress, table, output, lambda: sum(len(new.ids) for new in self.rows(sources, reading)))


def _predicted_rows(
    model: "FittedModel", classes: list[str], prepare: Prepare, new: "NewRows"
) -> tuple[list[str], Any]:
    sources = np.full(len(new.ids), "predicted", object)
    return new.notes, prepare(prediction_table(classes, new.ids, model.predict(new.inputs), sources, new.kept))


def predict(job: Job, sources: list[Any], reading: DataOptions, output: Path | None, moved: list[Any]) -> NamedColumns:
    return open_model(job, moved).write(job.team, job.progress, sources, reading, output)


def open_model(job: Job, moved: list[Any]) -> OpenModel:
    from autodal_mpi.model.fitted import model_from_arrays

    path, origins = job.files.run, [job.files.run.absolute(), *moved]
    if is_model_file(path):
        saved = read_model(path)
        job.say(*saved.warnings)
    else:
        run = runfile.load(path)
        saved = model_of(job, run, moved)
        origins += data_files(job.files, run)
    members = job.plugins.own_members(saved.settings)
    try:
        fitted = model_from_arrays(saved.arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} holds a model that this autodal does not know. Is it newer? {error!r}") from error
    if not saved.numeric:  # more classes may have been declared since the fit
        fitted = dataclasses.replace(fitted, class_count=len(saved.classes))
    return OpenModel(saved, fitted.with_members(members), origins)
