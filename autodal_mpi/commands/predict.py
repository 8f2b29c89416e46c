"""Labelling rows that were not in the pool."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from autodal_mpi.campaign.model import Model
from autodal_mpi.commands.export import check_result, need_labels
from autodal_mpi.commands.source import find_pool
from autodal_mpi.commands.tables import deliver, prediction_table
from autodal_mpi.job import Job
from autodal_mpi.report.summary import warnings_about
from autodal_mpi.storage import runfile
from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.run import Predictions
from autodal_mpi.storage.schema import Schema
from autodal_mpi.storage.table_writing import NamedColumns


@dataclass(frozen=True)
class Predictor:
    classes: list[str]
    schema: Schema
    warnings: list[str]
    predict: Callable[[Inputs], Predictions]


def predictor_of(job: Job, moved: list[Any], output: Path | None, sources: list[Any]) -> Predictor:
    run = runfile.load(job.files.run)
    check_result(job, run, output, [*sources, *moved])
    need_labels(job, run)

    @cache  # on first use, so that a file that does not fit is refused before any fitting
    def model() -> Model:
        model = Model(job, run, find_pool(job, run, moved))
        model.restore(everywhere=False)  # new rows are joined to the first shard alone
        return model

    schema = Schema.from_json(run.data.schema)
    return Predictor(run.classes, schema, warnings_about(run), lambda inputs: model().learner.predict(inputs.dense))


def predict(job: Job, sources: list[Any], reading: DataOptions, output: Path | None, moved: list[Any]) -> NamedColumns:
    from autodal_mpi.ingest.new_rows import encode_rows

    model = predictor_of(job, moved, output, sources)

    def tables() -> Iterator[NamedColumns]:
        for new in encode_rows(sources, model.schema, reading):
            job.say(*new.notes)
            by_model = np.full(len(new.ids), "predicted", object)
            yield prediction_table(model.classes, new.ids, model.predict(new.inputs), by_model, new.kept)

    def count_rows() -> int:
        return sum(len(new.ids) for new in encode_rows(sources, model.schema, reading))

    return deliver(job, tables(), output, count_rows)
