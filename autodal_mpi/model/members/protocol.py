"""What a member of the blend gets and gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, Protocol

import numpy as np

from autodal_mpi.features.encoding import COMPONENTS, EncodedRows
from autodal_mpi.model.labels import one_hot, others_mean
from autodal_mpi.model.losses import brier
from autodal_mpi.search.space import Variable
from autodal_mpi.settings import CLASSES
from autodal_mpi.storage.records import stored

NUMBER, INDICATOR, DERIVED = range(3)  # the types of column: measured, two-valued, or made from a signal or a text
FOLDS = 4
SCORED_LABELS = 2048  # a kernel matrix of more would take seconds to invert

MemberParams = Mapping[str, Any]  # plain JSON


@stored("training set")
@dataclass(frozen=True)
class TrainingSet:
    """What a member learns from. A class may have no label in it."""

    rows: EncodedRows
    classes: np.ndarray
    class_count: int
    weights: np.ndarray  # a column: how much each label counts in a loss
    folds: np.ndarray  # from 0 to FOLDS - 1
    unlabelled: EncodedRows  # a random sample of the pool, in every form
    column_types: np.ndarray
    seed: int
    values: np.ndarray | None = None  # scaled, where outcomes are numbers; all rows are then of one class
    sought: int = -1  # the class of --find, once it has a label

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: np.ndarray) -> "TrainingSet":
        """The labels at these positions."""
        own = {name: getattr(self, name)[which] for name in ("rows", "classes", "weights", "folds")}
        return replace(self, **own, values=None if self.values is None else self.values[which])

    @cached_property
    def targets(self) -> np.ndarray:
        """labels x outputs: each one's class, one-hot, or its value."""
        return one_hot(self.classes, self.class_count) if self.values is None else self.values[:, None]

    @cached_property
    def shares(self) -> np.ndarray:
        if self.values is None:
            return (np.bincount(self.classes, minlength=self.class_count) / len(self)).astype(np.float32)
        return self.values.mean(keepdims=True).astype(np.float32)

    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each fold: the positions of the other labels, and its own."""
        return [(np.flatnonzero(self.folds != k), np.flatnonzero(self.folds == k)) for k in np.unique(self.folds)]

    def loss(self, held_out: np.ndarray) -> float:
        return brier(held_out, self.targets, self.weights)


class Scorer(Protocol):
    def scores(self, rows: EncodedRows) -> np.ndarray:
        """outputs x rows: each class's probability, or the value, less its mean among the labels."""


class Member:
    """A kind of model. A subclass declares what it needs and writes `fit`; the other methods are optional."""

    inputs = COMPONENTS  # the form of `EncodedRows` that it reads
    tasks: Sequence[str] = (CLASSES,)
    space: Sequence[Variable] = ()  # hyperparameters that join the round's search
    usual: MemberParams = MappingProxyType({})  # where that search starts
    most_labels = SCORED_LABELS  # past this it learns from a sample
    prior = 1.0  # its weight relative to the others', before any label says otherwise
    has_posterior = False  # its scorer is the `Posterior` that intervals and queries rest on, so it is always fitted
    on_request = False  # else a member of the catalogue is in every blend

    def fit(self, training: TrainingSet, params: MemberParams) -> Scorer:
        """`params` are the round's hyperparameters, and what `tune` chose."""
        raise NotImplementedError

    def trials(self, training: TrainingSet) -> Sequence[MemberParams]:
        """A few settings that are cheap enough to try all of. With none, the member sits this pool out."""
        return [{}]

    def tune(self, training: TrainingSet, params: MemberParams) -> tuple[MemberParams, np.ndarray]:
        """The best of the `trials`, and its held-out scores."""
        tried = [(trial, self.held_out(training, {**params, **trial})) for trial in self.trials(training)]
        return min(tried, key=lambda each: training.loss(each[1]))

    def tune_by_folds(self, training: TrainingSet, params: MemberParams) -> tuple[MemberParams, np.ndarray]:
        """As `tune`, but with no short cut that leaves out single labels: the folds are groups, and must stay whole."""
        chosen = self.tune(training, params)[0]
        choices = self.trials(training) if chosen in self.trials(training) else [chosen]
        tried = [(choice, Member.held_out(self, training, {**params, **choice})) for choice in choices]
        return min(tried, key=lambda each: training.loss(each[1]))

    def held_out(self, training: TrainingSet, params: MemberParams) -> np.ndarray:
        """labels x classes: each label's scores from a fit that did not see it."""
        probability = np.zeros_like(training.targets)
        for seen, out in training.splits():
            fold = training[seen]
            probability[out] = self.fit(fold, params).scores(training.rows[out]).T + fold.shares
        return probability - others_mean(training.targets)
