"""The class that a run handles worst, by the best evidence that its file holds."""

from typing import Any

import numpy as np

from autodal_mpi.storage.run import Run

Weakness = dict[str, Any]


def weakest_class(run: Run) -> Weakness | None:
    """Its name, how many of how many rows were right, by which evidence, and the class most often confused with it."""
    if np.count_nonzero(run.class_counts) < 2:
        return None
    if run.truth and run.predicted:
        return _lowest_recall(run.truth["classes"].tolist(), run.truth["confusion"], "truth")
    held_out = run.doubts[run.doubts.suggested != ""]
    names, codes = np.unique(np.concatenate([held_out.label, held_out.suggested]), return_inverse=True)
    confusion = np.zeros((len(names), len(names)), np.int64)
    np.add.at(confusion, tuple(codes.reshape(2, -1)), 1)
    return _lowest_recall(names.tolist(), confusion, "held-out labels")


def _lowest_recall(names: list[str], confusion: np.ndarray, evidence: str) -> Weakness | None:
    rows, right = confusion.sum(axis=1), confusion.diagonal()
    if (rows == right).all():
        return None
    worst = int(np.where(rows > 0, right / np.maximum(rows, 1), np.inf).argmin())
    mistakes = np.where(np.arange(len(names)) == worst, 0, confusion[worst])
    return {
        "name": names[worst],
        "rows": int(rows[worst]),
        "right": int(right[worst]),
        "taken_for": names[mistakes.argmax()],
        "evidence": evidence,
    }
