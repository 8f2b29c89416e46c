"""What doubling the labels would gain, judged by how much the last doubling changed."""

from typing import Any

import numpy as np

from autodal_mpi.storage.run import Run

# The fall in error, and the ends of its 80% range, per prediction changed. benchmarks/forecast.py checks them.
GAIN, LOW, HIGH = 0.3, 0.1, 0.75


def forecast(run: Run) -> dict[str, Any] | None:
    """None where the run has no earlier predictions to go by, or another goal than a low error."""
    if "changed" not in run.rounds or run.settings.find or np.count_nonzero(run.class_counts) < 2:
        return None
    labels, changed = int(run.rounds["labels"][-1]), float(run.rounds["changed"][-1])
    # Predictions that have not moved at all are as likely stuck as right.
    if not changed > 0 or 2 * labels > run.data.rows:
        return None
    return {
        "labels": 2 * labels,
        "changed": changed,
        **dict(zip(("gain", "low", "high"), forecast_from(changed), strict=True)),
    }


def forecast_from(changed: float) -> tuple[float, float, float]:
    return GAIN * changed, LOW * changed, HIGH * changed
