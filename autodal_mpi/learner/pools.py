"""What the learner asks of a pool, which a pool file and arrays in memory both give."""

from typing import Protocol

import numpy as np

from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.schema import Schema
from autodal_mpi.storage.sorting import scramble


class RowSource(Protocol):
    """A *row* is a position in the user's input, and a *slot* a position in a fixed shuffle of it. It has no labels."""

    rows: int
    schema: Schema
    fingerprint: str

    def inputs(self, start: int, stop: int) -> Inputs:
        """A run of slots."""

    def inputs_at(self, rows: np.ndarray) -> Inputs: ...

    def rows_in(self, start: int, stop: int) -> np.ndarray:
        """The row in each of a run of slots."""

    def slots_of(self, rows: np.ndarray) -> np.ndarray: ...


class MemoryPool:
    """Shuffled as a pool file is, so that the same table gives the same results."""

    fingerprint = ""  # nothing of it is cached on disk

    def __init__(self, inputs: Inputs, schema: Schema) -> None:
        self.rows, self.schema, self._inputs = len(inputs), schema, inputs
        self._rows = np.argsort(scramble(np.arange(self.rows)))
        self._slots = np.argsort(self._rows)

    def inputs(self, start: int, stop: int) -> Inputs:
        return self._inputs[self._rows[start:stop]]

    def inputs_at(self, rows: np.ndarray) -> Inputs:
        return self._inputs[rows]

    def rows_in(self, start: int, stop: int) -> np.ndarray:
        return self._rows[start:stop]

    def slots_of(self, rows: np.ndarray) -> np.ndarray:
        return self._slots[rows]
