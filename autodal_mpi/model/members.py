"""The blend's members besides spreading. Each tunes itself on held-out labels, and then fits them all."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from autodal_mpi.features.encoding import COMPONENTS, View
from autodal_mpi.model.forest import Forest
from autodal_mpi.model.losses import brier
from autodal_mpi.model.metrics import Discriminant, Focus
from autodal_mpi.model.neural import Network, network_held_out
from autodal_mpi.model.ridge import KernelRidge, LinearRidge, kernel_held_out, kernel_matrix

Choice = list[float]  # a member's own hyperparameters
FEW_COMPONENTS = 6
KERNEL_CHOICES = ([1.5, 0.2], [6.0, 0.03], [6.0, 0.4])  # width and penalty
LINEAR_PENALTIES = (0.1, 1.0)


class Member(Protocol):
    def scores(self, view: View) -> np.ndarray:
        """classes x rows: offsets from the labels' class shares."""


@dataclass(frozen=True)
class Lesson:
    """What a member learns from."""

    view: View
    targets: np.ndarray
    weights: np.ndarray
    seed: int
    architecture: tuple[int, int]  # the network's depth and width, which the search chooses
    forest: Forest | None
    folds: np.ndarray  # the forest's
    deviations: np.ndarray  # of the pool's codes

    def best(self, trials: list[tuple[Choice, np.ndarray]]) -> tuple[Choice, np.ndarray]:
        return min(trials, key=lambda trial: brier(trial[1], self.targets, self.weights))


@dataclass(frozen=True)
class Kind:
    tune: Callable[[Lesson, Choice | None], tuple[Choice, np.ndarray]]  # held-out scores, for the best or given choice
    fit: Callable[[Lesson, Choice], Member]


def _kernel_kind(learn_inputs: Callable[[Lesson, int | None], Focus | Discriminant]) -> Kind:
    """Kernel ridge regression on inputs that are themselves learnt from the labels, less a fold of them or none."""

    def tune(lesson: Lesson, given: Choice | None) -> tuple[Choice, np.ndarray]:
        trials = [(choice, np.empty_like(lesson.targets)) for choice in ([given] if given else KERNEL_CHOICES)]
        for fold in np.unique(lesson.folds):
            # Inputs that have seen a label would flatter its held-out score.
            points, out = learn_inputs(lesson, fold).points(lesson.view), lesson.folds == fold
            for (width, penalty), held_out in trials:
                held_out[out] = kernel_held_out(kernel_matrix(points, width), lesson.targets, penalty)[out]
        return lesson.best(trials)

    def fit(lesson: Lesson, choice: Choice) -> Member:
        return KernelRidge(learn_inputs(lesson, None), lesson.view, lesson.targets, *choice)

    return Kind(tune, fit)


def _focus(lesson: Lesson, without_fold: int | None) -> Focus:
    assert lesson.forest
    by_fold = lesson.forest.fold_importances
    return Focus.of(by_fold.sum(axis=0) if without_fold is None else by_fold[without_fold], lesson.deviations)


def _discriminant(lesson: Lesson, without_fold: int | None) -> Discriminant:
    seen = lesson.folds != without_fold
    return Discriminant.of(lesson.view.points()[seen], lesson.targets[seen])


def _tune_linear(lesson: Lesson, given: Choice | None) -> tuple[Choice, np.ndarray]:
    choices = (
        [given]
        if given
        else [[count, penalty] for count in (COMPONENTS, FEW_COMPONENTS) for penalty in LINEAR_PENALTIES]
    )
    return lesson.best([(choice, _fit_linear(lesson, choice).held_out) for choice in choices])


def _fit_linear(lesson: Lesson, choice: Choice) -> LinearRidge:
    return LinearRidge(int(choice[0]), lesson.view, lesson.targets, choice[1])


def _tune_network(lesson: Lesson, given: Choice | None) -> tuple[Choice, np.ndarray]:
    return [], network_held_out(lesson.view.points(), lesson.targets, *lesson.architecture, lesson.seed)


def _fit_network(lesson: Lesson, choice: Choice) -> Member:
    return Network(lesson.view.points(), lesson.targets, *lesson.architecture, lesson.seed)


# The forest is not here because its trees are shared out among the ranks before these start.
KINDS = {
    "focused": _kernel_kind(_focus),
    "discriminant": _kernel_kind(_discriminant),
    "linear": Kind(_tune_linear, _fit_linear),
    "neural": Kind(_tune_network, _fit_network),
}
