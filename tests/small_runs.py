"""Runs made by hand, for testing what happens to answers without fitting anything."""

import numpy as np

from autodal_mpi.settings import Settings
from autodal_mpi.storage.run import DataSource, Questions, Run


def asking(ids, rows=100):
    """A run whose pending batch has these ids, at rows 0, 1, ..."""
    run = Run(Settings(), DataSource("0123456789abcdef", rows, 1))
    ask(run, range(len(ids)), ids)
    return run


def ask(run, rows, ids=None, round=0):
    rows = np.array(rows, int)
    ids = rows.astype(str) if ids is None else ids
    run.ask(Questions.of(rows, id=ids, features=rows[:, None], round=round, chosen=True, source="oracle"))


def run_on(pool):
    return Run(Settings(), DataSource(pool.fingerprint, pool.rows, pool.columns, schema=pool.schema.to_json()))


def labels_of(run):
    return dict(zip(run.labels.id, run.answers_in(run.labels), strict=True))
