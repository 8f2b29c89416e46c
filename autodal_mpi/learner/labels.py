"""The labels as every rank holds them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from autodal_mpi.learner.pools import RowSource
from autodal_mpi.learner.records import LabelledRows
from autodal_mpi.model.labels import capped, one_hot
from autodal_mpi.storage.inputs import Inputs

REPLICATED_LABELS = 16384  # each shard's graph holds them all, which more would outweigh


@dataclass(frozen=True)
class SharedLabels:
    """Classes are numbered among those that have a label."""

    slots: np.ndarray
    classes: np.ndarray
    present: np.ndarray  # each one's number in the run
    replicated: np.ndarray  # positions of the labels that every shard sees
    inputs: Inputs  # of those
    chosen_share: float  # of all labels, picked by a query strategy

    @staticmethod
    def of(labelled: LabelledRows, pool: RowSource, seed: int) -> "SharedLabels":
        present, classes = np.unique(labelled.classes, return_inverse=True)
        replicated = capped(classes, REPLICATED_LABELS, seed)
        slots, inputs = pool.slots_of(labelled.rows), pool.inputs_at(labelled.rows[replicated])
        return SharedLabels(slots, classes, present, replicated, inputs, labelled.chosen.sum() / max(len(classes), 1))

    def __len__(self) -> int:
        return len(self.slots)

    def targets(self, positions: np.ndarray) -> np.ndarray:
        return one_hot(self.classes[positions], len(self.present))

    @cached_property
    def shares(self) -> np.ndarray:
        return np.bincount(self.classes, minlength=len(self.present)) / max(len(self), 1)

    def split(self, slots: np.ndarray, guests: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For a shard with these rising slots: its own labels, where they are in it, and which `guests` lie outside.

        Guests are positions in `replicated`. If some are named, the shard's own labels are limited to them too.
        """
        places = np.minimum(np.searchsorted(slots, self.slots), len(slots) - 1)
        inside = slots[places] == self.slots
        own = np.flatnonzero(inside) if guests is None else self.replicated[guests][inside[self.replicated[guests]]]
        guests = np.arange(len(self.replicated)) if guests is None else guests
        return own, places[own], guests[~inside[self.replicated[guests]]]

    def run_classes(self, classes: np.ndarray) -> np.ndarray:
        """The run's numbers for these classes; -1 stays."""
        return np.append(self.present, -1).astype(np.int32)[classes]
