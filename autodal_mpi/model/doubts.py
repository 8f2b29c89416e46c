"""How likely each label is to be wrong."""

import numpy as np


def chances_wrong(held_out: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return 1 - held_out[np.arange(len(classes)), classes]
