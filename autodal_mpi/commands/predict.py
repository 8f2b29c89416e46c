"""Labelling rows that were not in the pool."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from autodal_mpi.campaign.model import Model
from autodal_mpi.commands.export import check_result, need_labels
from autodal_mpi.commands.source import find_pool
from autodal_mpi.commands.tables import deliver, prediction_table
from autodal_mpi.job import Job
from autodal_mpi.storage import runfile
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.schema import Schema
from autodal_mpi.storage.table_writing import NamedColumns


def predict(job: Job, sources: list[Any], reading: DataOptions, output: Path | None, moved: list[Any]) -> NamedColumns:
    from autodal_mpi.ingest.new_rows import encode_rows

    run = runfile.load(job.files.run)
    check_result(job, run, output, [*sources, *moved])
    need_labels(job, run)
    schema = Schema.from_json(run.data.schema)

    def tables() -> Iterator[NamedColumns]:
        blocks = encode_rows(sources, schema, reading)
        first = next(blocks)  # a file that does not fit is refused before any fitting
        model = Model(job, run, find_pool(job, run, moved))
        model.restore(everywhere=False)  # new rows are joined to the first shard alone
        for new in chain([first], blocks):
            job.say(*new.notes)
            result = model.learner.predict(new.inputs.dense)
            yield prediction_table(run.classes, new.ids, result, np.full(len(new.ids), "predicted", object), new.kept)

    return deliver(job, tables(), output, lambda: sum(len(new.ids) for new in encode_rows(sources, schema, reading)))
