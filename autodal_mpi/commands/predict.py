"""Labelling rows that were not in the pool, with the model of a run file or of a model file."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from autodal_mpi.commands.overwriting import check_output
from autodal_mpi.commands.results import model_of
from autodal_mpi.commands.source import data_files
from autodal_mpi.commands.tables import Prepare, deliver, prediction_table, spans
from autodal_mpi.errors import InputError
from autodal_mpi.job import Job
from autodal_mpi.parallel.sharing import team_map
from autodal_mpi.parallel.team import Team
from autodal_mpi.progress import Progress
from autodal_mpi.report.summary import class_warnings
from autodal_mpi.storage import runfile
from autodal_mpi.storage.inputs import Inputs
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

    @property
    def warnings(self) -> list[str]:
        return class_warnings(self.saved.labelled_classes)

    def rows(self, sources: list[Any], reading: DataOptions, labelled: bool = False) -> Iterator["NewRows"]:
        from autodal_mpi.ingest.new_rows import encode_rows

        return encode_rows(sources, self.saved.schema, reading, labelled=labelled)

    def write(
        self, team: Team, progress: Progress, sources: list[Any], reading: DataOptions, output: Path | None
    ) -> NamedColumns:
        """Predict the rows of `sources` into `output`, or else return the table."""
        if output is not None:
            check_output(output, [*self.origins, *sources])

        def pieces() -> Iterator[tuple[list[str], Inputs, dict[str, list[str]]]]:
            for new in self.rows(sources, reading):
                for note in new.notes:
                    progress.line(note)
                for span in spans(len(new.ids), len(self.saved.classes) + len(new.kept)):
                    yield new.ids[span], new.inputs[span], {name: cells[span] for name, cells in new.kept.items()}

        def table(prepare: Prepare) -> Iterator[Any]:
            return team_map(team, partial(_predicted_rows, self.fitted, self.saved.classes, prepare), pieces())

        return deliver(progress, table, output, lambda: sum(len(new.ids) for new in self.rows(sources, reading)))


def _predicted_rows(model: "FittedModel", classes: list[str], prepare: Prepare, piece: tuple[Any, ...]) -> Any:
    ids, inputs, kept = piece
    return prepare(prediction_table(classes, ids, model.predict(inputs), np.full(len(ids), "predicted", object), kept))


def predict(job: Job, sources: list[Any], reading: DataOptions, output: Path | None, moved: list[Any]) -> NamedColumns:
    return open_model(job, moved).write(job.team, job.progress, sources, reading, output)


def open_model(job: Job, moved: list[Any]) -> OpenModel:
    from autodal_mpi.model.fitted import model_from_arrays

    path, origins = job.files.run, [job.files.run.absolute(), *moved]
    if is_model_file(path):
        saved = read_model(path)
        job.say(*class_warnings(saved.labelled_classes))
    else:
        run = runfile.load(path)
        saved = model_of(job, run, moved)
        origins += data_files(job.files, run)
    members = job.plugins.own_members(saved.settings)
    try:
        fitted = model_from_arrays(saved.arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} holds a model that this autodal does not know. Is it newer? {error!r}") from error
    # More classes may have been declared since the fit.
    return OpenModel(saved, dataclasses.replace(fitted.with_members(members), class_count=len(saved.classes)), origins)
