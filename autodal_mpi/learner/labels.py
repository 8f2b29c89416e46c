"""The labels as every rank holds them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from autodal_mpi.learner.pools import RowSource
from autodal_mpi.learner.records import LabelledRows
from autodal_mpi.model.labels import capped, grouped_folds, one_hot
from autodal_mpi.model.members.protocol import FOLDS
from autodal_mpi.settings import Settings
from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.run import Predictions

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
    values: np.ndarray  # empty for classes
    sought: int  # the class of --find, or -1 until it has a label
    level: float | None

    @classmethod
    def of(cls, labelled: LabelledRows, pool: RowSource, settings: Settings, before: "SharedLabels | None") -> Self:
        """Labels mostly just grow, so only the rows that are new since `before` are read."""
        present, classes = np.unique(labelled.classes, return_inverse=True)
        replicated = capped(classes, REPLICATED_LABELS, settings.seed)
        slots, rows = pool.slots_of(labelled.rows), labelled.rows[replicated]
        known = before.slots[before.replicated] if before else slots[:0]
        if before and np.array_equal(known, slots[replicated[: len(known)]]):
            inputs = Inputs.joined([before.inputs, pool.inputs_at(rows[len(known) :])])
        else:
            inputs = pool.inputs_at(rows)
        chosen, values = labelled.chosen.sum() / max(len(classes), 1), labelled.values
        sought = int(np.append(np.flatnonzero(present == labelled.sought), -1)[0])
        values = np.zeros(0) if values is None else values
        return cls(slots, classes, present, replicated, inputs, chosen, values, sought, settings.level)

    def __len__(self) -> int:
        return len(self.slots)

    @property
    def can_fit(self) -> bool:
        """It takes two classes for a model to have a say."""
        return len(self.present) > 1

    @cached_property
    def folds(self) -> np.ndarray | None:
        """Of the replicated labels, where they lie in enough groups to hold out whole ones."""
        if self.inputs.groups is None or len(np.unique(self.inputs.groups)) < FOLDS:
            return None
        return grouped_folds(self.inputs.groups, self.classes[self.replicated], FOLDS)

    def scaled(self, positions: np.ndarray) -> np.ndarray | None:
        """The values as models learn them, if there are any."""
        return None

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

    def for_run(self, decided: np.ndarray) -> np.ndarray:
        """The run's numbers for these classes; -1 stays."""
        return np.append(self.present, -1).astype(np.int32)[decided]

    def write_into(self, block: Predictions, places: np.ndarray, positions: np.ndarray) -> None:
        """Give the rows at `places` the labels at these `positions`."""
        block.classes[places], block.probability[places], block.unreached[places] = (
            self.for_run(self.classes[positions]),
            0,
            False,
        )
        block.probability[places, block.classes[places]] = 1
