"""Comparing the predictions for new rows with their true labels."""

import dataclasses
from typing import Any

from autodal_mpi.commands.predict import open_model
from autodal_mpi.job import Job
from autodal_mpi.report.scores import Score, Scorer, label_meanings
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.text import listed


def score(job: Job, sources: list[Any], reading: DataOptions, by: str | None, moved: list[Any]) -> Score:
    model, reading = open_model(job, moved), dataclasses.replace(reading, keep=(by,) if by else ())
    classes, warnings = model.saved.classes, list(model.warnings)
    scorer = Scorer(classes)
    for new in model.rows(sources, reading, labelled=True):
        scorer.add(new.labels, model.fitted.predict(new.inputs), new.kept[by] if by else [""] * len(new.ids))
        warnings += new.notes
    unknown = model.saved.schema.options.unknown if reading.unknown is None else reading.unknown
    meanings = label_meanings(scorer.spellings, classes, unknown)
    if unseen := sorted(set(meanings.values()) - {"", *classes}):
        warnings.append(f"the model has not learnt {listed(unseen)}, so those rows count as wrong")
    return scorer.result(meanings, by) | {"warnings": warnings}
