"""A search history is one array per hyperparameter, with an entry for each evaluation."""

import numpy as np


def present(column: np.ndarray) -> np.ndarray:
    """Where the hyperparameter had a value: a gap is NaN among numbers and empty among names."""
    return np.isfinite(column) if column.dtype.kind in "fiu" else column != ""
