"""Tasks of finding a rare class, cut from labelled data in the same way for autodal and for its peers."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data.arrays import read_arrays

POSITIVES, RECALLED = 40, 38  # that is 95%
BATCH, BUDGET = 10, 200
GIVEN_NEGATIVES = 9
DOMINANT = 1.3  # times the median class: with the commonest class cut, little of the pool would be left


@dataclass(frozen=True)
class Needles:
    rows: np.ndarray  # features, or texts
    positive: np.ndarray
    given: np.ndarray  # the rows that are labelled at the start

    @property
    def is_text(self) -> bool:
        return self.rows.ndim == 1

    def is_over(self, asked: np.ndarray, to_recall: bool) -> bool:
        found = self.positive[self.given].sum() + self.positive[asked].sum()
        is_spent = len(asked) >= min(BUDGET, len(self.rows) - len(self.given))
        return bool(is_spent and (found >= RECALLED or not to_recall))


def read_data(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """An HDF5 file with `X` and `y`, or a CSV with `text` and `label`."""
    if path.suffix == ".h5":
        return read_arrays(path)
    with path.open(newline="", encoding="utf-8") as file:
        lines = list(csv.DictReader(file))
    return np.array([line["text"] for line in lines], object), np.array([line["label"] for line in lines])


def classes_to_cut(labels: np.ndarray) -> np.ndarray:
    """The rarest first."""
    names, counts = np.unique(labels, return_counts=True)
    suitable = (counts >= POSITIVES) & ((counts < counts.max()) | (counts < DOMINANT * np.median(counts)))
    return names[suitable][np.argsort(counts[suitable], kind="stable")]


def cut(path: Path, seed: int, given: int) -> Needles:
    """Each seed takes the next class. With `given` positives come a few random negatives."""
    rows, labels = read_data(path)
    choices, rng = classes_to_cut(labels), np.random.default_rng([seed, POSITIVES])
    positive = labels == choices[seed % len(choices)]
    kept = rng.permutation(np.append(rng.choice(np.flatnonzero(positive), POSITIVES, False), np.flatnonzero(~positive)))
    positive = positive[kept]
    negatives = rng.choice(np.flatnonzero(~positive), GIVEN_NEGATIVES * bool(given), False)
    return Needles(rows[kept], positive, np.append(rng.choice(np.flatnonzero(positive), given, False), negatives))
