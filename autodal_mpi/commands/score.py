"""Comparing the predictions for new rows with their true labels."""

import dataclasses
from typing import Any

from autodal_mpi.commands.predict import open_model
from autodal_mpi.job import Job
from autodal_mpi.report.number_scores import NumberScorer
from autodal_mpi.report.scores import ClassScorer, ScoreSheet, label_meanings
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.text import listed


def score(job: Job, sources: list[Any], reading: DataOptions, by: str | None, moved: list[Any]) -> ScoreSheet:
    model, reading = open_model(job, moved), dataclasses.replace(reading, keep=(by,) if by else ())
    fitted, warnings = model.fitted_for(sources, dataclasses.replace(reading, keep=()))
    classes, warnings, settings = model.saved.classes, model.saved.warnings + warnings, model.saved.settings
    scorer: Any = NumberScorer(settings.level) if model.saved.numeric else ClassScorer(classes)
    for new in model.rows(sources, reading, labelled=True):
        truth = new.outcomes if model.saved.numeric else new.labels
        scorer.add(truth, fitted.predict(new.inputs), new.kept[by] if by else [""] * len(new.ids))
        warnings += new.notes
    if model.saved.numeric:
        return scorer.result(by) | {"warnings": warnings}
    unknown = model.saved.schema.options.unknown if reading.unknown is None else reading.unknown
    meanings = label_meanings(scorer.spellings, classes, unknown)
    if unseen := sorted(set(meanings.values()) - {"", *classes}):
        warnings.append(f"the model has not learnt {listed(unseen)}, so those rows count as wrong")
    return scorer.result(meanings, by) | {"warnings": warnings}
