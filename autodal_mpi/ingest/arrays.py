"""One array of a file or an object, whatever its format."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Array:
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[int, int], Any]  # a slice of rows: a NumPy array, or SciPy's CSR if the array is sparse
    chunk_rows: int = 1  # a slice that splits a chunk unpacks it twice
    fault: Callable[[], str | None] = lambda: None  # why it cannot be read; that matters only if it is needed
    non_zeros: int | None = None  # if it is sparse

    @property
    def width(self) -> int:
        return math.prod(self.shape[1:])

    @property
    def numeric(self) -> bool:
        return self.dtype.kind in "biuf"

    @property
    def sparse(self) -> bool:
        return self.non_zeros is not None
