"""Comparing the predictions for new rows with their true labels."""

import dataclasses
from typing import Any

import numpy as np

from autodal_mpi.commands.predict import open_model
from autodal_mpi.errors import InputError
from autodal_mpi.job import Job
from autodal_mpi.report.scores import Score, Scorer
from autodal_mpi.storage.class_names import KnownClasses, LabelOrigin, read_labels
from autodal_mpi.storage.model_file import SavedModel
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.text import listed


def score(job: Job, sources: list[Any], reading: DataOptions, by: str | None, moved: list[Any]) -> Score:
    model, scorer = open_model(job, moved), Scorer()
    reading, warnings = dataclasses.replace(reading, keep=(by,) if by else ()), list(model.warnings)
    classes = model.saved.classes
    for new in model.rows(sources, reading, labelled=True):
        block, rows = model.fitted.predict(new.inputs), np.arange(len(new.ids))
        predicted, confidence = [classes[at] for at in block.classes], block.probability[rows, block.classes]
        scorer.add(new.labels, predicted, confidence, new.kept[by] if by else [""] * len(rows))
        warnings += new.notes
    meanings = _meanings(scorer, model.saved, reading)
    if unseen := sorted(set(meanings.values()) - {"", *classes}):
        warnings.append(f"the model has not learnt {listed(unseen)}, so those rows count as wrong")
    return scorer.result(meanings, by) | {"warnings": warnings}


def _meanings(scorer: Scorer, model: SavedModel, reading: DataOptions) -> dict[str, str]:
    unknown = model.schema.options.unknown if reading.unknown is None else reading.unknown
    known = KnownClasses(dict.fromkeys(model.classes, 1), declared=True, unknown=unknown)
    meanings = read_labels(scorer.spellings, known, LabelOrigin(scorer.spellings.total()), lambda _: "the labels")
    found = sorted(set(meanings.values()) - {""})
    if not found:
        raise InputError("no row has a label to score against. If they are in another column, name it with --label")
    if set(found).isdisjoint(model.classes):
        raise InputError(f"none of the labels, {listed(found)}, is among the model's classes, {listed(model.classes)}")
    return meanings
