"""Scores computed from predictions and the truth, never taken from what a method says of itself."""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from sklearn.metrics import average_precision_score

CALIBRATION_BINS = 15


@dataclass(frozen=True)
class Outcome:
    """What a method says of every row. A labelled row has the label that it was given."""

    classes: np.ndarray  # names; a class that the method never met is missing
    predicted: np.ndarray  # names
    probability: np.ndarray
    labelled: np.ndarray  # rows

    def probability_of(self, name: str) -> np.ndarray:
        return self.probability[:, self.classes == name].sum(axis=1)


def read_outcome(run: Path) -> Outcome:
    with h5py.File(run) as file:
        classes = file["classes"].asstr()[:].astype(str)
        predictions = file["predictions"]
        return Outcome(classes, classes[predictions["class"][:]], predictions["probability"][:], file["labels/row"][:])


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """The gap between confidence and accuracy in bins of equal width, weighted by the rows in each."""
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - correct)).sum() / len(correct))


def score(outcome: Outcome, truth: np.ndarray) -> dict[str, float]:
    """All rows count, so that every method is scored on the same ones; only calibration leaves out the labelled."""
    correct, names = outcome.predicted == truth, np.unique(truth)
    areas = {f"area_{name}": average_precision_score(truth == name, outcome.probability_of(name)) for name in names}
    confidence = np.delete(outcome.probability.max(axis=1), outcome.labelled)
    return {
        "labels": len(outcome.labelled),
        "error": float(1 - correct.mean()),
        "balanced_accuracy": float(np.mean([correct[truth == name].mean() for name in names])),
        "macro_area": float(np.mean(list(areas.values()))),
        "calibration_error": calibration_error(confidence, np.delete(correct, outcome.labelled)),
        **areas,
    }
